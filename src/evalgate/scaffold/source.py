"""Where a workflow installs EvalGate from. That is never a registry, where anyone could take its name."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from evalgate.core.errors import EvalGateError
from evalgate.core.version import VERSION

DISTRIBUTION = "evalgate-harness"
WHEEL = f".github/evalgate/evalgate_harness-{VERSION}-py3-none-any.whl"

_URL = re.compile(r"(?:git\+https://|git\+ssh://(?:git@)?|https://)[\w.:-]+/[\w./@+%=#&~!-]+", re.ASCII)
_PATH = re.compile(r"[\w./+-]+", re.ASCII)


class Source(NamedTuple):
    place: str  # a URL, or a path from the top of the repository
    is_copied: bool = False  # init puts a wheel there

    def requirement(self, *extras: str) -> str:
        listed = f"[{','.join(extras)}]" if extras else ""
        return f"{DISTRIBUTION}{listed} @ {self.place}" if "://" in self.place else f"./{self.place}{listed}"


def named_source(written: str, top: Path) -> Source:
    if _URL.fullmatch(written):
        return Source(written)
    path = (top / written).resolve()
    if _PATH.fullmatch(written) and path.is_relative_to(top):
        place, is_wheel = path.relative_to(top).as_posix(), path.is_file() and path.suffix == ".whl"
        if (is_wheel or (path / "src" / "evalgate").is_dir()) and _PATH.fullmatch(place):
            return Source(place)
    raise EvalGateError(
        "--install takes a git+https, git+ssh or https URL with no password, or the path from the top of the "
        "repository to EvalGate's wheel or source. A package's name is refused, since a stranger could register it."
    )


def own_source() -> Source:
    return source_of(distribution(DISTRIBUTION).read_text("direct_url.json"))


def source_of(direct_url: str | None) -> Source:
    """The origin that the installer recorded, if CI can reach it and it can be pinned. Otherwise a copy."""
    origin = json.loads(direct_url or "{}")
    url, pinned = origin.get("url", ""), ""
    if (vcs := origin.get("vcs_info")) and vcs.get("vcs") == "git":
        pinned = f"git+{url}@{vcs['commit_id']}"
    elif sha256 := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        pinned = f"{url}#sha256={sha256}"
    is_open = urlsplit(url).scheme == "https" and "subdirectory" not in origin  # a runner has no SSH key
    return Source(pinned) if is_open and _URL.fullmatch(pinned) else Source(WHEEL, is_copied=True)
