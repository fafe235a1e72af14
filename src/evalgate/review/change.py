"""Reviewing a change by the rules of its base, so that it cannot edit its own reviewers."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from evalgate.core.codec import encode
from evalgate.core.diff import lines_of, split_diff
from evalgate.core.errors import EvalGateError, Invalid, SuiteError
from evalgate.core.policy import Policy
from evalgate.core.text import shorten
from evalgate.engine.finish import OnProgress, RunStopped, finish
from evalgate.engine.opening import Options, suite_file
from evalgate.engine.session import Session
from evalgate.reports.json import indented
from evalgate.reports.report import Report
from evalgate.review.outcome import Reviewed, outcome_of
from evalgate.store.database import FOLDER
from evalgate.suite.aievalgate.policy import joined
from evalgate.suite.aievalgate.reader import read_policy
from evalgate.suite.file import FILE_NAMES, SuiteFile
from evalgate.vcs import git

FILE = "ai-review.json"
PART = 60_000  # characters
MAX_PARTS = 200
USUAL_POLICY = "evals/thresholds/default-gates.json"


def review(
    path: str | Path = ".",
    *,
    base: str | None = None,
    reviewers: Sequence[str] = (),
    out: str | Path = ".",
    concurrency: int | None = None,
    max_cost: float | None = None,
    on_progress: OnProgress = None,
) -> tuple[Reviewed, Report]:
    """`path` is the suite, or its folder, whose copy in `base` gives the judges, reviewers and policy."""
    path, written = Path(os.path.abspath(path)), Path(out).resolve() / FILE  # noqa: PTH100 - a change can add a link
    folder = path if path.is_dir() else path.parent
    _write(written, None)
    with TemporaryDirectory(prefix="evalgate-base-") as scratch:
        try:
            top = git.top_above(folder) or git.top_of(folder)
            commit = git.commit_of(base := base or git.main_branch(top), top)
            parts = split_diff(git.diff_since(commit, top), PART)
            git.export(commit, top, copy := Path(scratch, top.name))
            suite = _suite_in(copy, path.relative_to(top))
            root = suite if suite.is_dir() else suite.parent
            folder = top / root.relative_to(copy)
            tracked = git.tracked_files(folder) if folder.is_dir() else []
        except Invalid as error:
            raise EvalGateError(f"Cannot read the change: {error}") from None
        if not 0 < len(parts) <= MAX_PARTS:
            too_big = f"The change has {len(parts):,} parts of {PART:,} characters, and the most is {MAX_PARTS}."
            raise EvalGateError(too_big if parts else f"There is no change from {base} to review.")
        (copy / ".git").mkdir()  # marks the top, where personas are looked for
        # A change could commit either of these, to name its own judge or to plant its replies.
        if ".env" not in tracked and (folder / ".env").is_file():
            shutil.copyfile(folder / ".env", root / ".env")
        planted = (
            not folder.is_dir()
            or (folder / FOLDER).is_symlink()
            or any(name.lower().startswith(FOLDER) for name in tracked)
        )
        with _naming(copy, base), suite_file(suite, None) as (file, workspace):
            _repurpose(file, parts, reviewers, copy, Path(scratch))
            options = Options(concurrency=concurrency, max_cost=max_cost)
            with Session(nullcontext((file, workspace)), options, root if planted else folder) as session:
                try:
                    report = finish(session, on_progress)
                except RunStopped as stop:
                    report = stop.report
        reviewed = outcome_of(report, commit)
    _write(written, reviewed)
    return reviewed, report


def _suite_in(copy: Path, path: Path) -> Path:
    """The one that is named, or the nearest above. With none, the top."""
    if (copy / path).is_file():
        return copy / path
    found = (copy / above / name for above in (path, *path.parents) for name in FILE_NAMES)
    return next(filter(Path.is_file, found), copy)


@contextmanager
def _naming(copy: Path, base: str) -> Iterator[None]:
    try:
        yield
    except SuiteError as error:
        told = str(error).replace(f"{copy}{os.sep}", f"{base}:")
        raise EvalGateError(f"{told}\nA review reads the suite from {base}, not from the change.") from None


def _repurpose(file: SuiteFile, parts: list[str], reviewers: Sequence[str], top: Path, scratch: Path) -> None:
    files = [list(lines_of(part)) for part in parts]
    changed = shorten("\n".join(dict.fromkeys(name for names in files for name in names)), 10_000)
    ids = [
        f"part {number} ({shorten(ascii(names[0])[1:-1], 100)}{', …' if names[1:] else ''})"
        for number, names in enumerate(files, 1)
    ]
    (scratch / "parts.jsonl").write_bytes(
        b"\n".join(encode({"id": i, "output": part}) for i, part in zip(ids, parts, strict=True))
    )
    file.repurpose(
        "review",
        _policy(file, top),
        targets={"change": {"recorded": str(scratch / "parts.jsonl")}},
        cases=[{"id": each, "input": changed} for each in ids],
        checks=[{"diff_panel": list(reviewers) or True, "name": "panel"}],
    )


def _policy(file: SuiteFile, top: Path) -> Policy:
    named = file.settings.aievalgate.policy
    usual = [folder / USUAL_POLICY for folder in (file.path.parent, top) if (folder / USUAL_POLICY).is_file()]
    gates = read_policy(file.path.parent / named) if named else read_policy(usual[0]) if usual else []
    # Each part must pass, and it is a reviewer's severity that blocks, not an average.
    return replace(joined(file.settings.policy, file.part("policy"), gates), min_pass_rate=1, block_score=0)


def _write(path: Path, reviewed: Reviewed | None) -> None:
    """With none, it leaves no earlier review to pass for this one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if reviewed:
            path.write_text(indented(reviewed), "utf-8")
    except OSError as error:
        raise EvalGateError(f"Cannot write {path}: {error.strerror}.") from None
