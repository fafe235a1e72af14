"""The arguments that several commands share, and the types of their values."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def path(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="PATH",
        nargs="?",
        type=Path,
        default=Path(),
        help="a suite file, its folder, or an AiEvalGate pack",
    )


def at_once(parser: ArgumentParser) -> None:
    parser.add_argument("--concurrency", metavar="N", type=count, help="calls at once")


def spending(parser: ArgumentParser) -> None:
    parser.add_argument("--max-cost", metavar="USD", type=float, help="stop before the run has cost more than this")


def files(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("report files")
    group.add_argument("--out", metavar="DIR", type=Path, help="write the five report files here")
    group.add_argument("--per-case", action="store_true", help="also a JSON and a Markdown file for each case")
    group.add_argument("--csv", action="store_true", help="also results.csv")


def cluster(parser: ArgumentParser, *, required: bool = False) -> None:
    about = "Temporal's HOST:PORT" + ("" if required else ", to have its workers do the work")
    parser.add_argument("--cluster", metavar="ADDRESS", type=_named, required=required, help=about)


def json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else, on standard output")


def whole(word: str) -> int:
    return 0 if word == "0" else count(word)


def count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise ArgumentTypeError(f'"{word}" is not a whole number above 0')
    return int(word)


def _named(word: str) -> str:
    if not word.strip():
        raise ArgumentTypeError("it is empty")
    return word
