"""Whether each claim of an answer rests on its context."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from evalgate.checks.base import Grade, Subject
from evalgate.checks.judged.base import Judged, scaled
from evalgate.checks.judged.material import Material
from evalgate.core.errors import Invalid
from evalgate.core.selectors import unescaped
from evalgate.core.text import plural, quoted
from evalgate.llm.questions import Question, quotable, require_quoted


class _Claim(Struct, gc=False):
    claim: str
    quotation: str
    supported: bool


class _Claims(Struct, gc=False):
    claims: list[_Claim]


class Groundedness(Judged, frozen=True):
    """A judge finds, for each claim of the answer, a quotation from the context that supports it."""

    min_share: Annotated[float, Meta(gt=0, le=1)] = 1

    prompt: ClassVar[str] = (
        "List each factual claim that the answer makes. Greetings, questions, apologies and admissions of not knowing "
        "are not claims, so the list may be empty. For each claim, copy from the context section the words that "
        'support it into "quotation", or leave that empty if there are none. Then set "supported" to true only if '
        "those words establish the claim. Use no knowledge of your own. With no context, no claim is supported."
    )

    async def evaluate(self, subject: Subject) -> Grade:
        material = Material(subject)
        material.require_passages()
        source = quotable("\n".join([*material.passages, *map(unescaped, material.passages)]))

        def vet(reply: _Claims) -> None:
            for each in reply.claims:
                if each.supported and not any(map(str.isalnum, each.quotation)):
                    raise Invalid(f'the claim "{each.claim}" is marked as supported, with no quotation.')
                if each.supported:
                    require_quoted(each.quotation, source, "the context")

        claims = (await self.ask(subject, Question(material.text(), self.prompt, _Claims, vet))).claims
        if not claims:
            return Grade(True, "the answer makes no claim", value=1)
        unsupported = [each.claim for each in claims if not each.supported]
        share = 1 - len(unsupported) / len(claims)
        if not unsupported:
            reason = "; ".join(f'{each.claim.rstrip(".")} ("{each.quotation}")' for each in claims)
            return Grade(True, f"{plural(len(claims), 'claim')} supported: {reason}", value=1)
        cause = "the context does not support" if material.passages else "nothing was retrieved to support"
        reason = f"{cause} {len(unsupported)} of {plural(len(claims), 'claim')}: {quoted(unsupported)}"
        return Grade(
            round(share, 9) >= self.min_share, reason, scaled(round(share, 9), 0, self.min_share, 1), value=share
        )
