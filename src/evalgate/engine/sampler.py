"""One sample of one case: call the target, check the response, score it."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from evalgate.calls.budget import Budget
from evalgate.calls.caller import Caller
from evalgate.calls.errors import CallError
from evalgate.checks.base import Subject
from evalgate.checks.implicit import implicit_results
from evalgate.checks.step import Step
from evalgate.core.case import Case
from evalgate.core.codec import encode
from evalgate.core.judging import Judgement
from evalgate.core.policy import Policy
from evalgate.core.response import Response, Turn
from evalgate.core.result import CheckResult, Purpose, Result
from evalgate.core.secrets import MASK
from evalgate.engine.conversation import Conversation
from evalgate.engine.elsewhere import Elsewhere, Relayed
from evalgate.files.workspace import Workspace
from evalgate.gate.scoring import score_sample
from evalgate.targets.base import Target
from evalgate.targets.requests import Requests

if TYPE_CHECKING:
    from evalgate.llm.bench import Bench

DRAWS = 100  # numbers that each confirming sample has for its judges' draws, so that none comes from another's cache
UNFINISHED = "the run ended before this check did"


class Job(Struct, frozen=True, gc=False):
    position: int
    case: Case
    sample: int
    steps: list[Step]
    earlier: Result | None  # the stored result, if a step of it erred
    purpose: Purpose
    samples: int  # of its case, in this round

    def stamped(self, result: Result) -> Result:
        return result if self.purpose == "measure" else replace(result, purpose=self.purpose)


class Sampler:
    def __init__(
        self,
        target: Target,
        requests: Requests,
        policy: Policy,
        workspace: Workspace,
        concurrency: int,
        keep: Callable[[int, Result], None],
        on_wait: Callable[[], None],
        bench: "Bench | None",
        budget: Budget | None,
    ) -> None:
        """`keep` stores a response before its slow checks start. `on_wait` is told of a wait outside a call."""
        self._target, self._requests, self._policy, self._workspace = target, requests, policy, workspace
        self._keep, self._on_wait = keep, on_wait
        self._bench, self._budget = bench, budget
        self._check_slots = asyncio.Semaphore(concurrency)
        self.caller = Caller(target.limits(concurrency), on_wait)

    async def sample(self, job: Job) -> Result:
        earlier = job.earlier
        if earlier and earlier.response and not self._lacks_evidence(earlier, earlier.response):
            return await self._check_again(job, earlier, earlier.response)
        if earlier and earlier.status == "failed":
            return earlier
        calls = earlier.calls if earlier else 0
        conversation = (
            Relayed(self._target, job.case, job.sample)
            if isinstance(self._target, Elsewhere)
            else Conversation(self._target, self._requests, self.caller, job.case, job.sample)
        )
        if isinstance(conversation, Relayed):  # the process that makes its calls knows of no other worker
            await self.caller.pacer.start()
        try:
            if self._budget is None or self._target.instant:
                response = await conversation.hold(self._on_wait)
            else:
                async with self._budget.reserved("") as conversation.meter:
                    response = await conversation.hold(self._on_wait)
        except CallError as error:
            erred = Result(job.case.id, job.sample, "error", reason=str(error), calls=calls + conversation.calls)
            return self._with_sightings(erred, job, conversation.abandoned) if conversation.abandoned else erred
        done = implicit_results(job.case, job.steps, response, self._policy)
        return await self._check(job, response, job.steps, done, calls + conversation.calls)

    def _with_sightings(self, erred: Result, job: Job, tools: list[str]) -> Result:
        """A sample with no response still fails if it was seen to call what it must not."""
        glimpse = Response((Turn("", evidence_gap=erred.reason),), abandoned=tuple(tools))
        subject = Subject("", job.case, glimpse, self._workspace)
        results = [result for step in job.steps if step.check.reads_abandoned for result in step.run(subject) or ()]
        failed = tuple(result for result in results if result.status == "failed" and result.on_fail != "warn")
        if failed and not job.case.expected_failures:
            return replace(erred, status="failed", score=0, checks=failed)
        return erred

    def _lacks_evidence(self, earlier: Result, response: Response) -> bool:
        """Only a new call brings a new trace. A sample that has failed gets none, so that it stays failed."""
        return earlier.status == "error" and not self._target.instant and response.evidence_gap is not None

    async def _check_again(self, job: Job, earlier: Result, response: Response) -> Result:
        """Repeats only the checks that erred. What the others found stands."""
        erred = {check.step for check in earlier.checks if check.status == "error"}
        # The stored answer may lack a secret that a check should see. A judge is never shown one.
        whole = MASK.encode() not in encode(response)
        steps = [step for step in job.steps if step.index in erred and (whole or step.check.is_judged)]
        done = [check for check in earlier.checks if all(check.step != step.index for step in steps)]
        return await self._check(job, response, steps, done, earlier.calls, earlier.judgements) if steps else earlier

    async def _check(
        self,
        job: Job,
        response: Response,
        steps: list[Step],
        done: list[CheckResult],
        calls: int,
        judgements: tuple[Judgement, ...] = (),
    ) -> Result:
        subject = Subject(response.output, job.case, response, self._workspace)
        slow = []
        for step in steps:
            if (results := step.run(subject)) is None:
                slow.append(step)
            else:
                done += results
        if not slow and not job.earlier:
            return score_sample(job.case, job.sample, response, done, self._policy, calls)
        slow.sort(key=lambda step: step.check.is_judged)
        notes = list(judgements)

        def so_far() -> Result:
            checks = sorted([*done, *(step.error(UNFINISHED) for step in slow)], key=lambda check: check.step)
            return replace(
                score_sample(job.case, job.sample, response, checks, self._policy, calls), judgements=tuple(notes)
            )

        if slow and not self._target.instant:
            self._keep(job.position, job.stamped(so_far()))
        if slow and not self._check_slots.locked():
            self._on_wait()
        try:
            async with self._check_slots:
                while slow:
                    done += await self._run_slowly(slow[0], job, subject, done, notes)
                    del slow[0]
        except BaseException:
            self._keep(job.position, job.stamped(so_far()))
            raise
        return so_far()

    async def _run_slowly(
        self, step: Step, job: Job, subject: Subject, done: list[CheckResult], notes: list[Judgement]
    ) -> list[CheckResult]:
        if not step.check.is_judged:
            return await step.run_slowly(subject)
        if not job.case.expected_failures and any(c.blocks and not job.steps[c.step].check.is_judged for c in done):
            return [step.skipped()]
        assert self._bench
        from evalgate.checks.judged.draws import judged_results

        return await judged_results(
            step, subject, self._bench, notes, 0 if job.purpose == "measure" else DRAWS * job.sample
        )
