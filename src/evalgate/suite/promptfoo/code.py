"""The Python file of a converted suite: the adapter, then a function for each assertion and provider."""

import ast
import os
import re
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from textwrap import indent
from typing import Any

from evalgate.core.case import Spec
from evalgate.suite.promptfoo.ledger import Unconvertible
from evalgate.suite.promptfoo.source import FILE, is_file
from evalgate.suite.promptfoo.templates import put_in_string

NAME = "from_promptfoo.py"


class Code:
    """Nothing of the user's is run by the import."""

    def __init__(self, root: Path, out: Path) -> None:
        self._root, self._out = root, out
        self._functions: dict[str, str] = {}  # each one's name, by its text
        self.is_used = False

    def named(self, function: str) -> str:
        self.is_used = True
        return f"{NAME}:{function}"

    def is_in(self, check: Spec) -> bool:
        return f"{NAME}:" in repr(check.options)

    def _define(self, stem: str, rest: str) -> str:
        return self.named(self._functions.setdefault(rest, f"{stem}_{len(self._functions) + 1}"))

    def _loading(self, reference: str, usual: str) -> str:
        file, _, function = reference.removeprefix(FILE).removeprefix("python:").partition(".py:")
        path = self._root / (f"{file}.py" if function else file)
        if path.suffix != ".py" or not path.is_file():
            raise Unconvertible(f"there is no Python file {path.name}. Put it back, and import again.")
        return f"load({Path(os.path.relpath(path.resolve(), self._out.resolve())).as_posix()!r}, {function or usual!r})"

    def assertion(
        self, source: str, threshold: float | None = None, config: Any = None, texts: dict[str, str] | None = None
    ) -> Spec:
        """`texts` are what the names that `set_apart` left in the source stand for."""
        try:
            if is_file(source):
                definition, function = "", self._loading(source, "get_assert")
            else:
                definition, function = indent(_definition(source, texts), "    ") + "\n\n", "assertion"
            call = f"grade({function}, output, case, {threshold!r}, {config!r})"
            rest = f"(output, case):\n{definition}    return {call}\n"
            compile(f"def check{rest}", NAME, "exec")  # parsing alone lets through such as a stray await
        except (SyntaxError, ValueError) as error:
            raise Unconvertible(f"it is not valid Python ({error.args[0]}). Write it as a python check.") from None
        return Spec("python", {"function": self._define("check", rest)})

    def provider(self, reference: str, config: dict[str, Any]) -> str:
        function = self._loading(reference, "call_api")
        return self._define("target", f"(request):\n    return provide({function}, request, {config!r})\n")

    def text(self, main: str | None) -> str:
        adapter = files(__package__).joinpath("adapter.py").read_text("utf-8")
        adapter = re.sub(r"(?m)(?<=^INPUT: str \| None = )None", lambda _: repr(main), adapter)
        return "\n\n".join([adapter, *(f"def {name}{rest}" for rest, name in self._functions.items())])


def _definition(source: str, texts: dict[str, str] | None) -> str:
    body = source.strip("\n") if "\n" in source.strip() else f"return {source.strip().removeprefix('return ')}"
    definition = f"def assertion(output, context):\n{indent(body, '    ')}"
    if not texts:
        return definition
    filled = ast.unparse(_Filler(texts).visit(ast.parse(definition)))
    if any(name in filled for name in texts):
        raise Unconvertible("a variable would become part of its code. Have it read context['vars'], and import again.")
    return filled


class _Filler(ast.NodeTransformer):
    """Puts a case's texts into code that is already parsed, so that they can only be values."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(put_in_string(node.value, self._texts)) if isinstance(node.value, str) else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        with suppress(KeyError, SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            literal = ast.parse(self._texts[node.id].strip(), mode="eval").body
            ast.literal_eval(literal)  # which raises for anything else
            if not isinstance(literal, ast.Tuple):  # promptfoo would paste its items in, as in [{{items}}]
                return literal
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        return node  # between an f-string's braces, even a text may be read as code
