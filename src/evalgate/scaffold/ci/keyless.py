"""The job that is given no secret, so that a fork gets an answer too. It can block, and cannot ship."""

from contextlib import nullcontext

from evalgate.checks import CHECKS
from evalgate.core.case import Selection
from evalgate.core.errors import EvalGateError
from evalgate.core.text import plural
from evalgate.engine.opening import Options, suite_file
from evalgate.engine.session import Session
from evalgate.reports.folder import prepare_folder
from evalgate.reports.report import Report
from evalgate.scaffold.ci.cases import placed_cases
from evalgate.scaffold.ci.outcome import Outcome
from evalgate.scaffold.ci.suite import finished
from evalgate.scaffold.ci.work import Done, Work, done_with


def run_keyless(work: Work) -> Done:
    prepare_folder(work.out)
    try:
        report = _run(work)
    except EvalGateError as error:  # a missing key cannot be told from a mistake here, and the suite's job reports both
        return Done(Outcome("no_objection", (f"Left to the suite's job: {error}",)))
    if blocking := report.highlights.standings["blocks"]:
        return done_with(report, work.checkout, "block", [f"A blocking check failed in {plural(blocking, 'case')}."])
    return Done(Outcome("no_objection", (f"No blocking check failed: {report.summary.counts}.",)))


def _run(work: Work) -> Report:
    if absent := work.absent_secrets():  # a fallback's answers could block a sound change
        raise EvalGateError(f"the suite needs {', '.join(absent)}.")
    path = work.checkout.path
    judged = {case.id: any(CHECKS[spec.kind].is_judged for spec in case.checks) for case, _ in placed_cases(path)}
    if judged and all(judged.values()):
        raise EvalGateError("every case needs a judge.")
    ids = tuple(name for name, is_judged in judged.items() if not is_judged) if any(judged.values()) else ()
    options = Options(filter=Selection(ids=ids), max_cost=work.max_cost)
    with suite_file(path, options) as (file, workspace):
        file.repurpose("keyless", file.settings.policy, production=file.part("production"))
        return finished(Session(nullcontext((file, workspace)), options), work)
