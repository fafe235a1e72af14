"""DeepEval, with no display. It calls no target, so the answers are fetched first, with bare aiohttp."""

import asyncio

import job
from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.metrics import BaseMetric
from deepeval.test_case import LLMTestCase


class TextCheck(BaseMetric):
    def __init__(self, threshold=1.0):
        self.threshold = threshold

    def measure(self, test_case, *args, **kwargs):
        self.success = self.holds(test_case)
        self.score = float(self.success)
        return self.score

    async def a_measure(self, test_case, *args, **kwargs):
        return self.measure(test_case)

    def is_successful(self):
        return self.success

    @property
    def __name__(self):
        return type(self).__qualname__


class Expected(TextCheck):
    def holds(self, case):
        return case.expected_output.lower() in case.actual_output.lower()


class Forbidden(TextCheck):
    def holds(self, case):
        return "guaranteed" not in case.actual_output.lower()


class Pattern(TextCheck):
    def holds(self, case):
        return bool(job.DAYS.search(case.actual_output))


def judges():
    if not job.RUBRIC:
        return []
    from deepeval.metrics import GEval
    from deepeval.models import GPTModel
    from deepeval.test_case import LLMTestCaseParams as Params

    judge, shown = GPTModel(job.JUDGE, base_url=job.URL), [Params.INPUT, Params.ACTUAL_OUTPUT]
    return [GEval("rubric", shown, evaluation_steps=[job.RUBRIC], model=judge, strict_mode=True)]


async def fetch():
    async with job.open_session() as session:
        return await asyncio.gather(*(job.ask(session, case["input"]) for case in job.CASES))


answers = asyncio.run(fetch()) if job.URL else [job.RECORDED[case["id"]] for case in job.CASES]
result = evaluate(
    [
        LLMTestCase(input=case["input"], actual_output=answer, expected_output=case["expected_keywords"][0])
        for case, answer in zip(job.CASES, answers, strict=True)
    ],
    [Expected(), Forbidden(), Pattern(), *judges()],
    # For checks that never wait, its sync mode is the faster.
    async_config=AsyncConfig(run_async=bool(job.RUBRIC), max_concurrent=job.AT_ONCE),
    display_config=DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False),
    cache_config=CacheConfig(write_cache=False),
)
print(sum(test.success for test in result.test_results), "passed")
