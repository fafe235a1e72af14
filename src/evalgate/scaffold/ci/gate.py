"""The last job: decide, find who cleared Needs Review, and tell the pull request."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from evalgate.calls.errors import CallError, CallsStopped
from evalgate.core.errors import Invalid
from evalgate.scaffold.ci.checkout import Checkout
from evalgate.scaffold.ci.comment import comment, mark_of, overview
from evalgate.scaffold.ci.decision import Decision, decide
from evalgate.scaffold.ci.outcome import JOBS, load
from evalgate.vcs.forge import Forge

T = TypeVar("T")

_APPROVAL_JOB = "approve"


class ForgeFailed(Exception):
    """Its message holds no secret."""


def conclude(checkout: Checkout, reports: Path, environment: str | None) -> Decision:
    runner = checkout.runner
    found = {job: load(reports, job) for job in JOBS if (reports / job).is_dir()}
    decision = decide(checkout.commit, found, runner.results())
    if pull := runner.event.pull_request:  # the checkout is a merge, which its readers never see
        decision = replace(decision, commit=pull.head.sha)
    if decision.standing == "needs_review" and environment:
        decision = _with_approval(checkout, decision, environment)
    runner.add_summary("".join(overview(decision, runner.run_url())))
    return decision


def _with_approval(checkout: Checkout, decision: Decision, environment: str) -> Decision:
    """The job's success is not enough: GitHub lets any job into an environment that has no required reviewer."""
    result = checkout.runner.results().get(_APPROVAL_JOB)
    if result is None:
        note = f"A maintainer can clear it for this commit, by approving {environment} on the run's page."
        return replace(decision, note=note)
    if result != "success":
        return replace(decision, note=f"It was not cleared: the result of the job {_APPROVAL_JOB} is {result}.")
    try:
        approvers = _ask(checkout, lambda forge: forge.approvers(checkout.runner.run, environment))
    except ForgeFailed as error:
        return replace(decision, note=f"It was not cleared, since its approval could not be read: {error}")
    advice = f"Nobody approved it. Give the environment {environment} required reviewers, and run all jobs again."
    return replace(decision, approvers=tuple(approvers), note="" if approvers else advice)


def post(checkout: Checkout, decision: Decision, number: int | None) -> str | None:
    """What became of the comment, if there is a pull request. Raises ForgeFailed."""
    pull = checkout.runner.event.pull_request
    if not (chosen := number or (pull and pull.number)):
        return None

    async def send(forge: Forge) -> str:
        if pull and not number and await forge.head_of(chosen) != pull.head.sha:
            return "The comment is left as it is, since the pull request has a newer commit."
        text = comment(decision, checkout.runner.run_url())
        return f"Comment: {await forge.comment(chosen, mark_of(checkout.suite_name), text)}"

    return _ask(checkout, send)


def _ask(checkout: Checkout, question: Callable[[Forge], Awaitable[T]]) -> T:
    async def asked() -> T:
        async with Forge(checkout.runner.values) as forge:
            return await question(forge)

    try:
        return asyncio.run(asked())
    except (CallError, CallsStopped, Invalid) as error:
        raise ForgeFailed(checkout.masker.mask(str(error))) from None
