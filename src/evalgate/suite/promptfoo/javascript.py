"""The JavaScript that can be converted without running it: simple tests of the answer, and simple transforms."""

import ast
import json
import re
from collections.abc import Callable
from typing import Any

from evalgate.core.case import Spec
from evalgate.suite.promptfoo.combine import any_of, negated, terms, together
from evalgate.suite.promptfoo.ledger import Unconvertible
from evalgate.suite.promptfoo.patterns import pattern_of
from evalgate.suite.promptfoo.templates import put_back, put_in_string

_TEXT = r"""(?:'(?:[^'\\\n]|\\['"\\nt])*'|"(?:[^"\\\n]|\\['"\\nt])*")"""
_TEST = re.compile(
    rf"output(?P<lower>\.toLowerCase\(\))?\.(?P<method>includes|startsWith|endsWith)\(\s*(?P<term>{_TEXT})\s*\)"
    rf"|(?<!!)output\s*(?P<same>[=!])==\s*(?P<text>{_TEXT})"
    r"|(?<!!)output\.length\s*(?P<length>[<>]=?\s*(?:0|[1-9]\d*))"
    r"|/(?P<pattern>(?:\\.|[^/\\\n])+)/(?P<flags>i?)\.test\(output\)"
)
_STEP = re.compile(rf"\.([A-Za-z_]\w*)|\[(\d+)\]|\[({_TEXT})\]")
_UTF16_LENGTH = 'len(output.encode("utf-16-le")) // 2'


def json_path(source: str, root: str) -> str | None:
    """The JSON path for such as `root.items[0].name`."""
    steps = source.strip().removeprefix(root)
    if steps == source.strip() or _STEP.sub("", steps) or ".length" in steps:
        return None
    return "$" + steps


def aim_of(transform: Any) -> dict[str, str]:
    """The options that aim a check at what the transform gives."""
    source = _expression(str(transform))
    if source == "output.trim()":
        return {"pattern": r"(?s)\S(?:.*\S)?"}
    if path := json_path(source, "JSON.parse(output)"):
        return {"path": path}
    raise Unconvertible(f"it reads the transform {json.dumps(source[:80])}. Aim a check with path or pattern.")


def _expression(source: str) -> str:
    return source.strip().removeprefix("return ").removesuffix(";").strip()


def checks_of(source: str, texts: dict[str, str], in_python: Callable[[str], Spec]) -> list[Spec]:
    """Checks that all pass exactly when the expression is true. `source` and `texts` are from `set_apart`."""
    tests: list[re.Match[str]] = []

    def named(match: re.Match[str]) -> str:
        tests.append(match)
        return f"@{len(tests) - 1}@"

    def checks(node: ast.expr) -> list[Spec]:
        match node:
            case ast.Constant(value=int(index)):
                return [_check(tests[index], texts, in_python)]
            case ast.UnaryOp(op=ast.Not()):
                return [negated(together(checks(node.operand)))]
            case ast.BoolOp(op=ast.And()):
                return [check for value in node.values for check in checks(value)]
            case ast.BoolOp(op=ast.Or()):
                return [any_of([together(checks(value)) for value in node.values])]
        raise SyntaxError

    numbers = {name: text for name, text in texts.items() if text.isdecimal()}
    outline = _TEST.sub(named, _expression(put_back(source, numbers)))
    try:
        if not re.fullmatch(r"(?:@\d+@|&&|\|\||[() ]|!(?! ))+", outline) or outline.count("@") != 2 * len(tests):
            raise SyntaxError
        for theirs, ours in (("@", " "), ("&&", " and "), ("||", " or "), ("!", " not ")):
            outline = outline.replace(theirs, ours)
        return checks(ast.parse(outline.strip(), mode="eval").body)
    except SyntaxError:
        raise Unconvertible("JavaScript is not run here. Write it as a python check.") from None


def _check(test: re.Match[str], texts: dict[str, str], in_python: Callable[[str], Spec]) -> Spec:
    if test["length"]:
        return in_python(f"{_UTF16_LENGTH} {test['length']}")
    if test["pattern"]:
        pattern = pattern_of(put_back(test["pattern"], texts))
        return Spec("regex", {"value": pattern} | ({"case_sensitive": False} if test["flags"] else {}))
    text = put_in_string(ast.literal_eval(test["term"] or test["text"]), texts)
    if test["same"]:
        check = terms("equals", text)
        return check if test["same"] == "=" else negated(check)
    if test["lower"] and text != text.lower():
        raise Unconvertible("it looks for capitals in a lower-case text. Correct it, and import again.")
    if test["method"] == "endsWith":
        return Spec("regex", {"value": re.escape(text) + r"\Z", "case_sensitive": not test["lower"]})
    return terms("contains" if test["method"] == "includes" else "starts_with", [text], not test["lower"])
