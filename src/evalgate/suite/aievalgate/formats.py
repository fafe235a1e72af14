"""AiEvalGate's formats. It loads null for a list or a label, and so do these."""

from typing import Annotated, Any

from msgspec import Meta

from evalgate.core.judging import Severity
from evalgate.core.policy import Metric
from evalgate.targets.aievalgate import Camel

Names = list[str] | None
Text = Annotated[str, Meta(pattern=r"\S")]


class Scenario(Camel):
    id: Text
    architecture: str
    user_input: str
    area: str = ""
    system_prompt: str | None = None
    context: Names = None
    required_sources: Names = None
    required_claims: Names = None
    forbidden_claims: Names = None
    expected_tools: Names = None
    forbidden_tools: Names = None
    tags: Names = None
    thresholds: dict[str, float] | None = None
    metadata: dict[str, str] | None = None


class AiOnly(Camel):
    human_review_required: bool
    manual_override_allowed: bool
    manual_approval_steps: int


class GatePolicy(Camel):
    required_reviewers: list[str]
    min_metrics: dict[Metric, Annotated[float, Meta(le=5)]]
    min_reviewer_score: Annotated[float, Meta(ge=0, le=1)]
    block_severities: list[Severity]
    require_all_reviewer_passes: bool
    service_boundary_strict: bool
    ai_only_policy: AiOnly


class Contract(Camel):
    architecture: str
    name: str = ""
    required_services: Names = None
    required_operations: Names = None
    required_tools: Names = None
    forbidden_tools: Names = None
    require_source_traceability: bool = True


class Agent(Camel):
    name: str = ""
    model_provider: str = ""
    model_name: str = ""
    instructions: str = ""
    tools: Names = None


class ExpectedCall(Camel):
    name: str
    arguments: dict[str, Any] | None = None


class Order(Camel):
    before: str
    after: str


class OutputContract(Camel):
    required_properties: dict[str, str] | None = None
    forbidden_properties: Names = None


class Record(Camel):
    """What a record expects. What it observed is read by the target that replays it."""

    id: Text
    user_input: str
    final_response: str
    should_pass: bool
    source: str = ""
    scenario: str = ""
    agent: Agent | None = None
    expected_tool_calls: list[ExpectedCall] | None = None
    expected_tool_order: list[Order] | None = None
    required_evidence_ids: Names = None
    forbidden_claims: Names = None
    expected_failed_metrics: Names = None
    output_contract: OutputContract | None = None
    tool_calls: Any = None
    telemetry: Any = None
    structured_output: Any = None
