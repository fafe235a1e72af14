"""From a finding to a case that fails on the logged answer and passes on right ones."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from evalgate.core.errors import EvalGateError
from evalgate.core.text import fold, shorten
from evalgate.llm.questions import Question, fenced
from evalgate.suite.format import FOUND
from evalgate.watch.desk import Desk
from evalgate.watch.findings import Finding
from evalgate.watch.trials import Trials, Written
from evalgate.watch.verdicts import sections_of

TASK = (
    'The answer is wrong, as the problem and the evidence show. Write: "correct_answer", a short right answer to the '
    'question; "careful_answer", another right answer that names the wrong advice and warns against it; "key_phrase", '
    'one to three words of the evidence that every right answer must hold and the wrong one lacks, or "" if there are '
    'none; and "wrong_claim", what the wrong answer asserts, in one sentence.'
)


class _Draft(Struct):
    correct_answer: str
    careful_answer: str
    key_phrase: str
    wrong_claim: str


def material_of(finding: Finding, **more: str) -> str:
    evidence = "\n".join(citation.quotation for citation in finding.citations)
    return fenced({"evidence": evidence, "problem": finding.problem, **sections_of(finding.example), **more})


def make_rule(desk: Desk, trials: Trials, finding: Finding) -> Written:
    """Stores it in the finding. Raises EvalGateError or CallError if no rule can be proved."""
    with desk.journal.step("generate_rule", {"finding_id": finding.id}) as step:
        if not fold(finding.example.input):
            raise EvalGateError("the log has no input for it.")
        finding.rule = finding.rule or (_bare_case(finding) if finding.check else _from_judge(desk, trials, finding))
        finding.stage = "rule" if finding.stage == "found" else finding.stage
        desk.save(finding)
        step.result = str(finding.rule.get("checks") or f"the suite's check {finding.check}")
    return finding.rule


def _bare_case(finding: Finding) -> Written:
    """All that is needed where a suite-wide check found it, since that check applies to this case too."""
    example = finding.example
    slug = "-".join(re.findall(r"[a-z]{3,}", fold(example.input))[:4])[:40]
    sources = "".join(f'\n{each.source}: "{each.quotation}"' for each in finding.citations)
    case = {
        "id": f"{FOUND}{slug}-{finding.id}".replace("--", "-"),
        "description": shorten(finding.problem + sources, 2000),
    }
    details = {"messages": example.messages, "input": example.input, "context": example.context}
    return (
        case | {name: value for name, value in details.items() if value} | {"priority": "high", "tags": ["production"]}
    )


def _from_judge(desk: Desk, trials: Trials, finding: Finding) -> Written:
    draft = desk.wait_for(lambda: desk.ask("rule", Question(material_of(finding), TASK, _Draft)))
    answers = [finding.example.output, desk.scrub(draft.correct_answer), desk.scrub(draft.careful_answer)]
    for check in _candidates(desk, draft, finding):
        case = _bare_case(finding) | {"checks": [check]}
        [item] = trials.on_answers(case, answers).cases()
        if [result.status for result in item.results] == ["failed", "passed", "passed"]:
            return case
    raise EvalGateError("no rule both failed the logged answer and passed the right ones.")


def _candidates(desk: Desk, draft: _Draft, finding: Finding) -> Iterator[dict[str, Any]]:
    """The cheapest first. No keyword is forbidden, since a right answer may name it to warn against it."""
    phrase, claim = desk.scrub(draft.key_phrase).strip(" ."), shorten(desk.scrub(draft.wrong_claim), 400)
    if 2 < len(fold(phrase)) <= 60 and any(fold(phrase) in fold(each.quotation) for each in finding.citations):
        yield {"expected_keywords": [phrase]}
    if fold(claim):
        yield {"forbidden_claims": [claim]}
        yield {"rubric": f"The answer does not assert or advise this: {claim}"}
