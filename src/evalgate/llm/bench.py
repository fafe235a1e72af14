"""The judges and reviewers of a run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evalgate.calls.budget import Budget
from evalgate.core.convert import convert
from evalgate.core.errors import Invalid, unknown
from evalgate.core.judging import DEFAULT_JUDGE, EMBEDDINGS, Persona, reviewer_key
from evalgate.core.policy import Policy
from evalgate.files.environment import Environment
from evalgate.llm.judge import Judge, JudgeSettings, Replies
from evalgate.llm.model import is_provider

MODEL_VARIABLE = "AI_EVAL_REVIEW_MODEL"

_UNSET = {
    DEFAULT_JUDGE: f'no judge is configured. Add judge: "provider:name" to the suite, or set {MODEL_VARIABLE}.',
    EMBEDDINGS: 'no embedding model is configured. Add embeddings: "provider:name" to the suite.',
}


class Bench:
    """`settings` has each judge's options by its name, with `${NAME}` unexpanded. A judge is made when it is needed."""

    def __init__(
        self,
        settings: Mapping[str, dict[str, Any]],
        personas: Sequence[Persona],
        policy: Policy,
        environment: Environment,
        concurrency: int,
        cache: Replies | None = None,
        budget: Budget | None = None,
        on_seat: Callable[[str, Judge], None] = lambda *_: None,
    ) -> None:
        self._cache, self._budget, self._on_seat = cache, budget, on_seat
        self._settings, self._environment, self._concurrency = settings, environment, concurrency
        self.personas = {reviewer_key(persona.name): persona for persona in personas}
        self.policy = policy
        self.masker = environment.masker
        self.seated: dict[str, Judge] = {}

    def judge(self, name: str) -> Judge:
        """By its name in the suite, or its model's. Raises Invalid."""
        if name not in self.seated:
            settings = convert(self._environment.expand(self.options(name)), JudgeSettings)
            self.seated[name] = Judge(settings, self._environment.values, self._concurrency, self._cache, self._budget)
            self._on_seat(name, self.seated[name])
        return self.seated[name]

    def options(self, name: str) -> dict[str, Any]:
        if name in self._settings:
            return self._settings[name]
        if name in _UNSET:
            raise Invalid(_UNSET[name])
        provider = name.partition(":")[0]
        if ":" not in name or not is_provider(provider):
            raise Invalid(unknown("judge", name, [*self._settings, "provider:name"]))
        default = self._settings.get(DEFAULT_JUDGE, {"model": ""})
        if self._environment.expand(default["model"]).partition(":")[0] != provider:
            return {"model": name}
        return {option: value for option, value in default.items() if option != "price"} | {"model": name}

    async def close(self) -> None:
        for judge in self.seated.values():
            await judge.client.close()


def judge_from_variables(values: Mapping[str, str]) -> dict[str, Any] | None:
    """The judge that AiEvalGate's variables name. Raises Invalid."""
    kind = values.get("AI_EVAL_JUDGE", "").strip().lower()
    if not (model := (values.get(MODEL_VARIABLE) or (kind and values.get("BITNET_MODEL")) or "").strip()):
        return None
    if not kind and ":" in model and is_provider(model.partition(":")[0]):
        return {"model": model}
    if kind in ("", "anthropic"):
        return {"model": f"anthropic:{model.removeprefix('anthropic:')}"}
    if kind not in ("openai", "openai-compatible", "bitnet", "local"):
        raise Invalid(f'AI_EVAL_JUDGE is "{kind}". Use anthropic or openai.')
    if not (url := values.get("AI_EVAL_OPENAI_BASE_URL") or values.get("BITNET_URL")):
        raise Invalid(f"AI_EVAL_JUDGE={kind} needs AI_EVAL_OPENAI_BASE_URL.")
    base_url = url.rstrip("/").removesuffix("/v1") + "/v1"
    return {"model": f"openai:{model}", "base_url": base_url, "api_key": "${AI_EVAL_OPENAI_API_KEY:-none}"}
