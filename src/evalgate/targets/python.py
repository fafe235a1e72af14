"""A Python function as the target."""

import inspect
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from evalgate.calls.errors import CallError
from evalgate.calls.functions import call_function
from evalgate.core.codec import mend
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Response
from evalgate.files.workspace import Workspace
from evalgate.targets.replies import Application, as_data, read_turn


class Python(Application):
    """Calls `function(request)`, sync or async, which returns text, a dict or a Response."""

    function: str

    def load(self, workspace: Workspace) -> None:
        super().load(workspace)
        self._function = workspace.code.function(self.function)
        self._identity: list[Path | str] = [workspace.environment.file_settings(), *workspace.code.files()]
        try:
            inspect.signature(self._function).bind(None)
        except TypeError:
            raise Invalid(f"{self.function} must take one argument, the request.") from None
        except ValueError:
            pass  # a built-in, whose signature is not known

    def identity(self) -> Iterable[Path | str]:
        return self._identity

    async def call(self, request: Request) -> Response:
        # Copies, so that a function that changes its request cannot reach the case or another sample.
        own = replace(request, vars=plain(request.vars), context=[*request.context], messages=plain(request.messages))
        value = await call_function(self._function, own)
        if value is None:
            raise CallError(f"{self.function} returned None")
        if isinstance(value, str):
            return self.read_text(mend(value)) if self.output else Response.of(mend(str.__str__(value)))
        if isinstance(value, Response):
            return Response(tuple(map(read_turn, as_data(value.turns) or [{}])))
        return self.read_data(as_data(value))
