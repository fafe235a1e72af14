"""Opening a suite, or its store, from a path and a caller's choices."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from evalgate.core.case import Selection
from evalgate.core.errors import EvalGateError, Mistake, SuiteError
from evalgate.files.environment import Environment
from evalgate.files.workspace import Workspace
from evalgate.store.store import Store, store_at
from evalgate.suite.file import SuiteFile, find_suite, suite_name
from evalgate.suite.format import Concurrency, Packs, Samples
from evalgate.suite.load import Suite


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """What a caller may choose over the suite file."""

    target: str | None = None
    samples: Samples | None = None
    concurrency: Concurrency | None = None
    resume: str | None = None  # a run's id, or "latest"
    filter: Selection = Selection()
    packs: Packs = Packs()
    baseline: str | None = None
    uncompared: str | None = None  # for a new run: why it lacks the baseline that it was to have
    fail_fast: bool = False
    max_cost: Annotated[float, Meta(ge=0)] | None = None  # US dollars
    run_id: str | None = None  # for a new run, if the caller needs to know it beforehand


@contextmanager
def suite_file(path: Path, options: Options | None) -> Iterator[tuple[SuiteFile, Workspace]]:
    """The suite at `path`, with its workspace. With no options, a folder need not hold one."""
    path = find_suite(path, optional=options is None or bool(options.packs.scenarios))
    with Workspace(path.parent) as workspace, masking(workspace):
        yield SuiteFile(path, workspace.environment, *((options.target, options.packs) if options else ())), workspace


@contextmanager
def masking(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except SuiteError as error:  # a message may quote a setting, or an exception
        mistakes = (Mistake(m.file, m.line, workspace.environment.masker.mask(m.message)) for m in error.mistakes)
        raise SuiteError(*mistakes, unlisted=error.unlisted) from None


def load_suite(file: SuiteFile, workspace: Workspace, options: Options) -> Suite:
    return Suite(file, workspace, file.chosen_target, options.filter, options.samples or file.settings.samples)


@contextmanager
def open_store(path: Path) -> Iterator[tuple[Store, str | None]]:
    """The store of the suite at `path`, and the suite's name if its file can be read."""
    file = None
    with suppress(EvalGateError):
        file = find_suite(path)
    if file is None and not path.is_dir():
        raise EvalGateError(f"There is no suite or folder {path}.")
    root = file.parent if file else path.resolve()
    environment, name = Environment(root), None
    with suppress(SuiteError):
        name = suite_name(file, environment) if file else None
    with store_at(root, environment.values, create=False) as store:
        yield store, name
