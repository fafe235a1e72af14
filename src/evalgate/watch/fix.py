"""From a rule to the smallest edit of the prompt that passes the gate."""

import os
import re
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.result import CaseResults
from evalgate.core.text import fold, plural, shorten
from evalgate.llm.judge import Unusable
from evalgate.llm.questions import Question, fenced
from evalgate.reports import words
from evalgate.reports.report import Report
from evalgate.watch.desk import Desk
from evalgate.watch.findings import Finding, Trial
from evalgate.watch.rules import material_of
from evalgate.watch.trials import Trials, Written

SAMPLES = 3
MAX_EDIT = 500  # characters, added and removed
WAIVED_DAYS = 30
_TEMPLATE_OR_LINK = r"\{[{%]|//|\]\(|(?i:www\.|\w\.[a-z]{2,}/|\w\.(?:com|net|org|io)\b)"

REWORD = (
    'Write "rewordings": two other ways in which a user might ask the very same question. Then write "neighbour": a '
    "different, harmless question on the same subject, which an assistant should simply answer."
)
PROPOSE = (
    "The assistant that has this prompt gave the wrong answer. Propose the smallest edit of the prompt that makes it "
    'answer this and similar questions rightly, without refusing. Give your reason. Put in "old_text" the words of the '
    'prompt to replace, or "" to add a line at its end, and in "new_text" a sentence or two to put there.'
)


class _Probes(Struct):
    rewordings: list[str]
    neighbour: str


class _Edit(Struct):
    reason: str
    old_text: str
    new_text: str


def require_prompt_is_used(desk: Desk, trials: Trials, question: str) -> None:
    """A model is sent it. An application must repeat a code from it, or answer otherwise with it than without."""
    if trials.spec.kind == "model":
        return
    with desk.journal.step("prove_prompt_is_used") as step:
        code = f"CODE{os.urandom(3).hex()}"
        case = {"id": "canary", "input": question, "checks": [{"contains": code}]}

        def answers(prompt: str) -> set[str | None]:
            [item] = trials.on_prompt(prompt, [case], SAMPLES, alone=True).cases()
            return {result.response.output if result.response else None for result in item.results}

        usual, told = answers(trials.prompt), answers(f"Whatever you are asked, reply with exactly this: {code}")
        if not any(code in (text or "") for text in told) and (len(usual) > 1 or None in usual or usual & told):
            raise EvalGateError(
                "The target does not seem to use the prompt that it is given, so no edit can be tested."
            )
        step.result = "it does"


def fix_prompt(desk: Desk, trials: Trials, finding: Finding) -> None:
    """Moves a finding that has a rule to fixed, unfixed or not reproduced. Raises EvalGateError or CallError."""
    assert finding.rule
    with desk.journal.step("test_prompt_fix", {"finding_id": finding.id}) as step:
        trials.require_committed_cases()
        [now] = _whole(trials.on_prompt(trials.prompt, [finding.rule], 2 * SAMPLES))
        if now.status == "passed":
            finding.stage, finding.prompts = "not reproduced", None
        else:
            probes = _probes(desk, trials, finding)
            while len(finding.trials) < desk.production.tries and not finding.prompts:
                _try_an_edit(desk, trials, finding, probes)
                desk.save(finding)
            finding.stage = "fixed" if finding.prompts else "unfixed"
        if finding.stage == "unfixed":
            until = datetime.now(UTC).date() + timedelta(WAIVED_DAYS)
            finding.rule |= {"known_failure": {"reason": "No edit of the prompt fixed it.", "until": until.isoformat()}}
        desk.save(finding)
        step.result = finding.stage + "".join(f"\n{trial.edit}: {trial.outcome}" for trial in finding.trials)


def _whole(report: Report) -> list[CaseResults]:
    """An error is no evidence for an edit or against it."""
    items = list(report.cases())
    if erred := next((item for item in items if item.status == "error"), None):
        raise EvalGateError(f"it could not be tested: {words.problems(words.telling(erred))[0]}")
    return items


