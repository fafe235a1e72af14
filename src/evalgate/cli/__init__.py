"""The command line: parse, call, show. Commands import what they need, so that start-up stays short."""

import gc
import sys
from collections.abc import Sequence

from evalgate.cli.arguments import build_parser


def main() -> None:
    gc.set_threshold(200_000, 20, 20)  # collecting as often as Python does costs a fifth of the start-up
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = execute(sys.argv[1:])
    gc.freeze()  # spares the exit a last walk over every object
    sys.exit(code)


def execute(words: Sequence[str]) -> int:
    arguments = build_parser().parse_args(words)
    try:
        return int(arguments.command(arguments))
    except BaseException as error:  # Python's own exit code for this, 1, would read as Block
        return _explain(error)


def _explain(error: BaseException) -> int:
    import traceback

    from evalgate.core.errors import EvalGateError
    from evalgate.core.summary import COULD_NOT_RUN
    from evalgate.reports.terminal import safe

    if isinstance(error, EvalGateError):
        print(safe(str(error)), file=sys.stderr)
    elif isinstance(error, KeyboardInterrupt):
        print("Interrupted.", file=sys.stderr)
    else:
        traceback.print_exception(error)
        print("EvalGate failed. Any results that were finished are stored.", file=sys.stderr)
    return COULD_NOT_RUN
