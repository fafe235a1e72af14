"""The whole import: a configuration in, the files of a suite out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.core.codec import as_text
from evalgate.core.errors import EvalGateError
from evalgate.core.text import plural
from evalgate.files.workspace import Workspace
from evalgate.files.yaml import as_yaml
from evalgate.suite.file import FILE_NAMES
from evalgate.suite.promptfoo import cases, code
from evalgate.suite.promptfoo.assertions import Means
from evalgate.suite.promptfoo.grading import Grading
from evalgate.suite.promptfoo.judges import Judges
from evalgate.suite.promptfoo.keys import KEY_REMOVED, Keys
from evalgate.suite.promptfoo.ledger import Ledger
from evalgate.suite.promptfoo.prompts import Prompt, read_prompts
from evalgate.suite.promptfoo.providers import Provider, read_providers
from evalgate.suite.promptfoo.settings import read_settings
from evalgate.suite.promptfoo.source import Source
from evalgate.suite.promptfoo.targets import Targets
from evalgate.suite.promptfoo.templates import escaped
from evalgate.suite.promptfoo.tests import read_tests
from evalgate.suite.writing import written_check

NOTES = "import-notes.md"


class Converted(NamedTuple):
    out: Path
    files: dict[str, str]
    cases: int
    targets: list[str]
    remarks: list[str]

    def write(self) -> None:
        """All of the files, or none if one is in the way."""
        names = dict.fromkeys([*FILE_NAMES, *self.files])  # a suite by another name would be hidden by ours
        if taken := [name for name in names if os.path.lexists(self.out / name)]:
            raise EvalGateError(f"{self.out} already has {', '.join(taken)}. Nothing was written: give another --out.")
        try:
            for name in reversed(self.files):  # the suite file last, so that half an import cannot be run
                (path := self.out / name).parent.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8", newline="") as file:
                    file.write(self.files[name])
        except OSError as error:
            raise EvalGateError(f"Cannot write {error.filename}: {error.strerror}. Give another --out.") from None

    def in_words(self) -> Iterator[str]:
        counts = f"{plural(self.cases, 'case')} and {plural(len(self.targets), 'target')}"
        yield f"Wrote {counts} to {self.out}: {', '.join(self.files)}."
        yield from self.remarks
        yield from ["", f"Next: evalgate {'run' if len(self.targets) == 1 else 'compare'} {self.out}"]


def convert(path: Path, out: Path) -> Converted:
    """It writes nothing, makes no call, and runs none of the user's code."""
    source, ledger = Source(path), Ledger()
    keys = Keys(ledger)
    means = Means(source, ledger, code.Code(source.root, out), Judges(source, keys, ledger))
    settings = read_settings(source, ledger)
    prompts, providers, tests = read_prompts(source), read_providers(source), read_tests(source, ledger)
    keys.learn([source.config, *(provider.config for provider in providers)])
    keys.learn([part for test in tests for part in (test.vars, test.options, *(each for _, each in test.assertions))])

    main, around = cases.main_variable(tests), cases.affixes(tests)
    maker = Targets(means, keys, main, around)
    targets = maker.of(providers, prompts)
    if len(targets) > 1:
        advice = "`run` gates only the first, or the one that --target names, and `compare` runs them all."
        ledger.note(source.place("providers"), f"each provider with each prompt is a target. {advice}")

    with Workspace(source.root) as workspace:
        grading = Grading(means, keys, workspace, _obstacle(providers, prompts))
        for test in tests:
            cases.fit_to_prompts(test, prompts, around, ledger)
        checks = [grading.checks(test) for test in tests]
    shared = cases.take_shared(checks)
    written = (cases.case_of(test, main, own, keys, ledger) for test, own in zip(tests, checks, strict=True))
    case_file, case_text = cases.case_file(written, len(tests))

    suite: dict[str, Any] = {"description": escaped(as_text(source.config.get("description") or ""))}
    suite |= {"targets": targets, **means.judges.settings, "cases": [case_file]}
    suite["checks"] = list(map(written_check, shared))
    if grading.has_warnings:  # or else a warning could fail its case by its score
        suite["policy"] = {"thresholds": {"medium": 0}, "ship_score": 0}
    others = maker.files | ({code.NAME: means.code.text(main)} if means.code.is_used else {})
    if as_text(keys.masked([suite, others])) != as_text([suite, others]):
        ledger.hold_suite(source.place(), KEY_REMOVED)
    suite["checks"] += [{"unresolved": _literal(check.options["reason"])} for check in ledger.of_suite]

    suite = {key: value for key, value in (suite | settings).items() if value}
    remarks = keys.masked(list(ledger.lines()))
    files = {FILE_NAMES[0]: as_yaml(keys.masked(suite)), case_file: case_text, **keys.masked(others)}
    if remarks:
        files[NOTES] = "\n".join([f"# Imported from {path.name}", *remarks, ""])
    return Converted(out, files, len(tests), list(targets), remarks)


def _obstacle(providers: list[Provider], prompts: list[Prompt]) -> str | None:
    if any(provider.transform for provider in providers):
        return "it reads a provider's transform. Aim a check with path or pattern."
    configs = [provider.config for provider in providers] + [prompt.config for prompt in prompts]
    if any(config.keys() & {"tools", "functions"} for config in configs):
        return "with tools, promptfoo reads the calls as the answer. Write a tools check, or one of the text."
    return None


def _literal(text: str) -> str:
    """A suite's check is a template, and reads the environment."""
    return re.sub(r"\{(?=[{%])|\$(?=\{)", r"\g<0> ", text)
