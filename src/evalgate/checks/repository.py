"""Checks on a repository's files and builds."""

import re
import shlex
from collections.abc import Iterator
from typing import Annotated, ClassVar

from msgspec import Meta

from evalgate.calls.errors import CallError
from evalgate.calls.process import find_command, run_logged, split_command
from evalgate.checks.base import CannotCheck, Grade, Subject
from evalgate.checks.conduct import Conduct, from_findings, if_sighted
from evalgate.core import selectors
from evalgate.core.errors import Invalid
from evalgate.core.text import fold, plural, quoted
from evalgate.files.checkout import Checkout
from evalgate.files.workspace import Workspace


def _checkout(subject: Subject) -> Checkout:
    if subject.workspace.checkout is None:
        raise CannotCheck("this check needs a repository target")
    return subject.workspace.checkout


class RequiredFiles(Conduct, frozen=True):
    """The repository tracks a file for each of these paths or globs."""

    value: Annotated[list[str], Meta(min_length=1)]

    def evaluate(self, subject: Subject) -> Grade:
        absent = [pattern for pattern in self.value if not _checkout(subject).matching(pattern)]
        return Grade(not absent, f"lacks {quoted(absent)}" if absent else f"has {quoted(self.value)}")


class TrackedFiles(RequiredFiles, frozen=True):
    """The repository tracks these paths or globs, and no other file."""

    def evaluate(self, subject: Subject) -> Grade:
        checkout, required = _checkout(subject), super().evaluate(subject)
        listed = {name for pattern in self.value for name in checkout.matching(pattern)}
        findings = [] if required.passed else [required.reason]
        if extra := [name for name in checkout.files if name not in listed]:
            findings.append(f"also tracks {quoted(extra)}")
        return from_findings(findings, f"tracks just the {plural(len(listed), 'file')} listed")


class FileText(Conduct, frozen=True):
    """Each of these files holds some terms and patterns, and lacks others."""

    files: Annotated[list[str], Meta(min_length=1)]
    contains: list[str] = []
    not_contains: list[str] = []
    matches: list[str] = []
    not_matches: list[str] = []
    case_sensitive: bool = False

    patterns: ClassVar[tuple[str, ...]] = ("matches", "not_matches")
    rules: ClassVar[tuple[str, ...]] = ("contains", "not_contains", "matches", "not_matches")

    def validate(self, workspace: Workspace) -> None:
        if not (rules := [*self.contains, *self.not_contains, *self.matches, *self.not_matches]):
            raise Invalid("give it a rule: contains, not_contains, matches or not_matches.")
        if not all(map(fold, rules)):
            raise Invalid("a term is empty, and would match every file.")
        for source in (*self.matches, *self.not_matches):
            selectors.pattern(source)

    def evaluate(self, subject: Subject) -> Grade:
        checkout = _checkout(subject)
        matched = {
            pattern: [name for name in checkout.matching(pattern) if name == pattern or not checkout.is_binary(name)]
            for pattern in self.files
        }
        findings = [f'no file matches "{pattern}"' for pattern, names in matched.items() if not names]
        names, doubt = dict.fromkeys(name for names in matched.values() for name in names), None
        for name in names:
            try:
                findings += self._findings(name, checkout.text(name))
            except Invalid as error:
                doubt = str(error)
        return if_sighted(from_findings(findings, f"{plural(len(names), 'file')} as required"), doubt)

    def _findings(self, name: str, text: str) -> Iterator[str]:
        exact = self.case_sensitive
        folded = fold(text, exact) if self.contains or self.not_contains else ""
        yield from (f'{name} lacks "{term}"' for term in self.contains if fold(term, exact) not in folded)
        yield from (f'{name} holds "{term}"' for term in self.not_contains if fold(term, exact) in folded)
        for source in dict.fromkeys((*self.matches, *self.not_matches)):
            match = selectors.pattern(f"(?m){source}", exact).search(text, timeout=selectors.patience.get())
            if match is None and source in self.matches:
                yield f"{name} does not match /{source}/"
            elif match and source in self.not_matches:
                line = text.count("\n", 0, match.start()) + 1
                yield f"{name}:{line} matches /{source}/"


class _Command(Conduct, frozen=True):
    run: str | list[str]  # apart from Build's options, so that it stays the one that a bare value sets


class Build(_Command, frozen=True, kw_only=True):
    """A command, run in the repository with no shell, exits with 0 in time. Its log is kept."""

    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 600
    folder: str = "."

    times_itself: ClassVar[bool] = True

    def validate(self, workspace: Workspace) -> None:
        name, arguments = split_command(self.run)
        if isinstance(self.run, str):
            unquoted = re.sub(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", "", self.run.strip())
            arguments = re.findall(r"&&|\|\||[|;>\n]", unquoted)
        if word := next((w for w in arguments if w in ("&&", "||", "|", ">") or isinstance(self.run, str)), None):
            advice = 'Give each command a build of its own, or use [sh, -ec, "…"].'
            raise Invalid(f"no shell reads the command, so {name} would be given {word!r}. {advice}")

    async def evaluate(self, subject: Subject) -> Grade:
        checkout = _checkout(subject)
        shown = self.run if isinstance(self.run, str) else shlex.join(self.run)
        async with checkout.building:
            try:
                folder = checkout.inside(self.folder)
                if not folder.is_dir():
                    return Grade(False, f"there is no folder {self.folder}")
                command = find_command(self.run, folder, checkout.env)
                code, printed = await run_logged(command, folder, checkout.env, self.timeout)
            except (Invalid, CallError) as error:
                raise CannotCheck(str(error)) from None
        ending = f"was stopped after {self.timeout:g} s" if code is None else f"exited with code {code}"
        last = printed.rstrip().rpartition("\n")[2].strip() if code else ""
        log = f"$ {shown}\n(in {self.folder})\n{printed.rstrip()}\n[{ending}]\n"
        return Grade(code == 0, f"{shown} {ending}{': ' if last else ''}{last}", log=log)
