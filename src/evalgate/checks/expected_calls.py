"""The rule that certain calls were made."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Literal

from msgspec import Struct

from evalgate.checks.base import Grade, Unsure
from evalgate.checks.conduct import from_findings, same_name
from evalgate.checks.matching import pair_in_any_order, pair_in_order
from evalgate.core.codec import as_text, same_json
from evalgate.core.response import ToolCall
from evalgate.core.secrets import without_credentials
from evalgate.core.text import plural

Exactness = Literal["order", "calls", "arguments"]


class ExpectedCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] | None = None


def grade_expected(expected: Sequence[ExpectedCall], calls: Sequence[ToolCall], exact: Collection[Exactness]) -> Grade:
    by_name = defaultdict(list)
    for index, call in enumerate(calls):
        by_name[same_name(call.name)].append(index)
    namesakes = [by_name[same_name(want.name)] for want in expected]
    whole = "arguments" in exact
    fits = [
        [i for i in alike if _meets(calls[i], want, whole)] for want, alike in zip(expected, namesakes, strict=True)
    ]
    pair = pair_in_order if "order" in exact else pair_in_any_order
    pairs = pair(fits)
    if len(pairs) < len(expected):
        may_fit = [
            sorted({*sure, *(i for i in alike if lacks_arguments(calls[i]))})
            for sure, alike in zip(fits, namesakes, strict=True)
        ]
        if len(pair(may_fit)) == len(expected):
            unknown = next(calls[i] for alike in namesakes for i in alike if lacks_arguments(calls[i]))
            return Unsure(False, f"the arguments of {unknown.name} were not recorded")
    taken = set(pairs.values())
    findings, blame = [], []
    for index, want in enumerate(expected):
        if index not in pairs:
            spare = [calls[i] for i in namesakes[index] if i not in taken]
            findings.append(_missed(want, spare, [i in taken for i in fits[index]]))
            blame += spare
    extra = [call for index, call in enumerate(calls) if index not in taken] if "calls" in exact else []
    findings += [f"{show_call(call)} was not expected" for call in extra if not any(call is other for other in blame)]
    score = 100 * len(pairs) / max(len(expected), len(calls) if extra else 0) if findings else None
    return from_findings(findings, f"made {plural(len(expected), 'expected call')}", [*blame, *extra], score=score)


def lacks_arguments(call: ToolCall) -> bool:
    """A span may hold a lone argument without its name."""
    return call.arguments is None or (call.span is not None and not isinstance(call.arguments, dict))


def _meets(call: ToolCall, want: ExpectedCall, whole: bool) -> bool:
    given = call.arguments
    if want.arguments is None or not (want.arguments or whole):
        return True
    if not isinstance(given, dict) or (whole and len(given) != len(want.arguments)):
        return False
    return all(key in given and same_json(value, given[key]) for key, value in want.arguments.items())


def _missed(want: ExpectedCall, spare: list[ToolCall], fits_taken: list[bool]) -> str:
    if fits_taken:
        return f"{show_call(want)} was called {'too few times' if all(fits_taken) else 'out of order'}"
    return f"{show_call(want)} was not called" + (f", but {show_call(spare[0])} was" if spare else "")


def show_call(call: ToolCall | ExpectedCall) -> str:
    return call.name if call.arguments is None else f"{call.name}({as_text(without_credentials(call.arguments))})"
