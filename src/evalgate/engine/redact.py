"""Making results fit to store: no secret, and no endless reason."""

from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from evalgate.core.codec import all_text, map_text
from evalgate.core.response import Turn
from evalgate.core.result import Result
from evalgate.core.secrets import Masker, may_hold_credentials, without_credentials
from evalgate.core.text import shorten

MAX_REASON = 600  # characters


def redact(results: list[Result], masker: Masker) -> list[Result]:
    """Most results need no change, and one look at all of them together shows that."""
    if not _need_change(results, masker):
        return results
    return [_redacted(result, masker) if _need_change([result], masker) else result for result in results]


def redact_reason(reason: str, masker: Masker) -> str:
    return shorten(masker.mask(reason), MAX_REASON)  # in this order, so that no secret is cut in two


def _need_change(results: list[Result], masker: Masker) -> bool:
    texts = [check.reason for result in results for check in result.checks]
    texts += [result.reason for result in results]
    if max(map(len, texts)) > MAX_REASON:
        return True
    texts += [check.log for result in results for check in result.checks if check.log]
    texts += [note.reply + (note.fault or "") for result in results for note in result.judgements]
    detailed = []
    for turn in [turn for result in results if result.response for turn in result.response.parts]:
        texts += turn.output, turn.reasoning or ""
        if _has_details(turn):
            detailed.append(turn)
    details = all_text(detailed) if detailed else ""
    return may_hold_credentials(details) or masker.may_see_one_in("\n".join([*set(texts), details]))


def _has_details(turn: Turn) -> bool:
    evidence = turn.tool_calls or turn.sources or turn.context or turn.spans or turn.evidence_gap
    return bool(evidence or turn.metadata or turn.input) or turn.structured_output is not UNSET


def _redacted(result: Result, masker: Masker) -> Result:
    response = result.response
    if response is not None:
        turns = tuple(_redacted_turn(turn, masker) for turn in response.turns)
        response = replace(response, turns=turns, whole=response.whole and _redacted_turn(response.whole, masker))
    checks = tuple(
        replace(
            check,
            reason=redact_reason(check.reason, masker),
            log=check.log and masker.mask(check.log),
            detail=check.detail and map_text(msgspec.to_builtins(check.detail), masker.mask),
        )
        for check in result.checks
    )
    notes = tuple(
        replace(n, reply=masker.mask(n.reply), fault=n.fault and masker.mask(n.fault)) for n in result.judgements
    )
    return replace(
        result, reason=redact_reason(result.reason, masker), checks=checks, response=response, judgements=notes
    )


def _redacted_turn(turn: Turn, masker: Masker) -> Turn:
    def data(value: Any) -> Any:
        """In the target's own data, a key can be a secret too, or name one."""
        return without_credentials(map_text(value, masker.mask, keys=True))

    turn = msgspec.convert(map_text(msgspec.to_builtins(turn), masker.mask), Turn)
    calls = [replace(call, arguments=data(call.arguments), result=data(call.result)) for call in turn.tool_calls or ()]
    return replace(
        turn,
        tool_calls=turn.tool_calls and tuple(calls),
        spans=turn.spans and tuple(replace(span, attributes=data(span.attributes)) for span in turn.spans),
        metadata=data(turn.metadata),
        structured_output=data(turn.structured_output),
    )
