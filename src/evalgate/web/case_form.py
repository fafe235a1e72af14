"""A case as a form has it, and back."""

from typing import Any

from evalgate.core.convert import require_mapping
from evalgate.core.errors import Invalid
from evalgate.files.yaml import as_yaml, parse_yaml
from evalgate.web.visit import Visit

_TEXTS = ("id", "input", "description", "category", "priority")
_LINES = ("expected_keywords", "forbidden_keywords", "tags")


def as_fields(written: dict[str, Any]) -> dict[str, str]:
    """What no plain field could give back as it was goes into `more`, as YAML."""
    rest, fields = dict(written), {}
    for name in _TEXTS:
        if _survives(text := rest.get(name, "")) and (text.strip() or not text):
            fields[name] = rest.pop(name, "")
    for name in _LINES:
        if all(_survives(term) and term.strip() == term and "\n" not in term for term in rest.get(name, ())):
            fields[name] = "\n".join(rest.pop(name, ()))
    if len(context := rest.get("context", ())) == 1 and _survives(context[0]) and context[0].strip():
        fields["context"] = rest.pop("context")[0]
    fields["checks"] = as_yaml(checks) if (checks := rest.pop("checks", None)) else ""
    return fields | {"more": as_yaml(rest) if rest else ""}


def _survives(text: str) -> bool:
    return "\r" not in text and "\0" not in text


def as_written(visit: Visit) -> dict[str, Any]:
    """Raises Invalid."""
    written = visit.filled(_TEXTS)
    for name in _LINES:
        if terms := visit.lines(name):
            written[name] = terms
    if visit.field("context").strip():
        written["context"] = [visit.field("context")]
    if checks := _yaml(visit, "checks", "Checks"):
        written["checks"] = checks
    require_mapping("More fields", more := _yaml(visit, "more", "More fields") or {})
    if twice := next((name for name in more if name in written), None):
        raise Invalid(f'"{twice}" has a field of its own, and is under More fields too.')
    return written | more


def _yaml(visit: Visit, name: str, label: str) -> Any:
    try:
        return parse_yaml(visit.field(name))
    except Invalid as error:
        raise error.about(label) from None
