"""What git says of a folder."""

import subprocess
from pathlib import Path

from evalgate.core.run import Commit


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
