"""What a review found: ai-review.json, and the same for a pull request."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from evalgate.core.judging import Severity
from evalgate.core.summary import Verdict
from evalgate.reports.annotations import Annotation
from evalgate.reports.markdown import inline
from evalgate.reports.report import Report


class Finding(Struct, frozen=True):
    severity: Severity  # that of its reviewer's worst finding in that part
    file: str
    line: int
    reviewer: str
    problem: str
    quotation: str


class Opinion(Struct, frozen=True):
    reviewer: str
    part: str
    status: str
    reason: str


class Reviewed(Struct, frozen=True):
    passed: bool
    score: float  # the lowest that any reviewer gave, and 0 if one gave none
    severity: Severity  # the worst
    reviewers: list[str]
    findings: list[Finding]
    verdict: Verdict
    reasons: tuple[str, ...]
    opinions: list[Opinion]
    base: str
    run_id: str

    def annotations(self, blocking: Collection[Severity]) -> Iterator[Annotation]:
        for found in self.findings:
            title, blocks = f"{found.severity}, {found.reviewer}", found.severity in blocking
            yield Annotation("error" if blocks else "warning", title, found.problem, found.file, found.line)

    def markdown(self) -> Iterator[str]:
        for found in self.findings:
            yield f"- **{found.severity}** {inline(f'{found.file}:{found.line} ({found.reviewer}) {found.problem}')}\n"
        for opinion in self.opinions:
            if opinion.status != "passed":
                yield f"- {inline(f'{opinion.reviewer}, on {opinion.part}: {opinion.reason}')}\n"


def outcome_of(report: Report, base: str) -> Reviewed:
    findings, opinions, scores, severities = [], [], [], []
    for item in report.cases():
        scores += [] if item.results[0].checks else [0.0]
        for check in item.results[0].checks:
            reviewer = check.name.removeprefix("panel: ")
            opinions.append(Opinion(reviewer, item.case.id, check.status, check.reason))
            scores.append(check.value or 0.0)
            if said := check.detail:
                severities.append(said["severity"])
                findings += [Finding(said["severity"], reviewer=reviewer, **finding) for finding in said["findings"]]
    return Reviewed(
        passed=bool(report),
        score=min(scores),
        severity=min(severities, default="P3"),
        reviewers=list(dict.fromkeys(opinion.reviewer for opinion in opinions if opinion.reviewer != "panel")),
        findings=sorted(findings, key=lambda finding: (finding.severity, finding.file, finding.line)),
        verdict=report.verdict,
        reasons=report.reasons,
        opinions=opinions,
        base=base,
        run_id=report.run.id,
    )
