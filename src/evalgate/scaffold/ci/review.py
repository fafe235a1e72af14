"""The job in which the panel reviews the change, if its base has reviewers."""

from pathlib import Path

from evalgate.core.errors import EvalGateError, Invalid
from evalgate.files.yaml import YamlError, parse_yaml
from evalgate.reports.markdown import fitted
from evalgate.scaffold.ci.checkout import Checkout
from evalgate.scaffold.ci.outcome import Outcome
from evalgate.scaffold.ci.work import DETAILS, Done, Work, standing_of
from evalgate.suite.file import FILE_NAMES
from evalgate.suite.judges import USUAL_PERSONAS
from evalgate.vcs import git
from evalgate.vcs.branches import text_at


def run_review(work: Work) -> Done:
    base = work.checkout.base(work.base)
    try:
        is_on = _has_reviewers(work.checkout, base)
    except YamlError as error:  # nobody can clear Could not run, so the change that mends the base could never merge
        return Done(Outcome("needs_review", (f"It was not reviewed. The suite in {base} is broken: {error}",)))
    if not is_on:
        return Done(Outcome("no_objection", (f"It is off, since the suite in {base} has no reviewers.",)))
    work.require_secrets()
    reviewed, report = work.review(
        work.checkout.path, base=base, out=work.out, max_cost=work.max_cost, on_progress=work.on_progress
    )
    outcome = Outcome(standing_of(report), report.reasons, fitted(reviewed.markdown(), DETAILS))
    return Done(outcome, list(reviewed.annotations(report.run.policy.block_severities)))


def _has_reviewers(checkout: Checkout, base: str) -> bool:
    """By the base, so that a change cannot turn off its own review. Raises YamlError."""
    top, folder = checkout.top, checkout.folder.relative_to(checkout.top)
    usual = [(each / USUAL_PERSONAS).as_posix() for each in (folder, Path())]
    names = FILE_NAMES if checkout.path.is_dir() else [checkout.path.name]
    try:
        commit = git.commit_of(base, top)
        listed = git.run_git(["ls-tree", "-r", "-z", "--name-only", commit, "--", *usual], top)
        text = next(filter(None, (text_at(top, commit, (folder / name).as_posix()) for name in names)), None)
    except Invalid as error:
        raise EvalGateError(f"Cannot read the suite in {base}: {error}") from None
    written = text and parse_yaml(text)
    return ".toml\0" in listed or (isinstance(written, dict) and bool(written.get("reviewers")))
