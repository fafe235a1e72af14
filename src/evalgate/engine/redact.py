"""Making results fit to store: no secret, and no endless reason."""

import msgspec
from msgspec.structs import replace

from evalgate.core.codec import map_text
from evalgate.core.response import Response
from evalgate.core.result import Result
from evalgate.core.secrets import Masker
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
    for turn in [turn for result in results if result.response for turn in result.response.turns]:
        texts += turn.output, turn.reasoning or ""
        if turn.tool_calls or turn.sources or turn.metadata:
            map_text(msgspec.to_builtins([turn.tool_calls, turn.sources, turn.metadata]), texts.append, keys=True)
    return masker.sees_one_in("\n".join(texts))


def _redacted(result: Result, masker: Masker) -> Result:
    response = result.response
    if response is not None:
        response = msgspec.convert(map_text(msgspec.to_builtins(response), masker.mask), Response)
        turns = (replace(turn, metadata=map_text(turn.metadata, masker.mask, keys=True)) for turn in response.turns)
        response = Response(tuple(turns))
    checks = tuple(replace(check, reason=redact_reason(check.reason, masker)) for check in result.checks)
    return replace(result, reason=redact_reason(result.reason, masker), checks=checks, response=response)
