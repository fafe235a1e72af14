"""The web app's commands."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from evalgate.cli.output import print_lines

if TYPE_CHECKING:
    from evalgate.web.settings import Settings


def add_commands(add: Callable[..., None]) -> None:
    add(serve, _server, _listening)
    add(accounts, _server, _administering)


def _server(parser: ArgumentParser) -> None:
    about = "an evalgate-server.yaml, a suite file, or the folder of one"
    parser.add_argument("path", metavar="PATH", nargs="?", type=Path, default=Path(), help=about)
    parser.add_argument("--url", metavar="URL", help="where a team's browsers find the server")


def _listening(parser: ArgumentParser) -> None:
    parser.add_argument("--port", metavar="N", type=int, help="by default, 8000")
    parser.add_argument("--host", metavar="ADDRESS", help="to listen on; by default, 127.0.0.1")
    parser.add_argument("--open-signup", action="store_const", const=True, help="let anyone make an account")
    parser.add_argument("--cluster", metavar="ADDRESS", help="hand runs and investigations to this Temporal cluster")


def _administering(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--reset", metavar="EMAIL", help="print a link at which this person sets a new password")
    add("--remove", metavar="EMAIL", help="remove this account; what it made stays")
    add("--owner", nargs=2, metavar=("EMAIL", "PROJECT"), help="print an invitation to own the project with this id")


def serve(arguments: Namespace) -> int:
    """Serve the web app.

    With no URL, it is for one person on this machine, and prints a link that signs them in.
    """
    settings = _settings(arguments)
    from evalgate.web.server import serve

    serve(settings, lambda line: print_lines([line]))
    return 0


def accounts(arguments: Namespace) -> int:
    """List the web app's people and projects, reset a password, or remove an account."""
    settings = _settings(arguments)
    from evalgate.reports.terminal import safe
    from evalgate.web.operator import Operator

    with Operator(settings) as operator:
        if arguments.reset:
            print_lines([operator.password_link(arguments.reset)])
        elif arguments.remove:
            operator.remove(arguments.remove)
        elif arguments.owner:
            print_lines([operator.owner_link(*arguments.owner)])
        else:
            print_lines(f"{m.project_id:<12}  {m.role:<8}  {m.email}  ({safe(m.name)})" for m in operator.members())
    return 0


def _settings(arguments: Namespace) -> "Settings":
    from evalgate.core.errors import missing_extra

    if not all(map(find_spec, ("litestar", "uvicorn", "argon2", "authlib"))):
        raise missing_extra("The web app", "web")
    from evalgate.web.settings import Settings, read_settings

    flags = {name: value for name, value in vars(arguments).items() if name in Settings.__struct_fields__}
    return read_settings(arguments.path, {name: value for name, value in flags.items() if value is not None})