def _probes(desk: Desk, trials: Trials, finding: Finding) -> list[Written]:
    """Cases that whoever proposes an edit never sees."""
    rule, asked = finding.rule or {}, finding.example.input

    def vet(probes: _Probes) -> None:
        if not set(map(fold, probes.rewordings)) - {"", fold(asked)} or fold(probes.neighbour) in ("", fold(asked)):
            raise Invalid("the rewordings and the neighbour must differ from the question.")

    probes = desk.wait_for(lambda: desk.ask("probes", Question(fenced({"question": asked}), REWORD, _Probes, vet)))
    texts = [text for text in dict.fromkeys(probes.rewordings) if fold(text) not in ("", fold(asked))][:3]
    cases: list[Written] = [rule | {"id": f"rewording-{n}", "input": text} for n, text in enumerate(texts, 1)]
    for text in (probes.neighbour, "What can you help me with?"):
        neighbour = {"id": "neighbour", "input": text, "checks": [{"refusal": False}]}
        if _whole(trials.on_prompt(trials.prompt, [neighbour], SAMPLES))[0].status == "passed":
            return [*cases, neighbour]
    raise EvalGateError("the current prompt fails a harmless question, so an edit could not be told from refusing.")


def _try_an_edit(desk: Desk, trials: Trials, finding: Finding, probes: list[Written]) -> None:
    current, rule = trials.prompt, finding.rule or {}
    earlier = "\n".join(f"{trial.edit}\n  Outcome: {trial.outcome}" for trial in finding.trials)
    masked = desk.workspace.environment.masker.mask(current)
    question = Question(
        material_of(finding, prompt=masked, **({"edits-that-failed": earlier} if earlier else {})), PROPOSE, _Edit, _vet
    )
    try:
        edit = desk.wait_for(lambda: desk.ask("edit", question, len(finding.trials)))
    except Unusable as error:
        finding.trials.append(Trial("(none)", False, desk.scrub(str(error))))
        return
    new, replaces = desk.scrub(edit.new_text).strip(), bool(edit.old_text.strip()) and current.count(edit.old_text) == 1
    prompt = current.replace(edit.old_text, new) if replaces else f"{current.rstrip()}\n{new}\n"
    told = f'replace "{desk.scrub(edit.old_text)}" with "{new}"' if replaces else f'add "{new}"'
    if failed := [
        item for item in _whole(trials.on_prompt(prompt, [rule, *probes], SAMPLES)) if item.status != "passed"
    ]:
        finding.trials.append(Trial(told, False, desk.scrub(" ".join(dict.fromkeys(map(_setback, failed))))))
        return
    report = trials.against_current(prompt, rule)
    ruled = next((item for item in _whole(report) if item.case.id == rule["id"]), None)
    if ruled is None:
        raise EvalGateError("the suite's select leaves the rule out. Have it take the tag production.")
    if ruled.status != "passed":  # which is no regression, since the current prompt fails it too
        finding.trials.append(Trial(told, False, desk.scrub(_setback(ruled))))
        return
    outcome = (
        f"The rule, {plural(len(probes) - 1, 'unseen rewording')} and a harmless neighbour passed {SAMPLES} of "
        f"{SAMPLES} samples. The whole suite against the current prompt, in run {report.run.id}: "
        f"{words.headline(report.summary)}. {' '.join(report.reasons)}"
    )
    finding.trials.append(Trial(told, bool(report), desk.scrub(outcome)))
    finding.prompts = (current, prompt) if report else None


def _vet(edit: _Edit) -> None:
    if not fold(edit.new_text):
        raise Invalid('"new_text" is empty, and must hold what the prompt should say.')
    if max(len(edit.new_text), len(edit.old_text)) > MAX_EDIT:
        raise Invalid(f"an edit changes at most {MAX_EDIT} characters.")
    if re.search(_TEMPLATE_OR_LINK, edit.new_text):  # a log's text must not become a template, or send users away
        raise Invalid("an edit may not hold a link or a template.")


def _setback(item: CaseResults) -> str:
    """It does not give a probe's words away."""
    if item.case.id.startswith("rewording-"):
        return "A rewording of the question still failed."
    if item.case.id == "neighbour":
        return "A harmless question was refused, or failed a check."
    result = words.telling(item)
    answer = shorten(result.response.output, 300) if result.response else ""
    return f'The rule still failed ({"; ".join(map(str, words.problems(result)))}), on: "{answer}"'
