"""Wording that the reports share."""

from collections.abc import Iterator
from typing import NamedTuple

from evalgate.core.case import Case
from evalgate.core.codec import as_text
from evalgate.core.rate import Rate
from evalgate.core.result import CaseResults, CheckResult, Result
from evalgate.core.run import Run
from evalgate.core.summary import VERDICT_NAMES, Summary, Waiver
from evalgate.core.text import plural, show_cost, show_latency, show_score
from evalgate.gate.groups import Group

_EFFECTS = {"block": "blocks", "fail": "failed", "warn": "warning"}


class Problem(NamedTuple):
    effect: str  # blocks, failed, warning or error
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}" + (f" ({self.effect})" if self.effect != "failed" else "")


def effect(check: CheckResult) -> str:
    if check.expected:
        return "failed as expected"
    return _EFFECTS[check.on_fail] if check.status == "failed" else check.status


def reason_of(check: CheckResult) -> str:
    return f'{check.reason} [the answer addresses the judge: "{check.steering}"]' if check.steering else check.reason


def problems(result: Result) -> list[Problem]:
    """Everything that is wrong with a result."""
    found = [Problem(effect(c), c.name, reason_of(c)) for c in result.checks if c.status != "passed"]
    if result.reason:
        found.append(Problem(*(("failed", "score") if result.response else ("error", "target")), result.reason))
    return found


def telling(item: CaseResults) -> Result:
    """The sample that best shows why the case has its status."""
    if len(item.results) == 1:
        return item.results[0]

    def gravity(result: Result) -> tuple[bool, bool, bool]:
        return CaseResults(item.case, (result,)).blocks, result.status == "failed", result.status == "error"

    return max(item.results, key=gravity)


def asked(case: Case) -> str:
    """The input, or the variables of a case that has none."""
    return case.input or (as_text(case.columns | case.vars) if case.vars or case.columns else "")


def telling_turn(case: Case, result: Result) -> tuple[str, str | None]:
    """What was asked and answered. Of a conversation, that is the first turn at fault, or else the last."""
    if (response := result.response) is None:
        return asked(case), None
    if len(response.turns) == 1:
        return asked(case), response.output
    blamed = (mark.turn for check in result.checks if check.status == "failed" for mark in check.marks)
    index = next((turn for turn in blamed if turn < len(response.turns)), response.answering)
    turn = response.turns[index]
    return f"(turn {index + 1} of {len(response.turns)}) {turn.input or ''}", turn.output


def about_case(item: CaseResults) -> str:
    parts = [item.case.category, f"{item.case.priority} priority"]
    if item.score is not None:
        parts.append(f"score {show_score(item.score)}")
    if len(item.results) > 1:
        parts.append(f"{sum(r.status == 'passed' for r in item.results)} of {len(item.results)} samples passed")
    return ", ".join(parts)


def headline(summary: Summary) -> str:
    return VERDICT_NAMES[summary.verdict] + (" (simulated)" if summary.simulated else "")


def average(summary: Summary) -> str:
    if summary.score is None:
        return "no case could be scored"
    return f"average {show_score(summary.score)} over {plural(summary.scored, 'case')}"


def percent(share: float) -> str:
    """Rounded down, so that only a whole reads as 100%."""
    return show_score(100 * share).removesuffix(".0") + "%"


def figures(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Pass rate", with_interval(summary.pass_rate)
    if (k := str(len(summary.all_of_k))) not in ("0", "1"):
        yield "1 sample", f"passes {with_interval(summary.all_of_k['1'])}"
        yield f"Any of {k}", f"passes {with_interval(summary.any_of_k[k])}"
    if summary.flaky:
        yield "Flaky", str(Group(summary.flaky))
    if latency := summary.latency_ms:
        yield "Latency", f"median {show_latency(latency.p50)}, 95th percentile {show_latency(latency.p95)}"
    if usage := summary.usage:
        yield "Tokens", f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
    if summary.usage or summary.cost is not None:
        yield "Cost", "unknown" if summary.cost is None else show_cost(summary.cost)
    if summary.calls.judge:
        cost = "unknown" if summary.judge_cost is None else show_cost(summary.judge_cost)
        yield "Judges", f"{plural(summary.calls.judge, 'call')}, cost {cost}"


def notes(summary: Summary) -> Iterator[str]:
    for each in summary.corrected:
        corrected = with_interval(each.corrected)
        is_weak = (each.corrected.low, each.corrected.high) == (0, 1)
        told = (
            "Its calibration is too weak to correct that" if is_weak else f"Corrected for its known error: {corrected}"
        )
        yield f"{each.check} passed {percent(each.raw.value)}. {told}."
    yield from summary.notices


def with_interval(rate: Rate) -> str:
    return f"{percent(rate.value)} (95% interval: {percent(rate.low)} to {percent(rate.high)})"


def provenance(run: Run) -> Iterator[tuple[str, str]]:
    yield "Run", run.id
    yield "Started", f"{run.created_at:%Y-%m-%d %H:%M:%S} UTC"
    yield "Target", f"{run.target_name} ({run.target.kind})"
    if run.baseline:
        yield "Baseline", run.baseline.label + (f", run {run.baseline.run}" if run.baseline.run else "")
    if run.judges:
        yield "Judges", ", ".join(dict.fromkeys(str(judge["model"]) for judge in run.judges.values()))
    if run.prompt:
        yield "Prompt version", run.prompt[:12]
    if commit := run.commit:
        branch = f" on {commit.branch}" if commit.branch else ""
        yield "Commit", f"{commit.sha[:12]}{branch}{', with uncommitted changes' if commit.dirty else ''}"
    if run.archived:
        yield "Skipped", plural(run.archived, "archived case")


def about_waiver(waiver: Waiver, run: Run) -> str:
    if waiver.applies:
        state = f"out of the verdict until {waiver.until}" + (", and now passing" if waiver.status == "passed" else "")
    else:
        state = "counted, since the policy is ai_only" if run.policy.ai_only else f"expired on {waiver.until}"
    return f"{waiver.id}: {waiver.reason} ({state})"
