"""From the draws of a judged check to its results: the median, and a second draw before it blocks."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from evalgate.checks.base import Subject
from evalgate.checks.judged.base import Hearing, Judged
from evalgate.checks.judged.material import steering_in
from evalgate.checks.step import Step
from evalgate.core.judging import Judgement
from evalgate.core.result import CheckResult
from evalgate.llm.bench import Bench

T = TypeVar("T")


async def judged_results(
    step: Step, subject: Subject, bench: Bench, notes: list[Judgement], first_draw: int
) -> list[CheckResult]:
    assert isinstance(step.check, Judged)
    repeats = {f"{step.name}: {part}" if part else "": count for part, count in step.check.repeats(bench).items()}

    def draw(number: int, only: frozenset[str] | None = None) -> Coroutine[Any, Any, list[CheckResult]]:
        only = only or frozenset(name for name, count in repeats.items() if count > number)
        sitting = Hearing(bench, notes, first_draw + number, step.name, only)
        return step.run_slowly(replace(subject, hearing=sitting))

    draws = await together(draw(number) for number in range(max(repeats.values(), default=1)))
    results = draws[0] if len(draws) == 1 else medians(draws)
    blocking = {result.name for result in results if result.blocks and not result.required}
    if blocking and not bench.policy.any_failure_blocks:
        once = frozenset(name for name in blocking if repeats.get(name, repeats.get("")) == 1)
        draws.append(await draw(1, once) if once else [])
        results = [_if_agreed(result, draws) if result.name in blocking else result for result in results]
        erred = (result for result in draws[-1] if result.status == "error")
        results += [replace(result, name=f"{result.name}: second draw") for result in erred]
    if steering := steering_in(subject):
        results[0] = replace(results[0], steering=steering)
    return results


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """All are let finish before an exception is raised, so that no reply that was paid for is lost."""
    if len(jobs := list(work)) == 1:
        return [await jobs[0]]
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    if raised := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise raised[0]
    return outcomes  # type: ignore[return-value]


def medians(draws: list[list[CheckResult]]) -> list[CheckResult]:
    """Of each name, the middle result, or the worse of the middle two. If any draw erred, that error."""
    results = []
    for name in dict.fromkeys(result.name for draw in draws for result in draw):
        votes = [next((result for result in draw if result.name == name), None) for draw in draws]
        cast = sorted(
            filter(None, votes),
            key=lambda vote: (vote.status == "passed", not vote.blocks, vote.score or 0, vote.reason),
        )
        if errors := [vote for vote in cast if vote.status == "error"]:
            results.append(errors[0])
        else:
            middle, passes = cast[(len(cast) - 1) // 2], sum(vote.status == "passed" for vote in cast)
            split = f" ({passes} of {len(cast)} draws passed)" if 0 < passes < len(cast) else ""
            results.append(replace(middle, reason=middle.reason + split))
    return results


def _if_agreed(result: CheckResult, draws: list[list[CheckResult]]) -> CheckResult:
    if sum(other.name == result.name and other.blocks for draw in draws for other in draw) >= 2:
        return result
    return replace(result, on_fail="fail", reason=f"{result.reason} (no second draw agreed, so it does not block)")
