"""pydantic-evals with a bare aiohttp task, no display and nothing saved."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass

import job
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator


@dataclass
class Expected(Evaluator):
    def evaluate(self, ctx):
        return ctx.expected_output.lower() in ctx.output.lower()


@dataclass
class Forbidden(Evaluator):
    def evaluate(self, ctx):
        return "guaranteed" not in ctx.output.lower()


@dataclass
class Pattern(Evaluator):
    def evaluate(self, ctx):
        return bool(job.DAYS.search(ctx.output))


def judges():
    if not job.RUBRIC:
        return []
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_evals.evaluators import LLMJudge

    profile = {"default_structured_output_mode": "native", "supports_json_schema_output": True}
    model = OpenAIChatModel(job.JUDGE, provider=OpenAIProvider(base_url=job.URL), profile=profile)
    return [LLMJudge(job.RUBRIC, model=model, include_input=True)]


async def main():
    cases = [Case(name=c["id"], inputs=c, expected_output=c["expected_keywords"][0]) for c in job.CASES]
    async with job.open_session() if job.URL else nullcontext() as session:

        async def task(case):
            return await job.ask(session, case["input"]) if job.URL else job.RECORDED[case["id"]]

        dataset = Dataset(name="benchmark", cases=cases, evaluators=[Expected(), Forbidden(), Pattern(), *judges()])
        report = await dataset.evaluate(task, max_concurrency=job.AT_ONCE, progress=False)
    whole = [case for case in report.cases if not case.evaluator_failures]
    print(sum(all(result.value for result in case.assertions.values()) for case in whole), "passed")


asyncio.run(main())
