"""Making a branch that changes some files, with no change to the working tree or the index."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.core.errors import Invalid
from evalgate.vcs.git import as_text, run_git

_AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "EvalGate"), ("EMAIL", "evalgate@localhost"))
}


def text_at(top: Path, commit: str, path: str) -> str | None:
    try:
        return as_text(run_git(["cat-file", "blob", f"{commit}:{path}"], top))
    except Invalid:
        return None


def make_branch(top: Path, branch: str, files: Mapping[str, str], message: str) -> None:
    """From HEAD. It fails if the branch exists. Raises Invalid."""
    with TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))

        def git(*words: str) -> str:
            return run_git(list(words), top, os.environ, 300, GIT_INDEX_FILE=index, **_AUTHOR).strip()

        git("read-tree", "HEAD")
        for path, text in files.items():
            (content := Path(scratch, "content")).write_bytes(text.encode())
            blob = git("hash-object", "-w", "--no-filters", str(content))
            git("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
        commit = git("commit-tree", "--no-gpg-sign", git("write-tree"), "-p", "HEAD", "-m", message)
        git("update-ref", f"refs/heads/{branch}", commit, "")
