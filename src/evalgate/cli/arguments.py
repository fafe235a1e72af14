"""The parser of all commands. Each module declares its own, and their arguments."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from evalgate.cli import client, cluster, importing, judging, production, run, scaffolding, serving, stored
from evalgate.core.version import VERSION


def build_parser() -> ArgumentParser:
    about = "Decide whether a prompt, model or agent change may be released."
    parser = ArgumentParser("evalgate", description=about)
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(function: Callable[[Namespace], int], *declarations: Callable[[ArgumentParser], None]) -> None:
        text = function.__doc__ or ""
        command = commands.add_parser(
            function.__name__.rstrip("_"), help=text.split("\n")[0], description=text, allow_abbrev=False
        )
        command.set_defaults(command=function)
        for declare in declarations:
            declare(command)

    for group in (run, stored, judging, production, serving, client, scaffolding, importing, cluster):
        group.add_commands(add)
    return parser
