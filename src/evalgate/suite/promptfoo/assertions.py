"""One assertion, as checks that pass when it would."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from evalgate.core.case import Spec
from evalgate.core.codec import as_text
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid
from evalgate.files.yaml import parse_yaml
from evalgate.suite.promptfoo.code import Code
from evalgate.suite.promptfoo.combine import negated, terms, together
from evalgate.suite.promptfoo.javascript import checks_of
from evalgate.suite.promptfoo.judges import Judges
from evalgate.suite.promptfoo.ledger import Ledger, Unconvertible
from evalgate.suite.promptfoo.patterns import pattern_of
from evalgate.suite.promptfoo.source import Source, is_file
from evalgate.suite.promptfoo.table import split_terms
from evalgate.suite.promptfoo.templates import render, scalar_text, set_apart
from evalgate.suite.promptfoo.tests import Test

_KEYS = {"type", "value", "threshold", "weight", "metric", "transform", "provider", "config", "description"}
_FORMATS = {"date", "date-time", "email", "uuid", "ipv4", "ipv6"}  # those that json_schema checks
_DRAFT = "http://json-schema.org/draft-07/schema#"
_NEAREST = {
    "answer-relevance": "relevance",
    "context-faithfulness": "groundedness",
    "context-relevance": "retrieval",
    "context-recall": "retrieval",
    "g-eval": "rubric",
    "is-refusal": "refusal",
    "moderation": "content_safety",
    **dict.fromkeys(("is-valid-openai-tools-call", "is-valid-function-call", "tool-call-f1"), "tools"),
}


class Means(NamedTuple):
    """What the whole import shares."""

    source: Source
    ledger: Ledger
    code: Code
    judges: Judges


class Assertion:
    def __init__(self, written: dict[str, Any], test: Test, place: str, means: Means) -> None:
        self._written, self._test, self._place, self._means = written, test, place, means
        self._is_negated = str(written.get("type")).startswith("not-")
        self.kind = str(written.get("type")).removeprefix("not-")
        self._threshold = number(written.get("threshold"), "threshold")

    def checks(self) -> list[Spec]:
        """All of them must pass. Raises Unconvertible."""
        if self.kind not in _KINDS:
            nearest = f"The nearest check is {_NEAREST[self.kind]}." if self.kind in _NEAREST else None
            raise Unconvertible(f"no check measures the same. {nearest or 'Write it as a python check.'}")
        if odd := sorted(self._written.keys() - _KEYS):
            raise Unconvertible(f"its {odd[0]} has no counterpart. Write the check by hand.")
        made = _KINDS[self.kind](self)
        checks = made if isinstance(made, list) else [made]
        return [negated(together(checks))] if self._is_negated else checks

    def _value(self) -> Any:
        value = self._written.get("value")
        return list(map(self._filled, value)) if isinstance(value, list) else self._filled(value)

    def _filled(self, value: Any) -> Any:
        if is_file(value) or not isinstance(value, str):
            return self._means.source.loaded(value)
        if value.startswith("package:"):
            raise Unconvertible("its value comes from a JavaScript package. Write it out.")
        return render(value, self._test.vars)

    def _text(self) -> str:
        return _as_term(self._value())

    def contains(self) -> Spec:
        if self.kind.endswith(("-all", "-any")):
            value = self._value()
            wanted = list(map(_as_term, value)) if isinstance(value, list) else split_terms(_as_term(value))
        else:
            wanted = [self._text()]
        return terms("contains_any" if self.kind.endswith("-any") else "contains", wanted, self.kind[0] != "i")

    def equals(self) -> Spec:
        value = self._value()
        return terms("equals", value if isinstance(value, dict | list) or value == "" else _as_term(value))

    def starts_with(self) -> Spec:
        return terms("starts_with", [self._text()])

    def regex(self) -> Spec:
        return Spec("regex", {"value": pattern_of(self._text())})

    def _schema(self) -> dict[str, Any] | None:
        schema = self._value()
        try:
            schema = plain(parse_yaml(schema)) if isinstance(schema, str) else schema
        except Invalid as error:
            raise Unconvertible(f"its schema cannot be read: {error}") from None
        if not isinstance(schema, dict | None):
            raise Unconvertible("its schema is not a mapping. Correct it, and import again.")
        return None if schema is None else {"$schema": _DRAFT} | schema

    def is_json(self) -> Spec:
        if (schema := self._schema()) is None:
            return Spec("is_json", {"value": True})
        if odd := sorted(set(re.findall(r'"format":"([^"]*)"', as_text(schema))) - _FORMATS):
            raise Unconvertible(f"json_schema does not check the format {odd[0]}. Give the schema a pattern for it.")
        return Spec("json_schema", {"value": schema})

    def contains_json(self) -> Spec:
        if self._is_negated:
            raise Unconvertible("promptfoo also finds broken JSON, which we would let pass. Write a regex check.")
        return self._means.code.assertion(f"holds_json(output, {self._schema() or {}!r})")

    def word_count(self) -> Spec:
        value = self._value()
        value = int(value) if isinstance(value, str) and value.isdecimal() else value
        return Spec("length", (value if isinstance(value, dict) else {"min": value, "max": value}) | {"unit": "words"})

    def budget(self) -> Spec:
        if self._threshold is None:
            raise Unconvertible("it has no threshold. Give it one, and import again.")
        return Spec(self.kind, {"max_ms" if self.kind == "latency" else "max_usd": self._threshold})

    def javascript(self) -> list[Spec]:
        source, texts = set_apart(_as_term(self._written.get("value")), self._test.vars)
        return checks_of(source, texts, self._means.code.assertion)

    def python(self) -> Spec:
        value = self._written.get("value")
        source, texts = (str(value), {}) if is_file(value) else set_apart(_as_term(value), self._test.vars)
        return self._means.code.assertion(source, self._threshold, self._written.get("config"), texts)

    def _judge(self, role: str) -> dict[str, str]:
        own, of_test = self._written.get("provider"), self._test.options.get("provider")
        return self._means.judges.choose(role, own, of_test, self._place)

    def similar(self) -> Spec:
        threshold = 0.75 if self._threshold is None else self._threshold
        return Spec("similar", {"value": self._text(), "threshold": threshold} | self._judge("embeddings"))

    def rubric(self) -> Spec:
        if odd := sorted(self._test.options.keys() & {"rubricPrompt", "factuality"}):
            raise Unconvertible(f"it is graded by your own {odd[0]}. Write that into a rubric check.")
        text = self._text().strip()
        if self.kind.endswith("factuality"):
            text = (
                f"The answer does not disagree on any fact with this reference, though it may say more or less: {text}"
            )
        elif self.kind == "llm-rubric" and self._threshold is not None:
            text += f"\nOn a scale from 0 to 1, the answer must also deserve at least {self._threshold:g}."
        check = Spec("rubric", {"value": text} | self._judge("judge"))
        self._means.ledger.note(
            self._place, "a rubric is put to the judge in our wording. Calibrate it before you rely on it."
        )
        return check


def number(value: Any, name: str) -> float | None:
    if value is not None and (type(value) not in (int, float) or not 0 <= value < float("inf")):
        raise Unconvertible(f"its {name} is not a number from 0 up. Correct it, and import again.")
    return value  # type: ignore[no-any-return]


def _as_term(value: Any) -> str:
    if value in (None, "") or isinstance(value, dict | list):
        raise Unconvertible("its value is empty, or is not one text. Write the check by hand.")
    return scalar_text(value)


_KINDS: dict[str, Callable[[Assertion], Spec | list[Spec]]] = {
    **{f"{i}contains{how}": Assertion.contains for i in ("", "i") for how in ("", "-all", "-any")},
    "equals": Assertion.equals,
    "starts-with": Assertion.starts_with,
    "regex": Assertion.regex,
    "is-json": Assertion.is_json,
    "contains-json": Assertion.contains_json,
    "word-count": Assertion.word_count,
    "latency": Assertion.budget,
    "cost": Assertion.budget,
    "javascript": Assertion.javascript,
    "python": Assertion.python,
    "similar": Assertion.similar,
    **dict.fromkeys(("llm-rubric", "model-graded-closedqa", "factuality", "model-graded-factuality"), Assertion.rubric),
}
