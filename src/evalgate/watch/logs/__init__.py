"""Sources of production logs. They only read."""

from evalgate.core.errors import Invalid
from evalgate.files.workspace import Workspace
from evalgate.suite.format import Production
from evalgate.watch.logs.files import LogFiles
from evalgate.watch.logs.rows import Logs


def open_logs(production: Production, workspace: Workspace) -> Logs:
    """Raises Invalid."""
    values = workspace.environment.values
    named = production.logs or (("clickhouse",) if values.get("CLICKHOUSE_URL") else ())
    if not named:
        raise Invalid("there are no logs to read. Add production: {logs: logs/*.jsonl}, or set CLICKHOUSE_URL.")
    if not any(name == "clickhouse" or name.startswith(("postgres:", "postgresql:", "postgresql+")) for name in named):
        return LogFiles([path for pattern in named for path in workspace.files(pattern)], production, workspace)
    if len(named) > 1:
        raise Invalid("logs is a list of files, or one database.")
    from evalgate.watch.logs.databases import ClickHouse, Postgres

    logs = ClickHouse(production, values) if named[0] == "clickhouse" else Postgres(production, named[0])
    workspace.callback(logs.close)
    return logs
