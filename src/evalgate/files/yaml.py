"""YAML that remembers its lines, and the spelling of what was typed without quotes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from evalgate.core.convert import MAX_DEPTH, TOO_DEEP, Unquoted
from evalgate.core.errors import Invalid
from evalgate.files.text import MB, mistake_in, read_text

MAX_ALIASED = 5_000_000  # values that aliases may expand to
MAX_ALIASED_TEXT = 256 * MB
MAX_GROWTH = 1000  # times the length of the YAML itself

_NULLS = ("", "~", "null", "Null", "NULL")
# YAML 1.2's booleans and numbers, so that `no` is text. A leading zero makes text too.
_TYPED = re.compile(r"true|false|True|False|TRUE|FALSE|[-+]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: dict[int, int]


class YamlError(Invalid):
    def __init__(self, message: str, line: int | None) -> None:
        super().__init__(message)
        self.line = line


def line_of(value: Any, path: Iterable[str | int], line: int | None = None) -> int | None:
    """The line of the last step of `path` that can be found in `value`, or else `line`."""
    for step in path:
        if step not in getattr(value, "lines", ()):
            break
        line, value = value.lines[step], value[step]
    return line


def read_yaml(path: Path) -> Any:
    try:
        return parse_yaml(read_text(path))
    except YamlError as error:
        raise mistake_in(path, error.line, str(error)) from None


def yaml_items(path: Path) -> Iterator[tuple[int | None, Any]]:
    """The items of a list, which may stand under "cases", or the one value of a file that has no list."""
    try:
        with _building(read_text(path)) as builder:
            yield from builder.items()
    except YamlError as error:
        raise mistake_in(path, error.line, str(error)) from None


def parse_yaml(text: str) -> Any:
    with _building(text) as builder:
        return builder.document()


@contextmanager
def _building(text: str) -> Iterator["_Builder"]:
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        yield _Builder(events, min(MAX_ALIASED_TEXT, MAX_GROWTH * len(text)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        hint = _hint(*["", *text.split("\n"), ""][line - 1 : line + 1]) if line else ""
        raise YamlError(f"this is not valid YAML: {error.problem}.{hint}", line) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise YamlError(f"YAML cannot hold the character U+{error.character:04X}.", line) from None


def _hint(before: str, line: str = "") -> str:
    if line.lstrip(" ").startswith("\t"):
        return " Indent with spaces, not tabs."
    if line.startswith("```"):
        return " Remove the ``` lines."
    if "\xa0" in before + line:
        return " This line or the one before it holds a no-break space."
    return ' Put quotes around text that holds ": " or "{".' if "{" in line or line.count(": ") > 1 else ""


class _Builder:
    """Builds values from the parser's events. The C composer would crash on deep nesting."""

    def __init__(self, events: Iterator[Any], most_text: int) -> None:
        self._events, self._most_text = events, most_text
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each value, with its size in values and in characters
        self._size = self._aliased = self._text = self._aliased_text = 0

    def document(self) -> Any:
        values = [self._value(top, 0) for top in self._top()]
        return values[0] if values else None

    def items(self) -> Iterator[tuple[int | None, Any]]:
        """A list at the top is never held whole."""
        for top in self._top():
            if isinstance(top, yaml.SequenceStartEvent) and not top.tag:
                yield from self._items(1)
                continue
            value = self._value(top, 0)
            if isinstance(value, dict) and list(value) == ["cases"]:
                value = value["cases"]
            if isinstance(value, Sequence):
                yield from zip(value.lines.values(), value, strict=True)
            elif value is not None:
                yield 1, value

    def _top(self) -> Iterator[Any]:
        """The first event of the one document that is not empty."""
        is_found = False
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                top = next(self._events)
                if isinstance(top, yaml.ScalarEvent) and _scalar(top) is None:
                    continue
                if is_found:
                    raise YamlError("a second YAML document starts here. Remove the ---.", _line(event))
                is_found = True
                yield top

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise YamlError(TOO_DEEP, _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise YamlError(f'"{event.tag}" reads as a YAML tag. Put the text in quotes.', _line(event))
        start, text_before = self._size, self._text
        self._size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            self._text += len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(depth + 1)
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - start, self._text - text_before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise YamlError(f'"*{event.anchor}" reads as an alias. Put the text in quotes.', _line(event))
        value, size, text = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        self._text += text
        self._aliased_text += text
        if self._aliased > MAX_ALIASED:
            raise YamlError(f"aliases expand to more than {MAX_ALIASED:,} values.", _line(event))
        if self._aliased_text > self._most_text:
            advice = "Put text that many cases share in the prompt, or write the cases as JSONL."
            raise YamlError(f"aliases expand to more than {self._most_text:,} characters. {advice}", _line(event))
        return value

    def _sequence(self, depth: int) -> Sequence:
        items = Sequence()
        items.lines = {}
        for line, item in self._items(depth):
            items.lines[len(items)] = line
            items.append(item)
        return items

    def _items(self, depth: int) -> Iterator[tuple[int, Any]]:
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            yield _line(event), self._value(event, depth)

    def _mapping(self, depth: int) -> Mapping:
        entries = Mapping()
        entries.lines = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise YamlError('a key must be text. Put quotes around a "{{ template }}".', _line(event))
            key = event.value
            self._text += len(key)
            if key in entries:
                raise YamlError(f'"{key}" is given twice, first on line {entries.lines[key]}.', _line(event))
            entries.lines[key] = _line(event)
            entries[key] = self._value(next(self._events), depth)
        if "<<" in entries:
            _merge(entries)
        return entries


def _merge(entries: Mapping) -> None:
    merged, line = entries.pop("<<"), entries.lines.pop("<<")
    for other in merged if isinstance(merged, list) else [merged]:
        if not isinstance(other, Mapping):
            raise YamlError('"<<" merges mappings only.', line)
        for key, value in other.items():
            if key not in entries:
                entries[key], entries.lines[key] = value, other.lines[key]


def _scalar(event: Any) -> str | None:
    text: str = event.value
    if event.style or event.tag:
        return text
    if text in _NULLS:
        return None
    return Unquoted(text) if _TYPED.fullmatch(text) else text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def as_yaml(value: Any) -> str:
    """With quotes around any text that `parse_yaml` would take for a number."""

    class Dumper(yaml.SafeDumper):
        pass

    def as_text(dumper: Dumper, text: str) -> yaml.Node:
        has_odd_break = re.search("[\x85\u2028\u2029]", text)  # which only an escape keeps
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if has_odd_break else None)

    Dumper.add_representer(str, as_text)
    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(f"(?:{_TYPED.pattern})$"), None)
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120)
