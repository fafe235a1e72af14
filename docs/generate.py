"""Writes the pages that come from the code. `make docs` runs it, and a test holds that they are current."""

import inspect
import json
from argparse import SUPPRESS, Action, ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import inspect as types

from evalgate.checks import CHECKS
from evalgate.checks.base import Check
from evalgate.cli.arguments import build_parser
from evalgate.core.errors import either
from evalgate.suite.schema import suite_schema

NOTE = "<!-- Written by `make docs`, from the code. -->"
ABOUT_CHECKS = """A bare value goes to a check's first option. For what they do, see [Checks](checks.md),
[Agents and services](agents.md) and [Judges](judges.md). A metric must reach its own `min` and the policy's,
which is 4 by default."""
ABOUT_COMMON = "[Checks](checks.md#options-of-every-check) explains these."
INTERNAL = ("diff_panel",)  # of `evalgate review`
WORDS = {
    types.StrType: "text",
    types.BoolType: "true or false",
    types.IntType: "whole number",
    types.FloatType: "number",
}


def table(headings: str, rows: list[list[str]]) -> list[str]:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows]
    return ["", *(f"| {line} |" for line in (headings, " | ".join(["---"] * len(rows[0])), *lines))] if rows else []


def parsers_under(parser: ArgumentParser) -> Iterator[tuple[str, ArgumentParser]]:
    for chooser in (action for action in parser._actions if isinstance(action.choices, dict)):
        for name, command in chooser.choices.items():
            yield name, command
            yield from ((f"{name} {inner}", each) for inner, each in parsers_under(command))


def commands() -> str:
    lines = ["# Commands", "", NOTE, "", "`evalgate COMMAND --help` prints the same."]
    for name, parser in parsers_under(build_parser()):
        needed = [written(action) for action in parser._actions if action.required or not action.option_strings]
        usage = " ".join(["evalgate", name, *needed])
        lines += ["", f"## {name}", "", f"`{usage}`", "", inspect.cleandoc(parser.description or "")]
        explained = [group for group in parser._action_groups if group.description]
        apart = [action for group in explained for action in group._group_actions]
        lines += arguments([action for action in parser._actions if action not in apart])
        for group in explained:
            title = group.title[0].upper() + group.title[1:]
            lines += ["", f"**{title}.** {group.description}", *arguments(group._group_actions)]
    return "\n".join(lines) + "\n"


def arguments(actions: list[Action]) -> list[str]:
    shown = [action for action in actions if action.dest != "help" and action.help not in (SUPPRESS, None)]
    return table("Argument | Means", [[f"`{written(action)}`", action.help] for action in shown])


def written(action: Action) -> str:
    if isinstance(action.choices, list) and not action.option_strings:
        return " | ".join(action.choices)
    value = " ".join(action.metavar) if isinstance(action.metavar, tuple) else action.metavar or action.dest.upper()
    value = {0: "", "?": f"[{value}]", "*": f"[{value} …]", "+": f"{value} …"}.get(action.nargs, value)
    return " ".join([*action.option_strings, value]).strip()


def checks() -> str:
    lines = ["# Every check's options", "", NOTE, "", ABOUT_CHECKS, "", "## Of every check", "", ABOUT_COMMON]
    lines += options(Check, ())
    for kind in (kind for kind in CHECKS.built_in if kind not in INTERNAL):
        about = inspect.cleandoc(CHECKS[kind].__doc__ or "")
        facts = f"Dimension: {CHECKS[kind].default_dimension}.{' It asks a judge.' if CHECKS[kind].is_judged else ''}"
        lines += ["", f"## {kind}", "", f"{about} {facts}".strip(), *options(CHECKS[kind], Check.__struct_fields__)]
    return "\n".join(lines) + "\n"


def options(check: type, left_out: tuple[str, ...]) -> list[str]:
    rows = []
    for field in types.type_info(check).fields:
        default = field.default_factory() if field.default_factory is not msgspec.NODEFAULT else field.default
        shown = "required" if field.required else "" if default in (None, [], {}, ()) else f"`{json.dumps(default)}`"
        rows += [] if field.name in left_out else [[f"`{field.name}`", in_words(field.type), shown]]
    return table("Option | Takes | Default", rows)


def in_words(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return in_words(kind.type)
        case types.UnionType():
            return "; or ".join(dict.fromkeys(in_words(each) for each in kind.types if each != types.NoneType()))
        case types.LiteralType():
            return either(f"`{value}`" for value in kind.values)
        case types.ListType() | types.VarTupleType():
            return f"list of ({in_words(kind.item_type)})"
        case types.DictType():
            return "mapping" if kind.value_type == types.AnyType() else f"mapping to ({in_words(kind.value_type)})"
        case types.StructType():
            return "{" + ", ".join(f"`{field.name}`" for field in kind.fields) + "}"
    return WORDS.get(type(kind), "any value")


def pages() -> dict[str, str]:
    schema = json.dumps(suite_schema(), indent=2) + "\n"
    return {"commands.md": commands(), "check-options.md": checks(), "evalgate.schema.json": schema}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
