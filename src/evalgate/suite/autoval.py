"""Autoval's layout: prompts/system-prompt.txt, and a rule in each of evals/*.json."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from evalgate.core.convert import convert
from evalgate.core.errors import Invalid, SuiteError
from evalgate.core.text import letters_of, plain_name
from evalgate.files.json import json_items
from evalgate.suite.aievalgate.alone import target_of

PROMPT, RULES = "prompts/system-prompt.txt", "evals/*.json"
USUAL_MODEL = "gemini:gemini-flash-latest"

_MARKS = {"mustcontain", "mustnotcontain", "assertions"}
_REQUIRES = dict.fromkeys(("contains", "must_contain", "icontains"), True)
_REQUIRES |= dict.fromkeys(("not_contains", "must_not_contain", "not_icontains"), False)


class _Assertion(Struct, forbid_unknown_fields=True):
    type: str
    value: list[str]


class _Evidence(Struct, forbid_unknown_fields=True):
    source: str = ""
    finding: str = ""


class _Rule(Struct, forbid_unknown_fields=True):
    name: str = ""
    description: str = ""
    test_input: str = ""
    input: str = ""
    must_contain: list[str] = []
    must_not_contain: list[str] = []
    assertions: list[_Assertion] = []
    evidence_source: str = ""
    evidence_finding: str = ""
    evidence: _Evidence | None = None


def is_layout(folder: Path) -> bool:
    return (folder / PROMPT).is_file() and any(folder.glob(RULES))


def stand_in_suite(target: str | None) -> dict[str, Any]:
    """With no suite file, `target` is a model, a URL, a function or a file of answers."""
    kind, value = target_of(target) if target else ("model", USUAL_MODEL)
    if target and kind == "recorded" and ":" in target and not Path(target).exists():
        kind, value = "model", target
    return {"targets": {kind: {kind: value, "prompt": PROMPT}}, "cases": [RULES]}


def is_rule_file(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return False
    try:
        _, first = next(json_items(path), (0, None))
    except SuiteError:
        return False
    keys = set(map(letters_of, first)) if isinstance(first, dict) else set()
    return "testinput" in keys or ("name" in keys and not _MARKS.isdisjoint(keys))


def case_of_rule(written: Any, path: Path, number: int) -> dict[str, Any]:
    """Its id is its file's name, since two rules may have one name. Raises Invalid."""
    if isinstance(written, dict):
        written = {
            key: [v for v in value if v is not None] if isinstance(value, list) else value
            for key, value in written.items()
        }
    rule = convert(written, _Rule)
    terms = {True: list(rule.must_contain), False: list(rule.must_not_contain)}
    for assertion in rule.assertions:
        if plain_name(assertion.type) not in _REQUIRES:
            raise Invalid(f'unknown assertion "{assertion.type}". Use contains or not_contains.', "assertions")
        terms[_REQUIRES[plain_name(assertion.type)]] += assertion.value
    required, forbidden = ([term for term in terms[kind] if term.strip()] for kind in (True, False))
    if not (required or forbidden):
        raise Invalid("the rule has nothing that the answer must or must not contain.")
    evidence = rule.evidence or _Evidence(rule.evidence_source, rule.evidence_finding)
    return {
        "id": path.stem + (f"-{number}" if number > 1 else ""),
        "input": rule.test_input or rule.input or None,
        "description": "\n".join(filter(None, (rule.name, rule.description, evidence.finding, evidence.source))),
        "expected_keywords": required,
        "checks": [{"forbidden_keywords": forbidden, "note_negation": True}] if forbidden else [],
    }
