"""From promptfoo's tests to cases."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from evalgate.core.case import Case, Spec
from evalgate.core.codec import as_text
from evalgate.files.yaml import as_yaml
from evalgate.suite.promptfoo.keys import KEY_REMOVED, Keys
from evalgate.suite.promptfoo.ledger import Ledger, Unconvertible
from evalgate.suite.promptfoo.prompts import Prompt, chat_in
from evalgate.suite.promptfoo.templates import ENVIRONMENT, fill, render
from evalgate.suite.promptfoo.tests import Test
from evalgate.suite.writing import written_case, written_check

MAX_IN_YAML = 5000  # cases. YAML is easier to edit, but many times slower to write and to read

_QUESTIONS = ("input", "query", "question", "prompt", "message", "text", "body")
_AFFIXES = ("prefix", "suffix")


def main_variable(tests: list[Test]) -> str | None:
    """The one that becomes the input: a text in every test, which is the only one or is named like a question."""
    texts = reduce(set.intersection, ({name for name, v in test.vars.items() if isinstance(v, str)} for test in tests))
    return next((name for name in _QUESTIONS if name in texts), texts.pop() if len(texts) == 1 else None)


def affixes(tests: list[Test]) -> tuple[str, str]:
    """The templates to put around each prompt, for the tests that have a prefix or a suffix."""
    before, after = (f"{{{{ prompt_{key} }}}}" * any(test.options.get(key) for test in tests) for key in _AFFIXES)
    return before, after


def fit_to_prompts(test: Test, prompts: list[Prompt], around: tuple[str, str], ledger: Ledger) -> None:
    """Gives the test every variable that the prompts read, and notes where they would not say the same."""
    try:
        for key, template in zip(_AFFIXES, around, strict=True):
            if template:
                test.vars[f"prompt_{key}"] = ""  # it stays so if the next line raises
                test.vars[f"prompt_{key}"] = render(str(test.options.get(key) or ""), test.vars)
        had = set(test.vars)
        for prompt in prompts:
            texts = [fill(ENVIRONMENT.sub("", template), test.vars) for _, template in prompt.messages]
            if prompt.is_chat and any(test.options.get(key) for key in _AFFIXES):
                raise Unconvertible("it is a conversation, and the test has a prefix or a suffix. Move that into it.")
            if texts and not prompt.is_chat and chat_in(texts[0]):
                raise Unconvertible("filled in, it is a conversation. Write that as the case's messages.")
        for name in sorted(test.vars.keys() - had):
            ledger.note(test.place, f"the test has no {name}, so it is empty, as it was in promptfoo.")
    except Unconvertible as why:
        test.problems.append(f"a prompt: {why}")


def case_of(test: Test, main: str | None, checks: list[Spec], keys: Keys, ledger: Ledger) -> dict[str, Any]:
    """As it is written, with no key."""
    variables = {name: value for name, value in test.vars.items() if name != main}
    case = {"id": test.id} | ({"input": test.vars[main]} if main else {})
    case |= written_case(Case(test.id, vars=variables, tags=tuple(test.tags), description=test.description))
    case |= {"checks": list(map(written_check, checks))} if checks else {}
    masked: dict[str, Any] = keys.masked(case)
    if as_text(masked) != as_text(case):
        masked.setdefault("checks", []).append(written_check(ledger.check(test.place, KEY_REMOVED)))
    return masked


def case_file(cases: Iterable[dict[str, Any]], count: int) -> tuple[str, str]:
    """Its name and its text."""
    if count <= MAX_IN_YAML:
        return "cases.yaml", as_yaml(list(cases))
    return "cases.jsonl", "".join(f"{as_text(case)}\n" for case in cases)


def take_shared(checks: list[list[Spec]]) -> list[Spec]:
    """Removes the first checks while every case has the same, as `defaultTest` gives, to be the suite's."""
    shared = []
    while len(checks) > 1 and all(own and own[0] == checks[0][0] for own in checks):
        if any(mark in repr(checks[0][0].options) for mark in ("{{", "{%", "${")):  # a suite's check is a template
            break
        shared.append(checks[0][0])
        for own in checks:
            del own[0]
    return shared
