"""What a comparison with a baseline adds to the verdict."""

from collections.abc import Iterator

from evalgate.core.baseline import Comparison
from evalgate.core.policy import Policy
from evalgate.core.rate import Rate
from evalgate.core.text import plural, show_cost, show_latency
from evalgate.gate.groups import Group


def blocks(comparison: Comparison) -> Iterator[str]:
    if comparison.broken:
        yield f"The change broke {Group(comparison.broken)}."
    if comparison.suite == "broken" and comparison.change:
        worse = f" It did worse in {Group(comparison.undecided)}." if comparison.undecided else ""
        yield f"The suite slipped by more than chance explains: {change_in_words(comparison.change)}.{worse}"
    if comparison.sighted:
        yield f"A blocking check failed in a further sample of {Group(comparison.sighted)}."


def doubts(comparison: Comparison, policy: Policy) -> Iterator[str]:
    if vanished := comparison.changes.vanished:
        yield f"A blocking check is gone with {Group(vanished)}. To retire a case, mark it archived."
    if comparison.missing:
        yield f"The comparison lacks {plural(comparison.missing, 'result')}."
    for what, growth, limit, show in (
        ("median latency", comparison.latency_ms, policy.max_latency_growth, show_latency),
        ("cost of a sample", comparison.cost, policy.max_cost_growth, show_cost),
    ):
        if limit is not None and growth is None:
            yield f"The policy limits the growth of the {what}, which is unknown."
        elif limit is not None and growth and round(growth.after - growth.before * (1 + limit), 12) > 0:
            yield f"The {what} grew from {show(growth.before)} to {show(growth.after)}, and may grow by {limit:.0%}."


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
