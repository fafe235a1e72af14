"""Building checks, and making one check of several."""

from typing import Any

from evalgate.core.case import Spec
from evalgate.suite.writing import written_check

_OPPOSITES = {"contains_any": "not_contains", "not_contains": "contains_any"}


def terms(kind: str, value: Any, case_sensitive: bool = True) -> Spec:
    """promptfoo compares text as it is, where our checks by default overlook spacing and the style of quotes."""
    return Spec(kind, {"value": value, "verbatim": True} | ({"case_sensitive": True} if case_sensitive else {}))


def with_options(check: Spec, **options: Any) -> Spec:
    return Spec(check.kind, check.options | options)


def _as_any(check: Spec) -> Spec:
    return (
        Spec("contains_any", check.options) if check.kind == "contains" and len(check.options["value"]) == 1 else check
    )


def negated(check: Spec) -> Spec:
    if opposite := _OPPOSITES.get(_as_any(check).kind):
        return Spec(opposite, check.options)
    options = {name: value for name, value in check.options.items() if name != "negate"}
    return Spec(check.kind, options if check.options.get("negate") else options | {"negate": True})


def weighted(checks: list[Spec], **options: Any) -> Spec:
    return Spec("weighted", {"value": list(map(written_check, checks))} | options)


def together(checks: list[Spec]) -> Spec:
    return checks[0] if len(checks) == 1 else weighted(checks)


def any_of(checks: list[Spec]) -> Spec:
    alike = [with_options(_as_any(check), value=None) for check in checks]
    if alike[0].kind == "contains_any" and all(check == alike[0] for check in alike):
        return with_options(alike[0], value=[term for check in checks for term in check.options["value"]])
    one_share = int(1000 / len(checks)) / 1000 or 1 / len(checks)  # rounded down, to be read easily
    return weighted(checks, threshold=one_share)
