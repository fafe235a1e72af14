"""A git diff as reviewers read it: in parts, with the new line numbers."""

import re
from collections.abc import Iterator

HEADING = "=== "  # then a file's name. Every other line starts with a number or a space
_HUNK = re.compile(r"@@ -\S+ \+(\d+)\S* @@")
_NAME = re.compile(r'(?m)^(?:\+\+\+ "?b/|rename to "?)(.*?)"?\t?$')
_MARGIN = 8


def split_diff(diff: str, size: int) -> list[str]:
    """Every line is in a part, and no part is much over `size` characters. A file that fits in one is kept whole."""
    parts, part = [], ""
    for name, lines in map(_numbered, re.split(r"(?m)^(?=diff --git )", diff)[1:]):
        heading = f"{HEADING}{name}\n"
        if part and len(part) + sum(map(len, lines)) > size:
            parts.append(part)
            part = ""
        part += heading
        for line in (piece for whole in lines for piece in _pieces(whole, size // 2)):
            if len(part) + len(line) > size and not part.endswith(heading):
                parts.append(part)
                part = heading
            part += line
    return [*parts, part] if part else parts


def _numbered(section: str) -> tuple[str, list[str]]:
    header, _, body = section.partition("\n@@")
    first, *notes = header.split("\n")
    named = _NAME.search(header)
    name = named[1] if named else first[len(first) // 2 + 5 :].strip(' "').removeprefix("b/")  # both names are the same
    lines = [f"{'':{_MARGIN}}({note})\n" for note in notes if note and not note.startswith(("index ", "--- ", "+++ "))]
    shown = list(_body(body))
    if "\0" in body and "+#!" not in body[:200]:  # a stray byte must not hide a source file's other lines
        shown = [
            line for line in shown if line[:-1].replace("\t", "").rstrip("\r").isprintable() and "\ufffd" not in line
        ]
        lines.append(f"{'':{_MARGIN}}(a binary file: only its lines of plain text are shown)\n")
    return name, [*lines, *(line.replace("\0", "") for line in shown)]


def _body(body: str) -> Iterator[str]:
    number = 0
    for line in f"@@{body}".removesuffix("\n").split("\n") if body else ():
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
            yield f"{'':{_MARGIN}}…\n"
        elif line.startswith(("-", "\\")):
            yield f"{'':{_MARGIN - 1}}{line}\n"
        else:
            yield f"{number:<{_MARGIN - 2}} {line}\n"
            number += 1


def _pieces(line: str, most: int) -> Iterator[str]:
    margin, text = line[:_MARGIN], line[_MARGIN:-1]
    yield from (
        [line] if len(text) <= most else (f"{margin}{text[at : at + most]}\n" for at in range(0, len(text), most))
    )


def lines_of(part: str) -> dict[str, list[tuple[int, str]]]:
    """Each file's lines in a part. A removed one has the number of the line before it."""
    files: dict[str, list[tuple[int, str]]] = {}
    lines: list[tuple[int, str]] = []
    for line in part.split("\n"):
        if line.startswith(HEADING):
            lines = files.setdefault(line.removeprefix(HEADING), [])
        else:
            number = line[: _MARGIN - 1].strip()
            lines.append((int(number) if number.isdecimal() else lines[-1][0] if lines else 0, line[_MARGIN:]))
    return files
