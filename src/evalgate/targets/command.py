"""A program as the target."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from evalgate.calls.process import find_command, run_process
from evalgate.core.response import Request, Response
from evalgate.files.code import sources_in
from evalgate.files.workspace import Workspace
from evalgate.targets.application import Application

if TYPE_CHECKING:
    from evalgate.traces.collector import OpenTrace

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".php", ".pl", ".go", ".java", ".jar", ".dll")


class Command(Application):
    """Runs a program for each request, with no shell: JSON on its input, text or JSON on its output."""

    run: str | list[str]
    env: dict[str, str] = {}

    def usual_port(self) -> int | None:
        return 0

    def load(self, workspace: Workspace) -> None:
        super().load(workspace)
        self._root, self._dotenv = workspace.root, workspace.environment.file_settings()
        # Without this, Python writes to a pipe in the locale's encoding.
        self._env = workspace.environment.values | {"PYTHONIOENCODING": "utf-8"} | self.env
        self._command = find_command(self.run, self._root, self._env)

    def identity(self) -> Iterator[Path | str]:
        """The program, the script that it is given, and the source files beside that script."""
        yield from (self._dotenv, Path(self._command[0]))
        if "-m" in self._command:
            yield from sources_in(self._root)
        for word in self._command:
            script = self._root / word
            if script.suffix in _SCRIPTS and script.is_file():
                yield from sources_in(script.parent, script.suffix)

    def _tracing_advice(self, port: int | None) -> str:
        return "Have the command export OTLP over HTTP to OTEL_EXPORTER_OTLP_ENDPOINT, and flush before it exits"

    async def _send(self, request: Request, trace: "OpenTrace | None") -> Response:
        sent = json.dumps(msgspec.to_builtins(request)) + "\n"  # ASCII, so any locale reads it rightly
        env = self._env if trace is None else self._env | self._tracing_variables(trace)
        printed = await run_process(self._command, sent.encode(), self._root, env)
        return Response((self._replies.read_text(printed.decode("utf-8-sig", "replace").rstrip("\r\n"), request),))

    def _tracing_variables(self, trace: "OpenTrace") -> dict[str, str]:
        """The address names the trace, so its spans land rightly even if the command ignores TRACEPARENT."""
        address = f"{self._receiver_url}/{trace.id}"
        return {
            "TRACEPARENT": trace.traceparent,
            "OTEL_EXPORTER_OTLP_ENDPOINT": address,
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{address}/v1/traces",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_TRACES_SAMPLER": "always_on",
        }
