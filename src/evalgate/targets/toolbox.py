"""The tools that a model target is given, and their results."""

import asyncio
import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from evalgate.calls.errors import CallError
from evalgate.calls.functions import call_function
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid
from evalgate.core.response import ToolCall
from evalgate.core.template import MissingVariable, Template, Variables
from evalgate.files.workspace import Workspace
from evalgate.targets.replies import as_data


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool with a canned `result`, or a `python` function that takes its arguments by name."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {}  # a JSON Schema
    result: Any = UNSET
    python: str | None = None


class Toolbox:
    def __init__(self, tools: Sequence[Tool], workspace: Workspace, timeout: float) -> None:
        """Raises Invalid."""
        self._timeout = timeout
        self._names: dict[str, str] = {}  # by the names that the model is told, which can hold no dot
        self._canned: dict[str, Template] = {}
        self._functions: dict[str, Callable[..., Any]] = {}
        self.offered: list[dict[str, Any]] = []
        for index, tool in enumerate(tools):
            try:
                self._add(tool, workspace)
            except Invalid as error:
                raise error.about(f"the tool {tool.name}").under("tools", index) from None
        self.variables: set[str] = set().union(*(t.names for t in self._canned.values())) - {"arguments"}

    def _add(self, tool: Tool, workspace: Workspace) -> None:
        told = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)
        if told in self._names:
            raise Invalid(f"a model could not tell it from {self._names[told]}. Rename one.")
        if (tool.result is UNSET) == (tool.python is None):
            raise Invalid("give it either a result or a python function.")
        self._names[told] = tool.name
        if tool.python is None:
            self._canned[tool.name] = Template(tool.result)
        else:
            self._functions[tool.name] = workspace.code.function(tool.python)
        schema = tool.parameters or {"type": "object", "properties": {}}
        self.offered.append(
            {"type": "function", "function": {"name": told, "description": tool.description, "parameters": schema}}
        )

    def named(self, call: ToolCall) -> ToolCall:
        """The call under the name that the suite gave its tool."""
        return replace(call, name=self._names.get(call.name, call.name))

    async def run(self, call: ToolCall, variables: Variables) -> ToolCall:
        """A model's mistake is told to it. A fault in the tool raises CallError or Invalid."""
        arguments = {} if call.arguments is None else call.arguments
        if call.name not in self._canned and call.name not in self._functions:
            return replace(call, error=f"There is no tool called {call.name}.")
        if not isinstance(arguments, dict):
            return replace(call, error="The arguments are not a JSON object.")
        if call.name in self._functions:
            return await self._call(call, self._functions[call.name], arguments)
        template = self._canned[call.name]
        try:
            return replace(call, result=as_data(template.fill(Variables(variables, arguments=arguments))))
        except MissingVariable as error:
            if error.name in self.variables:
                raise error.about(f"the tool {call.name}") from None
            return replace(call, error=f"The argument {error.name} is missing.")

    async def _call(self, call: ToolCall, function: Callable[..., Any], arguments: dict[str, Any]) -> ToolCall:
        try:
            inspect.signature(function).bind(**arguments)
        except TypeError as error:
            return replace(call, error=f"The arguments are wrong: {error}.")
        try:
            async with asyncio.timeout(self._timeout):
                return replace(call, result=as_data(await call_function(partial(function, **plain(arguments)))))
        except TimeoutError:
            raise CallError(f"the tool {call.name} gave no result within {self._timeout:g} s") from None
        except CallError as error:
            raise CallError(f"the tool {call.name} raised {error}") from None
