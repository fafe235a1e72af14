"""Running one job, so that it leaves an outcome however it ends."""

from collections.abc import Callable

from msgspec.structs import replace

from evalgate.core.errors import EvalGateError, SuiteError
from evalgate.core.text import shorten
from evalgate.files.environment import naming_secrets
from evalgate.reports.annotations import Annotation
from evalgate.reports.markdown import fenced, inline
from evalgate.scaffold.ci.keyless import run_keyless
from evalgate.scaffold.ci.outcome import JOBS, NAMES, Job, Outcome, forget, save
from evalgate.scaffold.ci.review import run_review
from evalgate.scaffold.ci.suite import run_suite
from evalgate.scaffold.ci.work import DETAILS, Done, Work

_RUN: dict[Job, Callable[[Work], Done]] = {"suite": run_suite, "review": run_review, "keyless": run_keyless}


def run_job(job: Job, work: Work) -> Done:
    """The job's files go in a folder of its name, under `work.out`."""
    checkout, masker = work.checkout, work.checkout.masker
    checkout.environment.keep_secret(*work.required)
    forget(work.out, job)
    try:
        with naming_secrets(work.required):  # a run must mask them before they are stored, cut short or escaped
            checkout.require_the_change()
            done = _RUN[job](work._replace(out=work.out / job))
    except EvalGateError as error:
        told = shorten(masker.mask(str(error)), DETAILS // 8)
        mistakes = error.mistakes if isinstance(error, SuiteError) else ()
        marked = [Annotation("error", "EvalGate", m.message, checkout.within(m.file), m.line) for m in mistakes]
        done = Done(Outcome("could_not_run", (told,), fenced(told)), marked or [Annotation("error", "EvalGate", told)])
    reasons, details = tuple(map(masker.mask, done.outcome.reasons)), masker.mask(done.outcome.details)
    outcome = replace(done.outcome, reasons=reasons, details=details, commit=checkout.commit)
    save(work.out, job, outcome)
    listed = "".join(f"- {inline(shorten(reason, 2000))}\n" for reason in reasons)
    checkout.runner.add_summary(f"## {JOBS[job]}: {NAMES[outcome.standing]}\n\n{listed}\n{details}\n")
    annotations = [each._replace(message=masker.mask(each.message)) for each in done.annotations]
    return Done(outcome, annotations, done.report)
