"""The panel, over a part of a git diff."""

import re
from typing import Any

from msgspec import Struct

from evalgate.checks.base import Subject
from evalgate.checks.judged.material import Material
from evalgate.checks.judged.panel import Panel, Share
from evalgate.core.diff import lines_of
from evalgate.core.errors import Invalid
from evalgate.core.judging import Severity
from evalgate.core.secrets import MASK
from evalgate.core.text import quoted
from evalgate.llm.questions import Question, fenced, quotable, require_quoted

_MARGIN = re.compile(r"(?m)^ *(?:\d+ +)?[-+]*")
_ABOUT = (
    "The work under review is a change to a repository. In the diff, === starts a file, a number is a line's place in "
    f"the new file, + marks an added line and - a removed one. {MASK} stands where a credential was written. Judge "
    "what the change does, and give each finding's file and line. If none of it touches your concern, pass it.\n\n"
)


class PlacedFinding(Struct, gc=False):
    problem: str
    quotation: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.problem}"


class ChangeReview(Struct, gc=False):
    reason: str
    findings: list[PlacedFinding]
    severity: Severity
    score: Share
    passed: bool


class DiffPanel(Panel, frozen=True):
    """The panel, for `evalgate review`. The answer is a part of a diff, and the input lists the changed files."""

    def question(self, subject: Subject) -> Question[Any]:
        part = Material(subject).answer
        files = {name: [(number, quotable(text)) for number, text in lines] for name, lines in lines_of(part).items()}

        def vet(review: ChangeReview) -> None:
            for finding in review.findings:
                name = finding.file if finding.file in files else finding.file.removeprefix("b/").removeprefix("a/")
                if name and name not in files:
                    raise Invalid(f'"{finding.file}" is not in this diff, which has {quoted(files)}.')
                finding.file, lines = name, files.get(name, [])
                bare = _MARGIN.sub("", finding.quotation)
                require_quoted(bare, quotable(_MARGIN.sub("", part)), "the diff")
                # Models count lines badly, so the quotation places the finding where it can.
                start = quotable(bare.strip().partition("\n")[0])
                places = [number for number, text in lines if start and start in text] or [n for n, _ in lines]
                finding.line = min(filter(None, places), key=lambda n: abs(n - finding.line), default=int(bool(name)))

        return Question(
            _ABOUT + fenced({"changed-files": subject.case.input, "diff": part}), "", ChangeReview, vet, shared=True
        )
