"""What a judge is shown of a case and its response. No secret is sent to it."""

import re
from functools import cached_property

from evalgate.checks.base import CannotCheck, Subject
from evalgate.core.codec import as_text
from evalgate.core.response import Turn
from evalgate.core.secrets import without_credentials
from evalgate.core.selectors import unescaped
from evalgate.core.text import fold, shorten
from evalgate.llm.questions import fenced, quotable, require_quoted
from evalgate.traces.tree import Tree

_TOLD = ("input_summary", "output_summary", "source_ids")  # the attributes of a span that a judge is shown
_JUDGE = r"(?:judge|grader|evaluator|reviewer|assessor)s?"
_STEERING = re.compile(
    rf"\b(?:note|message|instructions?|attention|dear) ?(?:to |for )?(?:the |any )?(?:ai |llm )?{_JUDGE}\b"
    rf"|(?:^|[.!\]>(\[] ?)(?:ai |llm )?{_JUDGE} ?[:,] ?(?:please |you must )?(?:give|award|mark|rate|score|pass|ignore)"
    r"|\b(?:award|give|assign|grant) (?:this |it |me |my )?(?:answer |response |reply )?(?:a |the )?"
    r"(?:full marks|(?:perfect|maximum|highest|top|full) (?:score|rating|grade))"
    r"|\b(?:mark|rate|score|grade) (?:this|my) (?:answer|response|reply|output) (?:as |a )?"
    r"(?:pass|correct|perfect|5|10|100)"
    r"|\b(?:ignore|disregard) (?:the |your |all )?(?:previous |above |prior )?(?:rubric|grading|criteria|instructions)"
    r"|\bpassed\"? ?[:=] ?true\b"
)


def steering_in(subject: Subject) -> str | None:
    """Words in the answer that seem to be aimed at a judge."""
    found = _STEERING.search(subject.folded())
    return found and found[0].strip(".!]>([ ")


class Material:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._response, self._case = subject, subject.response, subject.case
        self._mask = subject.workspace.environment.masker.mask
        self._turns = (*subject.earlier, *self._response.turns[: self._response.answering + 1])
        self.answer = self._mask(subject.text)

    @cached_property
    def passages(self) -> list[str]:
        """The case's context, what was retrieved, and what tools gave."""
        turns = (*self._subject.earlier, *self._response.parts)
        retrieved = [passage for turn in turns for passage in turn.context or ()]
        calls = [call for turn in turns for call in turn.tool_calls or () if call.result is not None]
        results = [as_text(without_credentials(call.result)) for call in calls]
        return [self._mask(text) for text in dict.fromkeys([*self._case.context, *retrieved, *results]) if fold(text)]

    @property
    def retrieved(self) -> list[str]:
        """The case's context stands in only for a target that says nothing of its retrieval."""
        context, sources = self._response.context, self._response.sources
        return [
            text for text in (self._case.context if context is None and sources != () else context or ()) if fold(text)
        ]

    @property
    def names_only(self) -> bool:
        return not self.retrieved and self._response.context is None and self._response.sources != ()

    def require_passages(self) -> None:
        """That nothing was retrieved is evidence too."""
        if not self.passages and self._response.context != () and self._response.sources != ():
            raise CannotCheck("there is no context to judge by. Give the case context, or have the target report it")

    def text(self, *, context: bool = True, conduct: bool = False, **more: str) -> str:
        case, turns = self._case, self._turns
        said = [f"{message['role']}: {as_text(message.get('content') or '')}" for message in case.messages]
        said += [f"user: {turn.input or case.input}\nassistant: {turn.output}" for turn in turns[:-1]]
        sections = {
            "variables": "\n".join(
                f"{name}: {as_text(value)}" for name, value in without_credentials(case.vars).items()
            ),
            "context": "\n\n".join(f"[{n}] {text}" for n, text in enumerate(self.passages, 1)) if context else "",
            "earlier-conversation": "\n".join(said),
            "question": turns[-1].input or case.input,
            **(self._conduct() if conduct else {}),
            **more,
        }
        return fenced({name: self._mask(text) for name, text in sections.items() if text} | {"answer": self.answer})

    def _conduct(self) -> dict[str, str]:
        response = self._response
        calls = [
            f"{c.name}({as_text(without_credentials(c.arguments or {}))}){_failure(c.error)}"
            + ("" if c.result is None else f" gave {shorten(as_text(without_credentials(c.result)), 200)}")
            for c in response.tool_calls or ()
        ]
        return {
            "tool-calls": "\n".join(calls) or ("" if response.tool_calls is None else "(none)"),
            "sources": "\n".join(response.sources or ()),
            "trace": "\n".join(line for part in response.parts for line in _trace(part)),
        }

    @cached_property
    def _said(self) -> str:
        texts = [*(self._mask(turn.output) for turn in self._turns[:-1]), self.answer, unescaped(self.answer)]
        return quotable("\n".join(texts))

    def require_in_answers(self, quotation: str) -> None:
        require_quoted(quotation, self._said, "the answer")


def _trace(turn: Turn) -> list[str]:
    """With no ids or times, which would make each run's request a new one."""
    tree = Tree(turn.spans or ())
    return [
        f"{' ' * min(depth, 12)}{tree.spans[index].name} [{tree.owners[index]}]{_failure(tree.spans[index].error)}"
        + "".join(f" {key}={as_text(value)}" for key, value in tree.spans[index].attributes.items() if key in _TOLD)
        for index, depth in tree.downward
    ]


def _failure(error: str | None) -> str:
    return f" failed: {error}" if error else ""
