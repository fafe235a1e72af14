"""The command line: parse, call, show. Commands import what they need, so that start-up stays short."""

import gc
import sys
import traceback

import typer

from evalgate.cli import run, stored
from evalgate.core.version import VERSION

app = typer.Typer(
    help="Decide whether a prompt, model or agent change may be released.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (run.run, stored.runs, stored.show, stored.report, stored.verify):
    app.command()(command)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a suite file, for editors."""
    from evalgate.reports.json import indented
    from evalgate.suite.schema import suite_schema

    sys.stdout.write(indented(suite_schema()))


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version and exit.")) -> None:
    if version:
        print(VERSION)
        raise typer.Exit


def main() -> None:
    # Collecting as often as Python does by default costs a fifth of the start-up.
    gc.set_threshold(100_000, 20, 20)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = app(run.name_the_resumed_run(sys.argv[1:]), prog_name="evalgate", standalone_mode=False)
    except BaseException as error:
        code = _explain(error)
    gc.freeze()  # spares the exit a last walk over every object
    sys.exit(code)


def _explain(error: BaseException) -> int:
    """Whatever went wrong, the exit code is never that of a verdict."""
    from evalgate.core.errors import EvalGateError
    from evalgate.core.summary import COULD_NOT_RUN
    from evalgate.reports.terminal import safe

    if isinstance(error, EvalGateError):
        print(safe(str(error)), file=sys.stderr)
    elif hasattr(error, "show"):  # a mistake in the arguments
        error.show()
    elif isinstance(error, KeyboardInterrupt | typer.Abort):
        print("Interrupted.", file=sys.stderr)
    else:
        traceback.print_exception(error)
        print("EvalGate failed. Any results that were finished are stored.", file=sys.stderr)
    return COULD_NOT_RUN
