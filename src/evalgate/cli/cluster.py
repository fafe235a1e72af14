"""The commands that work with a cluster."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from evalgate.cli import options
from evalgate.cli.output import print_json, print_lines


def add_commands(add: Callable[..., None]) -> None:
    add(worker, _working)


def _working(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", metavar="PATH", nargs="*", type=Path, help="suite files or their folders; by default, this folder")
    options.cluster(parser, required=True)
    add("--slots", metavar="N", type=options.count, default=2, help="pieces of a suite's runs at once; by default, 2")
    add(
        "--grace",
        metavar="SECONDS",
        type=options.whole,
        default=25,
        help="for open calls to end on SIGTERM; by default, 25",
    )
    add("--health", metavar="[HOST:]PORT", type=_listening, help="serve /healthz here")
    add("--metrics", metavar="[HOST:]PORT", type=_listening, help="serve Prometheus metrics here")


def _listening(word: str) -> tuple[str, int]:
    host, _, port = word.rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ArgumentTypeError(f'"{word}" is not like 9090 or 0.0.0.0:9090')
    return host or "127.0.0.1", int(port)


def worker(arguments: Namespace) -> int:
    """Do the runs, investigations and scheduled scans of these suites, for a Temporal cluster.

    Its log is JSON lines on standard output. On SIGTERM it finishes its open calls, and exits with 0.
    """
    import asyncio

    from evalgate.cluster.worker import Settings, serve

    paths = arguments.paths or [Path()]
    settings = Settings(arguments.cluster, paths, arguments.slots, arguments.grace, arguments.health, arguments.metrics)
    asyncio.run(serve(settings, lambda line: print_lines([line])))
    return 0


def watch_on_cluster(arguments: Namespace) -> int:
    import asyncio
    from datetime import timedelta

    from evalgate.cluster.schedule import Watch
    from evalgate.core.text import plural

    options = {name: getattr(arguments, name) for name in ("target", "push", "judge_budget", "max_cost", "json")}
    watch = Watch(arguments.cluster, arguments.path, **options)
    if arguments.once:
        code, printed = asyncio.run(watch.once())
        sys.stderr.write(printed.errors)
        print_lines(printed.output.splitlines())
        return code if code in (0, 3) else 2
    if arguments.stop:
        asyncio.run(watch.unschedule())
        lines = [f'"{watch.suite}" is no longer watched.']
    else:
        has_worker = asyncio.run(watch.schedule(timedelta(minutes=arguments.every)))
        lines = [f'"{watch.suite}" is watched every {plural(arguments.every, "minute")}, by the schedule {watch.id}.']
        if not has_worker:
            lines.append(f"It has no worker yet. Start one: evalgate worker --cluster {arguments.cluster}")
        lines.append("Run this command again after an upgrade of EvalGate. To end the schedule, run it with --stop.")
    record = {"schedule": watch.id, "every": None if arguments.stop else arguments.every}
    print_json(record) if arguments.json else print_lines(lines)
    return 0
