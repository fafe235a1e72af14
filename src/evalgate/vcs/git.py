"""What git says of a folder, and clones."""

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
    if not any((above / ".git").exists() for above in (folder, *folder.parents)):
        return []
    return [name for name in run_git(["ls-files", "-z", "--deduplicate"], folder, os.environ, 60).split("\0") if name]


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


def top_of(folder: Path) -> Path:
    """Raises Invalid, as do the others that ask about a repository."""
    return Path(run_git(["rev-parse", "--show-toplevel"], folder, os.environ, 60).rstrip("\n")).resolve()


def edited_files(folder: Path) -> set[Path]:
    """The tracked ones that differ from the last commit. There are none outside a repository."""
    with suppress(Invalid):
        top = top_of(folder)
        names = run_git(["--no-optional-locks", "diff", "--name-only", "-z", "HEAD", "--"], top, os.environ, 60)
        return {top / name for name in names.split("\0") if name}
    return set()


def commit_of(ref: str, folder: Path) -> str:
    try:
        return run_git(
            ["rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"], folder, os.environ, 60
        ).strip()
    except Invalid:
        raise Invalid(f'git has no commit "{ref}". In CI, fetch it first.') from None


def main_branch(folder: Path) -> str:
    pull_request = os.environ.get("GITHUB_BASE_REF")
    for ref in (
        [f"origin/{pull_request}"]
        if pull_request
        else ["origin/HEAD", "origin/main", "main", "origin/master", "master"]
    ):
        with suppress(Invalid):
            commit_of(ref, folder)
            return ref
    raise Invalid("the base branch was not found. Fetch it, and name it with --base.")


def diff_since(commit: str, top: Path) -> str:
    """From where the working tree left the commit's history. No attribute or setting can hide or reword a file."""
    try:
        fork = run_git(["merge-base", commit, "HEAD"], top, os.environ, 60).strip()
    except Invalid:
        raise Invalid("the change shares no history with its base. In CI, fetch the whole history.") from None
    plain = ["--text", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--ignore-submodules=none"]
    form = ["--src-prefix=a/", "--dst-prefix=b/", "--unified=5", "--find-renames", "--submodule=short"]
    printed = run_git(["-c", "core.quotepath=false", "diff", *plain, *form, fork, "--"], top, os.environ, 300)
    return os.fsencode(printed).decode(errors="replace")


def export(commit: str, top: Path, into: Path) -> None:
    """The commit's files, with no change to the repository."""
    with TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        run_git(["read-tree", commit], top, os.environ, 300, GIT_INDEX_FILE=index)
        into.mkdir()  # as the work tree, so that today's .gitattributes have no say
        run_git([f"--work-tree={into}", "checkout-index", "--all"], top, os.environ, 600, GIT_INDEX_FILE=index)


def run_git(words: list[str], folder: Path, env: Mapping[str, str], seconds: float, **own: str) -> str:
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
        raise Invalid(f"git {words[0]} took over {seconds:g} s.") from None
    if done.returncode:
        raise Invalid(f"git {words[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}")
    return os.fsdecode(done.stdout)


def current_commit(folder: Path) -> Commit | None:
    """None outside a repository, before its first commit, and where git is not installed."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        status = subprocess.run(command, cwd=folder, capture_output=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    lines = status.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    sha, branch = headers["branch.oid"], headers["branch.head"]
    if sha == "(initial)":
        return None
    return Commit(sha, None if branch == "(detached)" else branch, dirty=len(lines) > len(headers))
