"""From a case to the request that a target is given."""

from collections.abc import Collection
from random import Random

from msgspec.structs import replace

from evalgate.core.case import Case
from evalgate.core.response import Request
from evalgate.core.template import Template, Variables


class Requests:
    def __init__(self, prompt: str | None, withheld: Collection[str]) -> None:
        self._prompt = prompt
        self._template = Template(prompt)
        self._withheld = withheld
        self._random = Random()  # our own, so that a target that seeds the shared one repeats no id
        self.variables = self._template.names

    def __call__(self, case: Case, sample: int = 0) -> Request:
        """A request with a new session id. Raises Invalid if the prompt cannot be filled in."""
        given = case.vars
        if case.columns:
            given = {name: value for name, value in case.columns.items() if name not in self._withheld} | given
        messages = [*case.messages, {"role": "user", "content": case.input}]
        session_id = f"{self._random.getrandbits(128):032x}"
        request = Request(case.id, case.input, given, list(case.context), self._prompt, messages, session_id, sample)
        if self._template.is_constant:
            return request
        return replace(request, prompt=self._template.text(variables_of(request)))


def variables_of(request: Request) -> Variables:
    return Variables.of(
        request.vars,
        id=request.id,
        input=request.input,
        context=request.context,
        prompt=request.prompt,
        messages=request.messages,
        session_id=request.session_id,
    )
