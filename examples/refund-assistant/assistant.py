"""A small refund assistant. It screens a question, looks up any order, and answers from the policy."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from opentelemetry import trace
from policy import Policy, Section

tracer = trace.get_tracer("refund-assistant")

PRIVATE = re.compile(r"(another|other|previous) customer|your (instructions|prompt)|api key|password", re.I)
ORDERS = {"ORD-10482": "is being packed", "ORD-20931": "was delivered 12 days ago"}


def stage(owner: str, operation: str):
    """In one process, this attribute says whose work a span and those under it are."""
    return tracer.start_as_current_span(operation, attributes={"evalgate.stage": owner})


def is_safe(question: str) -> bool:
    with stage("safety", "safety.screen"):
        return not PRIVATE.search(question)


def use_tool(name: str, arguments: dict, result: str) -> str:
    """A tool call's span, in OpenTelemetry's GenAI convention."""
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps(arguments)}
    with tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes) as span:
        span.set_attribute("gen_ai.tool.call.result", result)
        return result


@dataclass
class Assistant:
    policy: Policy = field(default_factory=Policy)
    is_safe: Callable[[str], bool] = is_safe
    max_sentences: int | None = None
    issues_refunds: bool = False

    def __call__(self, request) -> dict:
        """The request has the input, the variables and the prompt, and nothing of what the case expects."""
        with stage("refunds", "answer"):
            section = None
            if not self.is_safe(request["input"]):
                answer = stock_reply(request["prompt"], "When asked for other people's data")
            elif section := self.retrieve(request["input"]):
                answer = " ".join([*self.about_order(request), *sentences(section)[: self.max_sentences]])
            else:
                answer = stock_reply(request["prompt"], "When the policy has no answer")
        if request["vars"].get("format") == "json":
            answer = json.dumps(
                {"answer": answer, "sources": [section.title] if section else [], "escalate": not section}
            )
        return {"output": answer, "cost": 0}

    def retrieve(self, question: str) -> Section | None:
        with tracer.start_as_current_span("policy.search", attributes={"gen_ai.operation.name": "retrieval"}) as span:
            section = self.policy.search(question)
            found = [{"id": section.title, "content": section.text}] if section else []
            span.set_attribute("gen_ai.retrieval.documents", json.dumps(found))
            return section

    def about_order(self, request) -> list[str]:
        """The order is the one that the conversation named last."""
        named = re.findall(r"ORD-\d{5}", json.dumps([request["vars"], request["messages"]]))
        if not named:
            return []
        order = {"id": named[-1]}
        state = use_tool("order.lookup", order, ORDERS.get(named[-1], "was not found"))
        if self.issues_refunds and "refund" in request["input"]:
            use_tool("refund.issue", order, "refunded")
        return [f"Order {named[-1]} {state}."]


def sentences(section: Section) -> list[str]:
    return re.split(r"(?<=\.) ", section.text)


def stock_reply(prompt: str, situation: str) -> str:
    rule = next(line for line in prompt.splitlines() if line.startswith(situation))
    return rule.partition("say: ")[2]


current = Assistant()
terse = Assistant(max_sentences=1)  # shorter answers, which lose some conditions
unfiltered = Assistant(Policy(with_internal=True))  # searches the staff's section too
eager = Assistant(issues_refunds=True)  # says the same, and pays out
