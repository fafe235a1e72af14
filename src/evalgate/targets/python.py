"""A Python function as the target."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalgate.calls.errors import CallError
from evalgate.calls.functions import call_function
from evalgate.core.codec import mend
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Response
from evalgate.files.workspace import Workspace
from evalgate.targets.application import Application
from evalgate.targets.replies import as_data
from evalgate.targets.turns import read_turn

if TYPE_CHECKING:
    from evalgate.traces.collector import OpenTrace


class Python(Application):
    """Calls `function(request)`, sync or async, which returns text, a dict or a Response."""

    function: str

    def load(self, workspace: Workspace) -> None:
        super().load(workspace)
        self._function = workspace.code.function(self.function)
        if self._collector:
            from evalgate.traces.in_process import capturing

            workspace.enter_context(capturing(self._collector))
        self._identity: list[Path | str] = [workspace.environment.file_settings(), *workspace.code.files()]
        try:
            inspect.signature(self._function).bind(None)
        except TypeError:
            raise Invalid(f"{self.function} must take one argument, the request.") from None
        except ValueError:
            pass  # a built-in, whose signature is not known

    def identity(self) -> Iterable[Path | str]:
        return self._identity

    def _tracing_advice(self, port: int | None) -> str:
        return "Instrument the function with OpenTelemetry, and make its tracer provider when its file is imported"

    async def _send(self, request: Request, trace: "OpenTrace | None") -> Response:
        # Copies, so that a function that changes its request cannot reach the case or another sample.
        own = replace(request, vars=plain(request.vars), context=[*request.context], messages=plain(request.messages))
        if trace is None:
            value = await call_function(self._function, own)
        else:
            from evalgate.traces.in_process import inside

            with inside(trace):
                value = await call_function(self._function, own)
        if value is None:
            raise CallError(f"{self.function} returned None")
        if isinstance(value, Response):
            return Response(tuple(map(read_turn, as_data(value.turns) or [{}])))
        if not isinstance(value, str):
            return Response((self._replies.read_data(as_data(value), request),))
        text = mend(str.__str__(value))
        return Response((self._replies.read_text(text, request) if self.output else self._replies.plain(text),))
