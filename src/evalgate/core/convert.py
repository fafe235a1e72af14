"""From values as people type them to typed structs.

The type that is wanted decides how a value is read: `007` is text where text is wanted, and
"High" is the priority `high`. msgspec has the last word, but it reports one error at a time and
suggests nothing, so keys and choices are checked here first.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from math import isfinite
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import inspect

from evalgate.core.case import Dimension, OnFail, Priority
from evalgate.core.dates import read_date
from evalgate.core.errors import Invalid, either, unknown
from evalgate.core.text import fold, letters_of, plain_name, shorten

T = TypeVar("T")
Shaper = Callable[[Any], Any]

MAX_DEPTH = 64
TOO_DEEP = f"the value is nested more than {MAX_DEPTH} levels deep."

# msgspec sorts a Literal's values, and a message should keep their order.
_IN_ORDER = {frozenset(get_args(choices)): get_args(choices) for choices in (Dimension, Priority, OnFail)}
_SCALARS = frozenset({str, int, float, bool, type(None)})
_FLAGS = dict.fromkeys(("true", "yes", "y", "on", "x", "1"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "off", "0"), False)


class Unquoted(str):
    """A number or a boolean that keeps its spelling, in case text is wanted."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    @property
    def value(self) -> bool | int | float | str:
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        if not isfinite(float(self)):
            return str(self)  # an id such as 12e4567
        return int(self) if self.lstrip("+-").isdigit() else float(self)


def convert(value: Any, wanted: type[T]) -> T:
    return construct(shape(value, wanted), wanted)


def convert_quickly(value: Any, wanted: type[T]) -> T:
    """`convert` for what a program wrote, which seldom needs shaping. Fields of any type still need `plain`."""
    try:
        return msgspec.convert(value, wanted)
    except msgspec.ValidationError:
        return convert(value, wanted)


def shape(value: Any, wanted: Any) -> Any:
    """`value` as plain JSON data, in the form that `wanted` takes. Placeholders are left as they are."""
    return _shaper_for(wanted)(value)


def construct(shaped: Any, wanted: type[T]) -> T:
    try:
        return msgspec.convert(shaped, wanted)
    except msgspec.ValidationError as error:
        raise _reworded(error) from None


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as plain JSON data, where any type will do."""
    if type(value) is str:
        return value
    if isinstance(value, Unquoted):
        return value.value
    if depth > MAX_DEPTH:
        raise Invalid(TOO_DEEP)
    if isinstance(value, dict):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, str) else value


def plain_json(value: Any) -> Any:
    """`plain` for decoded JSON. It copies only what is nested, or holds a number's spelling."""
    kind = type(value)
    if kind in _SCALARS or (kind is dict and _SCALARS.issuperset(map(type, value.values()))):
        return value
    return plain(value)


