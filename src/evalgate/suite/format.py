"""The suite format, as users write it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from evalgate.core.case import Category, KnownFailure, Message, Priority, Selection
from evalgate.core.policy import Policy

SPLIT = ("tags", "expected_keywords", "forbidden_keywords", "expected_failures")  # one text is read as a typed list
LogField = Literal["id", "input", "output", "model", "latency_ms", "timestamp", "history", "context", "tool_calls"]

RULES, FOUND = "evals", "found-"  # the folder of the rules that findings become, and the start of their names
MAX_TURNS = 1000
MAX_SAMPLES = 1000
MAX_CONCURRENCY = 4096

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Samples = Annotated[int, Meta(ge=1, le=MAX_SAMPLES)]
Concurrency = Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY)]


class Packs(Struct, frozen=True, forbid_unknown_fields=True):
    """AiEvalGate's files: packs of scenarios, a gate policy and service-boundary contracts."""

    scenarios: tuple[str, ...] = ()
    policy: str | None = None
    boundaries: tuple[str, ...] = ()


class Production(Struct, frozen=True, forbid_unknown_fields=True):
    """Where the application's logs are, and what a scan of them may use."""

    logs: tuple[str, ...] = ()  # files or globs, a PostgreSQL URL, or clickhouse
    table: str = "llm_call_logs"
    columns: dict[LogField, str] = {}  # our name: the log's
    documents: tuple[str, ...] = ()
    web: bool = True  # where NIMBLE_API_KEY is set
    judge_budget: Annotated[int, Meta(ge=0, le=100_000)] = 200  # groups of rows, in each scan
    rules: str = RULES  # the folder of the cases that findings became
    tries: Annotated[int, Meta(ge=1, le=20)] = 3  # edits of the prompt, for each finding


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """An EvalGate suite: cases, targets and a policy."""

    name: Name | None = None
    description: str = ""
    targets: dict[str, Any] = {}
    cases: list[Any] = []
    checks: list[Any] = []
    judge: Any = None
    judges: dict[str, Any] = {}
    embeddings: Any = None
    reviewers: list[Any] = []
    production: Production | None = None
    select: Selection = Selection()
    policy: Policy = field(default_factory=Policy)
    samples: Samples = 1
    concurrency: Concurrency = 16
    aievalgate: Packs = Packs()


class CaseFile(Struct, frozen=True, forbid_unknown_fields=True):
    """A file of cases, or a glob of them, and how to read it."""

    file: str
    columns: dict[str, str] = {}  # our name: the file's
    sheet: str | None = None
    list_separator: Annotated[str, Meta(min_length=1)] | None = None


class WrittenTurn(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """One message of the user's, with the checks on the reply to it."""

    input: str
    expected_keywords: list[str] = []
    forbidden_keywords: list[str] = []
    checks: list[Any] = []


class WrittenCase(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """One input, with what a good response must satisfy."""

    id: str | None = None
    input: str | None = None
    messages: tuple[Message, ...] = ()
    turns: Annotated[list[Any], Meta(max_length=MAX_TURNS)] = []
    vars: dict[str, Any] = {}
    context: tuple[str, ...] = ()
    category: Category = "quality"
    priority: Priority = "medium"
    tags: tuple[str, ...] = ()
    description: str = ""
    expected_keywords: list[str] = []
    forbidden_keywords: list[str] = []
    checks: list[Any] = []
    expected_failures: tuple[str, ...] = ()
    known_failure: KnownFailure | None = None
    archived: bool = False
