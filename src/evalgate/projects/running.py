"""From a job to a session of the engine: the operator's target and judges, with the project's cases and prompt."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from evalgate.core.errors import EvalGateError, Mistake, SuiteError
from evalgate.engine.opening import Options, suite_file
from evalgate.engine.session import Session
from evalgate.projects import jobs, prompts, runs
from evalgate.projects.offers import SIMULATOR
from evalgate.projects.project import Project
from evalgate.projects.transfer import CASE_FILE, cases_jsonl

SUITE = "web"

_FOR_SUITES = re.compile(r" Add (judge|embeddings): .*")


@contextmanager
def session_of(
    project: Project, job: Any, suite: Path | None, target: str, max_cost: float | None
) -> Iterator[Session]:
    """New, or resumed if the job has begun before. The environment must name the project's store."""
    order = jobs.order_of(job)
    request, cases = order.request, _cases_of(project, job)
    with TemporaryDirectory() as scratch, suite_file(suite or Path(scratch), None) as (file, workspace):
        (case_file := Path(scratch, CASE_FILE)).write_bytes(cases.encode())
        if suite is None:  # so no judge that the server's environment names is this project's
            values = workspace.environment.values
            workspace.environment.values = {name: values[name] for name in values if name.startswith("EVALGATE_")}
        written = {SIMULATOR: {}} if request.target == SIMULATOR else file.targets.get(target)
        versions = {target: request.prompt}
        if old := request.baseline_prompt:
            versions[f"{target}, prompt v{old}"] = old
        file.adopt(SUITE, order.policy, targets=dict.fromkeys(versions, written), cases=[str(case_file)])
        file.prompts = {
            name: prompts.text_of(project, prompts.one_version(project, number))
            for name, number in versions.items()
            if number
        }
        options = Options(
            samples=request.samples,
            filter=request.selection,
            baseline=list(versions)[-1] if old else request.baseline,
            max_cost=max_cost,
            run_id=job.id,
            resume=job.id if runs.has_run(project, job.id) else None,
        )
        try:
            session = Session(nullcontext((file, workspace)), options)
        except SuiteError as error:
            raise SuiteError(*_without_paths(error, cases), unlisted=error.unlisted) from None
        with session:
            yield session


def _cases_of(project: Project, job: Any) -> str:
    """Those that it started with, so that an edit since then does not keep it from resuming."""
    if job.cases is None:
        text = cases_jsonl(project).decode()
        with project.database.writing() as connection:
            together = Project(project.database.within(connection), project.actor)
            jobs.update(together.database, job.id, cases=together.store.add_prompt(text))
        return text
    if (saved := project.store.intact_text(job.cases)) is None:
        raise EvalGateError("The cases that the run started with were edited or removed.")
    return saved


def _without_paths(error: SuiteError, cases: str) -> Iterator[Mistake]:
    lines = cases.split("\n")
    for mistake in error.mistakes:
        if mistake.line and Path(mistake.file).name == CASE_FILE:
            yield Mistake(f"Case {msgspec.json.decode(lines[mistake.line - 1])['id']}", None, mistake.message)
        else:
            advice = " Ask the operator for one, or take that check out of the cases that have it."
            yield Mistake("The target or its judges", None, _FOR_SUITES.sub(advice, mistake.message))