def _reworded(error: msgspec.ValidationError) -> Invalid:
    message, _, place = str(error).partition(" - at `$")
    path = [int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", place)]
    if isinstance(error.__cause__, Invalid):
        return error.__cause__.under(*path)
    if missing := re.fullmatch(r"Object missing required field `(.*)`", message):
        return Invalid(f'"{missing[1]}" is missing.', *path)
    key = next((step for step in reversed(path) if isinstance(step, str)), None)
    message = message.replace("`", "").replace("Expected", "expected").rstrip(".")
    return Invalid(f"{key}: {message}." if key else f"{message}.", *path)


@cache
def _shaper_for(wanted: Any) -> Shaper:
    return _compile(inspect.type_info(wanted), "the value")


def _compile(info: inspect.Type, name: str) -> Shaper:
    match info:
        case inspect.Metadata():
            return _compile(info.type, name)
        case inspect.StrType():
            return partial(_text, name)
        case inspect.IntType() | inspect.FloatType():
            return partial(_number, name)
        case inspect.BoolType():
            return partial(_flag, name)
        case inspect.DateType():
            return lambda value: read_date(_text(name, value)).isoformat()
        case inspect.LiteralType():
            return partial(_choice, name, _IN_ORDER.get(frozenset(info.values), info.values))
        case inspect.ListType() | inspect.VarTupleType():
            return partial(_items, _compile(info.item_type, re.sub("ies$", "y", name)))
        case inspect.DictType():
            return partial(_entries, name, _compile(info.key_type, "key"), _compile(info.value_type, name))
        case inspect.StructType():
            return partial(_fields, name, info.cls)
        case inspect.UnionType():
            return _union(info, name)
    return plain


def _union(info: inspect.UnionType, name: str) -> Shaper:
    members = [member for member in info.types if not isinstance(member, inspect.NoneType)]

    def first(*kinds: type) -> Shaper:
        return _compile(next((m for m in members if isinstance(m, kinds)), members[0]), name)

    mapping, sequence = first(inspect.DictType, inspect.StructType), first(inspect.ListType, inspect.VarTupleType)
    scalar = first()

    def shaper(value: Any) -> Any:
        return (mapping if isinstance(value, dict) else sequence if isinstance(value, list) else scalar)(value)

    return shaper


def _text(name: str, value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return str(value)
    hint = ' Put it in quotes if it holds ": " or "{".' if isinstance(value, dict) else ""
    raise Invalid(f"{name} must be text, not {found(value)}.{hint}")


def _number(name: str, value: Any) -> Any:
    if _is_placeholder(value):
        return value
    try:
        number = float(fold(_text(name, value)))
    except ValueError:
        number = float("nan")
    if not isfinite(number):
        raise Invalid(f"{name} must be a number, not {found(value)}.")
    return int(number) if number.is_integer() else number


def _flag(name: str, value: Any) -> Any:
    if isinstance(value, bool) or _is_placeholder(value):
        return value
    flag = _FLAGS.get(fold(str(value)))
    if flag is None:
        raise Invalid(f"{name} must be true or false, not {found(value)}.")
    return flag


def _choice(name: str, choices: tuple[Any, ...], value: Any) -> Any:
    if (type(value) is str and value in choices) or _is_placeholder(value):
        return value
    word = plain_name(_text(name, value))
    for choice in choices:
        if word == plain_name(str(choice)):
            return choice
    raise Invalid(f'unknown {name} "{value}". Use {either(map(str, choices))}.')


def _items(item: Shaper, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        return [item(value)]
    try:
        return [item(entry) for entry in value]
    except Invalid:
        raise _problems((index, item, entry) for index, entry in enumerate(value)) from None


def _entries(name: str, key: Shaper, item: Shaper, value: Any) -> dict[Any, Any]:
    require_mapping(name, value)
    try:
        return {key(k): item(entry) for k, entry in value.items()}
    except Invalid:
        keys = ((k, key, k) for k in value)
        raise _problems([*keys, *((k, item, entry) for k, entry in value.items())]) from None


def _problems(steps: Iterable[tuple[str | int, Shaper, Any]]) -> Invalid:
    errors = []
    for step, shaper, value in steps:
        try:
            shaper(value)
        except Invalid as error:
            errors.append(error.under(step))
    return Invalid.all_of(errors)


@cache
def _field_shapers(cls: type) -> dict[str, Shaper]:
    info = inspect.type_info(cls)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: _compile(field.type, field.encode_name) for field in info.fields}


@lru_cache(maxsize=4096)
def _field_called(cls: type, key: str) -> str | None:
    return next((field for field in _field_shapers(cls) if letters_of(field) == letters_of(key)), None)


def _fields(name: str, cls: type, value: Any) -> dict[str, Any]:
    require_mapping(name, value)
    shapers = _field_shapers(cls)
    shaped, errors = {}, []
    for key, item in value.items():
        try:
            field = key if key in shapers else _field_called(cls, key)
            if field is None:
                raise Invalid(unknown("key", key, shapers))
            if field in shaped:
                raise Invalid(f'"{field}" is given twice.')
            if item is not None:
                shaped[field] = shapers[field](item)
        except Invalid as error:
            errors.append(error.under(key))
    if errors:
        raise Invalid.all_of(errors)
    return shaped


def require_mapping(name: str, value: Any) -> None:
    if not isinstance(value, dict):
        raise Invalid(f"{name} must be a mapping of keys to values, not {found(value)}.")


def _is_placeholder(value: Any) -> bool:
    return type(value) is str and ("${" in value or "{{" in value)


def found(value: Any) -> str:
    """What a message calls a value that has the wrong type."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else f'"{shorten(str(value), 60)}"'
