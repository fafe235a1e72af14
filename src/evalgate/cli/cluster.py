"""The commands that work with a cluster."""

import sys
from argparse import Namespace

from evalgate.cli.output import print_json, print_lines


def worker(arguments: Namespace) -> int:
    """Do the runs, investigations and scheduled scans of these suites, for a Temporal cluster.

    Its log is JSON lines on standard output. On SIGTERM it finishes its open calls, and exits with 0.
    """
    import asyncio
    from pathlib import Path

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
