"""What git says of a folder, and clones."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from evalgate.core.errors import Invalid
from evalgate.core.run import Commit


def tracked_files(folder: Path) -> list[str]:
    """From the folder down. There are none outside a repository. Raises Invalid if git cannot read one."""
    if not any((above / ".git").exists() for above in (folder, *folder.parents)):
        return []
    return [name for name in _git(["ls-files", "-z", "--deduplicate"], folder, os.environ, 60).split("\0") if name]


def clone(url: str, branch: str | None, into: Path, folder: Path, env: Mapping[str, str], seconds: float) -> None:
    """The last commit of a branch or tag. `folder` is where a relative path starts. Raises Invalid."""
    chosen = [f"--branch={branch}"] if branch else []
    silent = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    _git(
        ["clone", "--quiet", "--no-local", "--depth=1", *chosen, "--", url, str(into)],
        folder,
        {**env, **silent},
        seconds,
    )


def _git(words: list[str], folder: Path, env: Mapping[str, str], seconds: float) -> str:
    # Inside a hook, these name the repository of the hook.
    env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            ["git", *words], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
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
