"""Running git: what it says of a folder, and copies of a repository."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.core.errors import Invalid
from evalgate.core.run import Commit


def tracked_files(folder: Path) -> list[str]:
    """From the folder down. There are none outside a repository. Raises Invalid if git cannot read one."""
    if not top_above(folder):
        return []
    return [name for name in run_git(["ls-files", "-z", "--deduplicate"], folder).split("\0") if name]


def clone(url: str, branch: str | None, into: Path, folder: Path, env: Mapping[str, str], seconds: float) -> None:
    """The last commit of a branch or tag. `folder` is where a relative path starts. Raises Invalid."""
    chosen = [f"--branch={branch}"] if branch else []
    silent = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    run_git(
        ["clone", "--quiet", "--no-local", "--depth=1", *chosen, "--", url, str(into)],
        folder,
        {**env, **silent},
        seconds,
    )


def top_above(folder: Path) -> Path | None:
    """The nearest folder with a `.git`. It needs no git, follows no link, and `folder` need not exist."""
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def top_of(folder: Path) -> Path:
    """Raises Invalid, as do the others that ask about a repository."""
    return Path(run_git(["rev-parse", "--show-toplevel"], folder).rstrip("\n")).resolve()


def edited_files(folder: Path) -> set[Path]:
    """The tracked ones that differ from the last commit. There are none outside a repository."""
    with suppress(Invalid):
        top = top_of(folder)
        names = run_git(["--no-optional-locks", "diff", "--name-only", "-z", "HEAD", "--"], top)
        return {top / name for name in names.split("\0") if name}
    return set()


def commit_of(ref: str, folder: Path) -> str:
    try:
        return run_git(["rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"], folder).strip()
    except Invalid:
        raise Invalid(f'git has no commit "{ref}". In CI, fetch it first.') from None


def main_branch(folder: Path) -> str:
    base = os.environ.get("GITHUB_BASE_REF")
    for ref in [f"origin/{base}"] if base else ["origin/HEAD", "origin/main", "main", "origin/master", "master"]:
        with suppress(Invalid):
            commit_of(ref, folder)
            return ref
    raise Invalid("the base branch was not found. Fetch it, and name it with --base.")


def merge_base(ref: str, top: Path) -> str:
    """The last commit that HEAD shares with `ref`."""
    try:
        return run_git(["merge-base", ref, "HEAD"], top).strip()
    except Invalid:
        raise Invalid("the change shares no history with its base. In CI, fetch the whole history.") from None


def diff_since(commit: str, top: Path) -> str:
    """From where the working tree left the commit's history. No attribute or setting can hide or reword a file."""
    fork = merge_base(commit, top)
    plain = ["--text", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--ignore-submodules=none"]
    form = ["--src-prefix=a/", "--dst-prefix=b/", "--unified=5", "--find-renames", "--submodule=short"]
    return as_text(run_git(["-c", "core.quotepath=false", "diff", *plain, *form, fork, "--"], top, seconds=300))


def export(commit: str, top: Path, into: Path) -> None:
    """The commit's files, with no change to the repository."""
    with TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        run_git(["read-tree", commit], top, seconds=300, GIT_INDEX_FILE=index)
        into.mkdir()  # as the work tree, so that today's .gitattributes have no say
        run_git([f"--work-tree={into}", "checkout-index", "--all"], top, seconds=600, GIT_INDEX_FILE=index)


def run_git(
    words: list[str], folder: Path, env: Mapping[str, str] = os.environ, seconds: float = 60, **own: str
) -> str:
    """What it prints, decoded as paths are. `own` are variables for this call. Raises Invalid."""
    command = next(word for word in words if not word.startswith("-") and "=" not in word)
    # Inside a hook, these name the repository of the hook.
    env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            env={**env, **own},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except OSError as error:
        raise Invalid(f"cannot run git: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise Invalid(f"git {command} took over {seconds:g} s.") from None
    if done.returncode:
        raise Invalid(f"git {command} failed: {' '.join(done.stderr.decode(errors='replace').split())}")
    return os.fsdecode(done.stdout)


def as_text(printed: str) -> str:
    """What `run_git` returned, as UTF-8 text that can be stored."""
    return os.fsencode(printed).decode(errors="replace")


def current_commit(folder: Path) -> Commit | None:
    """None outside a repository, before its first commit, and where git is not installed."""
    words = ["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        lines = as_text(run_git(words, folder, seconds=10)).splitlines()
    except Invalid:
        return None
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    sha, branch = headers["branch.oid"], headers["branch.head"]
    if sha == "(initial)":
        return None
    return Commit(sha, None if branch == "(detached)" else branch, dirty=len(lines) > len(headers))
