"""Validating JSON against a user's JSON Schema. Nothing is fetched, and patterns have a time-out."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice, product
from typing import Any

from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evalgate.core import selectors
from evalgate.core.codec import decode
from evalgate.core.errors import Invalid, nearest

LISTED = 3

_FORMATS = FormatChecker()
_KEYWORDS = {
    *Draft202012Validator.VALIDATORS,
    *Draft7Validator.VALIDATORS,
    "minContains",
    "maxContains",
    "then",
    "else",
}


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None


class Schema:
    def __init__(self, encoded: bytes) -> None:
        """Raises Invalid."""
        schema = decode(encoded)
        if not isinstance(schema, dict):
            raise Invalid("the schema must be a mapping. A file of one can be named only in the check itself.")
        if not isinstance(schema.get("$schema", ""), str):
            raise Invalid("$schema must be the URI of a draft.")
        draft = validators.validator_for(schema, default=Draft202012Validator)
        try:
            draft.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
        except SchemaError as error:
            raise Invalid(f"the schema is not valid at {error.json_path}: {error.message}.") from None
        if schema and not schema.keys() & draft.VALIDATORS.keys():
            raise Invalid('the schema has no rule, such as "type" or "required", so it would accept anything.')
        resource = DRAFT202012.create_resource(schema)
        _check_parts(resource, Registry().resolver_with_root(resource))
        timed = validators.extend(draft, _TIMED)  # type: ignore[no-untyped-call]
        schema.pop("$schema", None)  # or a $ref to the root would go back to the untimed class
        self._validator = timed(schema, registry=Registry(), format_checker=_FORMATS)

    def departures(self, data: Any) -> list[str]:
        """The first few ways in which `data` does not meet it."""
        return [f"{error.json_path}: {error.message}" for error in islice(self._validator.iter_errors(data), LISTED)]


compiled = lru_cache(maxsize=256)(Schema)


def _check_parts(resource: Any, resolver: Any) -> None:
    """The library would find these mistakes only when an answer reaches them."""
    part = resource.contents
    if not isinstance(part, dict):
        return
    for key in part.keys() - _KEYWORDS:  # a schema may have keys of its own, and they are ignored
        if key in ("on_fail", "negate", "path", "dimension", "allow_fence"):
            raise Invalid(f'"{key}" is inside the schema. Put it beside json_schema.')
        if guess := nearest(key, _KEYWORDS, cutoff=0.85):
            raise Invalid(f'unknown key "{key}" in the schema. Did you mean "{guess}"?')
    if "pattern" in part:
        selectors.pattern(part["pattern"])
    try:
        resolver.lookup(part.get("$ref", "#"))
    except Unresolvable:
        raise Invalid(f'a $ref must point inside the schema, and "{part["$ref"]}" does not.') from None
    for inner in resource.subresources():
        if isinstance(inner.contents, dict):
            _check_parts(inner, resolver.in_subresource(inner))


def _matches(pattern: str, text: str) -> bool:
    return bool(selectors.pattern(pattern).search(text, timeout=selectors.patience.get()))


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, rules: dict[str, Any], value: Any, _: Any) -> Iterator[ValidationError]:
    for key, pattern in product(value if isinstance(value, dict) else (), rules):
        if _matches(pattern, key):
            yield from validator.descend(value[key], rules[pattern], path=key)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        patterns = schema.get("patternProperties", ())
        value = {key: item for key, item in value.items() if not any(_matches(each, key) for each in patterns)}
    usual = Draft202012Validator.VALIDATORS["additionalProperties"]
    return usual(validator, rule, value, {"properties": schema.get("properties", {})})


# The library's own use `re`, which has no time-out.
_TIMED = {"pattern": _pattern, "patternProperties": _pattern_properties, "additionalProperties": _additional_properties}
