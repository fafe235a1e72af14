"""The files of a repository that is being gated."""

import asyncio
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evalgate.core.errors import Invalid
from evalgate.files.text import MAX_DOCUMENT, MB

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Checkout:
    def __init__(self, root: Path, files: Sequence[str], env: Mapping[str, str]) -> None:
        self.root, self.files = root.resolve(), files
        self.env = env  # of its builds
        self.building = asyncio.Lock()  # builds share the folder

    def matching(self, pattern: str) -> list[str]:
        """Its files that a path or a glob names. Letter case counts, as it does in git."""
        pattern = re.sub("/$", "/**", pattern.replace("\\", "/").removeprefix("./"))
        parts = re.split(r"(\*\*/|\*\*|\*|\?|\{[^{}]*,[^{}]*\})", pattern)
        return list(filter(re.compile("".join(map(_as_pattern, parts))).fullmatch, self.files))

    def is_binary(self, name: str) -> bool:
        """By git's rule, except that UTF-16 is text."""
        with suppress(Invalid, OSError), self.inside(name).open("rb") as file:
            start = file.read(8000)
            return b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        return False

    def inside(self, name: str) -> Path:
        """Raises Invalid for a path or a link that leads out of it."""
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root):
            raise Invalid(f"{name} leads out of the repository")
        return path

    def text(self, name: str) -> str:
        """Raises Invalid."""
        path = self.inside(name)
        try:
            if path.stat().st_size > MAX_DOCUMENT:
                raise Invalid(f"{name} is over {MAX_DOCUMENT // MB} MB")
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise Invalid(f"{name} is not UTF-8 text") from None
        except OSError as error:
            raise Invalid(f"cannot read {name}: {error.strerror}") from None


def _as_pattern(part: str) -> str:
    if part.startswith("{") and part.endswith("}") and "," in part:
        return f"(?:{'|'.join(map(re.escape, part[1:-1].split(',')))})"
    return _GLOB.get(part) or re.escape(part)
