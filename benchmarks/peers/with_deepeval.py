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


async def fetch():
    async with job.open_session() as session:
        return await asyncio.gather(*(job.ask(session, case["input"]) for case in job.CASES))


answers = asyncio.run(fetch()) if job.URL else [job.RECORDED[case["id"]] for case in job.CASES]
result = evaluate(
    [
        LLMTestCase(input=case["input"], actual_output=answer, expected_output=case["expected_keywords"][0])
        for case, answer in zip(job.CASES, answers, strict=True)
    ],
    [Expected(), Forbidden(), Pattern()],
    async_config=AsyncConfig(run_async=False),  # faster than its async mode for checks that never wait
    display_config=DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False),
    cache_config=CacheConfig(write_cache=False),
)
print(sum(test.success for test in result.test_results), "passed")
