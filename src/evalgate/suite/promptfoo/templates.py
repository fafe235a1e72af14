"""Nunjucks templates, as far as Jinja gives them the same meaning."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, meta, nodes

from evalgate.core.codec import as_text
from evalgate.core.errors import Invalid
from evalgate.core.template import MissingVariable, Template, Variables
from evalgate.core.text import plain_name
from evalgate.suite.promptfoo.ledger import Unconvertible

RESERVED = ("id", "input", "context", "prompt", "messages", "session_id", "vars")  # a request's own names
ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
TAG = re.compile(r"\{[{%#]")
_FILTERS = {"upper", "lower", "trim", "capitalize", "join", "length", "first", "last", "default", "replace"}
_FOREIGN = (nodes.Call, nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.Macro)
_JINJA = Environment(keep_trailing_newline=True)


def scalar_text(value: Any) -> str:
    """As JavaScript writes it."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


@lru_cache(maxsize=1024)
def _parse(source: str) -> nodes.Template:
    try:
        tree = _JINJA.parse(source)
    except TemplateSyntaxError as error:
        raise Unconvertible(f"its template is not valid Jinja ({error.message}). Rewrite it.") from None
    if odd := [node.name for node in tree.find_all(nodes.Filter) if node.name not in _FILTERS]:
        raise Unconvertible(f"its template uses the filter {odd[0]}, which differs in Jinja. Rewrite it.")
    if any(tree.find_all(_FOREIGN)):
        raise Unconvertible("its template calls a function or another template. Rewrite it in Jinja.")
    if odd := sorted(meta.find_undeclared_variables(tree) & {"env", "_conversation"}):
        raise Unconvertible(f"its template reads {odd[0]}, which a case does not have. Rewrite it.")
    return tree


@lru_cache(maxsize=1024)
def _printed(source: str) -> set[str]:
    """The variables that it prints whole."""
    outputs = _parse(source).find_all(nodes.Output)
    return {node.name for output in outputs for node in output.nodes if isinstance(node, nodes.Name)}


@lru_cache(maxsize=1024)
def translate(source: str, main: str | None = None) -> str:
    """The template with no comments, reading the variable `main` as the input and no other as a request's name."""
    names = meta.find_undeclared_variables(_parse(source))
    renamed = {name: f"vars.{name}" for name in RESERVED} | ({main: "input"} if main else {})
    pieces, before = [], ""
    for _, kind, text in _JINJA.lex(source):
        if kind == "name" and text in names and before not in (".", "|"):
            pieces.append(renamed.get(text, text))
        elif not kind.startswith("comment"):
            pieces.append(text)
        before = before if kind == "whitespace" else text
    return "".join(pieces)


_compiled = lru_cache(maxsize=1024)(Template)


def fill(source: str, variables: dict[str, Any]) -> str:
    """The text. What it needs and `variables` lacks is added to them as empty, as Nunjucks reads it."""
    if whole := sorted(name for name in _printed(source) if isinstance(variables.get(name), list | dict)):
        raise Unconvertible(f"its template prints the list or mapping {whole[0]} whole. Use join, or a loop.")
    while True:
        try:
            return _compiled(translate(source)).text(Variables.of(variables))
        except MissingVariable as missing:
            if missing.name in variables or missing.name not in meta.find_undeclared_variables(_parse(source)):
                raise Unconvertible(f"its template reads {missing.name}, which is not there. Rewrite it.") from None
            if near := [name for name in variables if plain_name(name) == plain_name(missing.name)]:
                raise Unconvertible(f"its template reads {missing.name}, and the test has {near[0]}.") from None
            variables[missing.name] = ""
        except Invalid as error:
            raise Unconvertible(str(error)) from None


def render(source: str, variables: Mapping[str, Any], *, keep_if_missing: bool = False) -> str:
    if not TAG.search(source):
        return source
    if keep_if_missing and set(re.findall(r"\{\{\s*(?!env\.)([A-Za-z_]\w*)", source)) - variables.keys():
        return source
    return fill(source, dict(variables))


def set_apart(source: str, variables: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """The template with a name in place of each `{{ expression }}`, and the text that each name stands for."""
    if not TAG.search(source):
        return source, {}
    _parse(source)
    outline, expression = "", ""
    texts: dict[str, str] = {}
    for _, kind, piece in _JINJA.lex(source):
        expression = piece if kind == "variable_begin" else expression + piece
        if kind == "data":
            outline += piece
        elif kind == "variable_end":
            outline += (name := f"_filled_{len(texts)}_")
            texts[name] = render(expression, variables)
        elif kind == "block_begin":
            raise Unconvertible("a template writes its code. Write it as a python check.")
    return outline, texts


def put_in_string(string: str, texts: dict[str, str]) -> str:
    """`put_back` for a string in code. promptfoo pastes a text there, so its backslashes may be meant as escapes."""
    if any(name in string and "\\" in text for name, text in texts.items()):
        raise Unconvertible("a variable with a backslash goes into a string of its code. Write it as a python check.")
    return put_back(string, texts)


def put_back(outline: str, texts: Mapping[str, str]) -> str:
    """A part of what `set_apart` gave, with its texts."""
    return re.sub(r"_filled_\d+_", lambda name: texts.get(name[0], name[0]), outline)


def as_setting(text: str) -> str:
    """For the suite file, where the environment is `${NAME}`."""
    return ENVIRONMENT.sub(r"${\1}", escaped(text))


def escaped(text: str) -> str:
    """For the suite file, so that no `${NAME}` in it is read from the environment."""
    return re.sub(r"\$(?=\{[A-Za-z_]\w*(?::-[^}]*)?\})", "$$", text)


def as_template_setting(source: str, main: str | None = None) -> str:
    """Its comments go first, since dropping one can join a `$` to a `{NAME}`."""
    _parse(ENVIRONMENT.sub("", source))
    if re.search(rf"\${ENVIRONMENT.pattern}", source):
        raise Unconvertible("a $ stands before a value from the environment, which would hide it. Write the value out.")
    uncommented = "".join(text for _, kind, text in _JINJA.lex(source) if not kind.startswith("comment"))
    return translate(as_setting(uncommented), main)
