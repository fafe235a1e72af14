"""The commit that a change in CI is compared with."""

from contextlib import suppress
from pathlib import Path

from evalgate.core.errors import Invalid
from evalgate.vcs import git
from evalgate.vcs.actions import Runner


def base_of(top: Path, runner: Runner, named: str | None) -> str:
    """A ref that git has, after fetching it if the checkout is shallow. Raises Invalid."""
    if named:
        git.commit_of(named, top)
        return named
    if group := runner.event.merge_group:
        return _fetched(top, group.base_sha, group.base_sha)
    if branch := runner.base_branch:
        return _fetched(top, f"origin/{branch}", f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
    return git.main_branch(top)


def _fetched(top: Path, ref: str, refspec: str) -> str:
    shallow = git.run_git(["rev-parse", "--is-shallow-repository"], top).strip() == "true"
    with suppress(Invalid):
        if not shallow and git.commit_of(ref, top):
            return ref
    words = ["fetch", "--quiet", "--no-tags", *["--unshallow"] * shallow, "--", "origin", refspec]
    try:
        git.run_git(words, top, seconds=600, GIT_TERMINAL_PROMPT="0")
    except Invalid as error:
        raise Invalid(f"{error} Check out with fetch-depth: 0.") from None
    return ref
