"""What a comparison with a baseline adds to the verdict."""

from collections.abc import Iterator

from evalgate.core.baseline import Comparison
from evalgate.core.policy import Policy
from evalgate.core.rate import Rate
from evalgate.core.text import plural, show_cost, show_latency
from evalgate.gate.groups import Group

LATENCY_NOISE = 20  # ms, by which two processes' clocks for the same work can differ


def blocks(comparison: Comparison) -> Iterator[str]:
    if comparison.broken:
        yield f"The change broke {Group(comparison.broken)}."
    if comparison.suite == "broken" and comparison.change:
        worse = f" It did worse in {Group(comparison.undecided)}." if comparison.undecided else ""
        yield f"The suite slipped by more than chance explains: {change_in_words(comparison.change)}.{worse}"
    if sighted := comparison.sighted:
        yield f"A blocking check failed in a further sample of {Group(sighted.ids)}. The first: {sighted.first}"


def doubts(comparison: Comparison, policy: Policy) -> Iterator[str]:
    if vanished := comparison.changes.vanished:
        yield f"A blocking check is gone from {Group(vanished)}. To retire a case, mark it archived."
    if unread := comparison.changes.unread:
        yield f"A blocking check may be gone, since the old suite's cases could not be read: {unread}"
    if erred := comparison.erred:
        yield f"Could not evaluate a further sample of {Group(erred.ids)}. The first error: {erred.first}"
    if comparison.missing:
        yield f"The comparison lacks {plural(comparison.missing, 'result')}."
    for what, growth, limit, noise, show in (
        ("median latency", comparison.latency_ms, policy.max_latency_growth, LATENCY_NOISE, show_latency),
        ("cost of a sample", comparison.cost, policy.max_cost_growth, 0, show_cost),
    ):
        if limit is not None and growth is None:
            yield f"The policy limits the growth of the {what}, which is unknown."
        elif (
            limit is not None
            and growth
            and round(growth.after - growth.before - max(noise, growth.before * limit), 12) > 0
        ):
            yield f"The {what} grew from {show(growth.before)} to {show(growth.after)}, and may grow by {limit:.0%}."


def leaves_a_failure_open(comparison: Comparison) -> bool:
    """Whether a case fails that the change may have broken."""
    unknown = comparison.erred_before.ids if comparison.erred_before else ()
    return bool(comparison.undecided) or not set(unknown).isdisjoint(comparison.unpaired_failures)


def obstacles(comparison: Comparison, policy: Policy) -> Iterator[str]:
    """Why it cannot ship through the comparison."""
    if comparison.unpaired_failures:
        yield f"The baseline has no result to compare with for the failure of {Group(comparison.unpaired_failures)}."
    if comparison.undecided:
        yield f"It is not settled whether the change broke {Group(comparison.undecided)}."
    if comparison.suite == "undecided":
        seen = f": {change_in_words(comparison.change)}" if comparison.change else ", since no case is paired"
        yield f"A fall of {100 * policy.max_fall:g} points is not ruled out{seen}."
    if samples := comparison.samples_to_settle:
        yield f"About {plural(samples, 'sample')} of each case, from both targets, would settle it."


def change_in_words(change: Rate) -> str:
    moved = (
        f"{'rose' if change.value > 0 else 'fell'} by {abs(100 * change.value):.1f} points" if change.value else "held"
    )
    return f"the pass rate {moved} (likely between {100 * change.low:+.1f} and {100 * change.high:+.1f})"
