"""The commands and options that talk to a server."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from evalgate.cli import options
from evalgate.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from evalgate.projects.client import Client
    from evalgate.reports.report import Report

_EXIT_CODES = {"ship": 0, "approved": 0, "block": 1, "rejected": 1, "needs_review": 3, "unfinished": 3}


def add_commands(add: Callable[..., None]) -> None:
    add(standing, _asking, options.json)


def _asking(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id")
    parser.add_argument("--server", metavar="URL", required=True, help="which is asked with the token EVALGATE_TOKEN")


def publishing(parser: ArgumentParser) -> None:
    parser.add_argument("--publish", metavar="URL", help="send the run to this server, with the token EVALGATE_TOKEN")


def standing(arguments: Namespace) -> int:
    """Ask a server whether a run may be released, now that people may have reviewed it.

    Exit codes: 0 Ship or approved, 1 Block or rejected, 3 not yet decided, 2 could not ask.
    """
    from evalgate.reports.terminal import one_line

    now = _client(arguments.server, Path()).standing(arguments.run)
    if arguments.json:
        print_json(now)
    else:
        words = now.standing.replace("_", " ").title() + (" (simulated)" if now.simulated else "")
        reviews = (
            f"{'Approved' if r.approved else 'Rejected'} by {r.author}: {r.reason}"
            for r in now.reviews[:1]
            if r.applies
        )
        print_lines([f"Run {one_line(now.run_id)}: {words}", *map(one_line, reviews)])
    return _EXIT_CODES[now.standing]


def _client(url: str, path: Path) -> "Client":
    from evalgate.files.environment import Environment
    from evalgate.projects.client import Client

    return Client(url, Environment(path if path.is_dir() else path.parent).values)


def require_token(arguments: Namespace, path: Path) -> None:
    """Before the run, so that none is paid for in vain."""
    if arguments.publish:
        _client(arguments.publish, path)


def publish(arguments: Namespace, path: Path, report: "Report") -> int:
    """Returns the exit code. A Block stays one, even if it cannot be sent."""
    if not arguments.publish or report.summary.stopped:
        return report.exit_code
    from evalgate.core.errors import EvalGateError
    from evalgate.core.summary import COULD_NOT_RUN
    from evalgate.engine.opening import open_store
    from evalgate.reports.terminal import safe

    try:
        with open_store(path) as (store, _):
            theirs = (client := _client(arguments.publish, path)).publish(store, report.run)
        print(f"Published: {client.url}/runs/{report.run.id}", file=sys.stderr)
        if theirs.verdict != report.verdict:
            raise EvalGateError(f"The server derives {theirs.verdict} from this evidence. Use its version of EvalGate.")
    except EvalGateError as error:
        print(safe(str(error)), file=sys.stderr)
        return report.exit_code if report.verdict == "block" else COULD_NOT_RUN
    return report.exit_code
