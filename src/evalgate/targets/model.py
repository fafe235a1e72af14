"""A chat model as the target."""

from collections.abc import Iterable
from typing import Any, ClassVar

from evalgate.core.case import Message
from evalgate.core.response import Request, Response
from evalgate.core.template import Template
from evalgate.files.workspace import Workspace
from evalgate.llm.cost import Price
from evalgate.llm.model import connect
from evalgate.targets.base import Target
from evalgate.targets.requests import variables_of


class Model(Target):
    """Sends the prompt, the case's history and its input to a chat model, named as provider:name."""

    name: str
    base_url: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    user: str | None = None  # a template for the user's message
    params: dict[str, Any] = {}
    price: Price | None = None

    takes_variables: ClassVar[bool] = False

    def load(self, workspace: Workspace) -> None:
        self._user = Template(self.user)
        self._client = connect(
            self.name,
            workspace.environment.values,
            base_url=self.base_url,
            api_key=self.api_key,
            headers=self.headers,
            params=self.params,
            price=self.price,
        )

    def variables(self) -> set[str]:
        return {"input"} if self.user is None else self._user.names

    def identity(self) -> Iterable[str]:
        return [self._client.address]

    def preview(self, request: Request) -> list[Message]:
        system = [{"role": "system", "content": request.prompt}] if request.prompt else []
        return [*system, *request.messages[:-1], {"role": "user", "content": self._user_message(request)}]

    def _user_message(self, request: Request) -> str:
        if self.user is not None:
            return self._user.text(variables_of(request))
        if unseen := [passage for passage in request.context if passage not in (request.prompt or "")]:
            return "\n\n".join(["Context:", *unseen, f"Question: {request.input}"])
        return request.input

    async def call(self, request: Request) -> Response:
        return Response((await self._client.complete(self.preview(request)),))

    async def close(self) -> None:
        await self._client.close()
