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


async def main():
    cases = [Case(name=c["id"], inputs=c, expected_output=c["expected_keywords"][0]) for c in job.CASES]
    async with job.open_session() if job.URL else nullcontext() as session:

        async def task(case):
            return await job.ask(session, case["input"]) if job.URL else job.RECORDED[case["id"]]

        dataset = Dataset(name="benchmark", cases=cases, evaluators=[Expected(), Forbidden(), Pattern()])
        report = await dataset.evaluate(task, max_concurrency=job.AT_ONCE, progress=False)
    print(sum(all(result.value for result in case.assertions.values()) for case in report.cases), "passed")


asyncio.run(main())
