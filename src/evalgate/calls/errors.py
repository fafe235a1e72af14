"""How a call can go wrong, which decides what happens next."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum, auto
from math import isfinite

from evalgate.core.errors import EvalGateError

_BAD_KEY = re.compile(r"(?i)api.key (is )?not valid|(invalid|incorrect).api.key")  # Google and xAI say so under 400


class Fault(Enum):
    REQUEST = auto()  # this request cannot be answered
    PASSING = auto()  # it may be answered if it is sent again
    THROTTLED = auto()  # the server asks for it later
    TIMEOUT = auto()
    UNAVAILABLE = auto()  # the server, or a gateway, says that it is down
    UNREACHABLE = auto()
    REFUSED = auto()  # a wrong key, or no credit
    DECLINED = auto()  # a wrong address or model if no call succeeds; otherwise a firewall, say

    @property
    def retried(self) -> bool:
        return self in (Fault.PASSING, Fault.UNAVAILABLE, Fault.UNREACHABLE)


class CallError(Exception):
    """A call gave no usable reply."""

    def __init__(self, message: str, fault: Fault = Fault.REQUEST, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.given_up = False
        self.status: int | None = None
        self.tools: list[str] = []  # that the reply shows to have been called before it failed


class CallsStopped(EvalGateError):
    """So many calls in a row failed that no more are made."""


def status_error(status: int, message: str, headers: Mapping[str, str]) -> CallError:
    """The error for an HTTP status that is not a success."""
    error = CallError(message, _fault_of(status, message), _retry_after(headers))
    error.status = status
    return error


def _fault_of(status: int, message: str) -> Fault:
    if status in (401, 402, 407):
        return Fault.REFUSED
    if status in (403, 404, 405) or 300 <= status < 400 or (status == 400 and _BAD_KEY.search(message)):
        return Fault.DECLINED
    if status == 429:  # OpenAI also answers 429 when the credit is spent, which waiting does not cure
        return Fault.REFUSED if "insufficient_quota" in message else Fault.THROTTLED
    if status in (502, 503, 504, 529):
        return Fault.UNAVAILABLE
    return Fault.PASSING if status >= 500 or status == 408 else Fault.REQUEST


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if isfinite(seconds := float(headers.get(name, "")) / per_second):
                return max(0.0, seconds)
    with suppress(ValueError, TypeError):
        when = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(0.0, (when - datetime.now(UTC)).total_seconds())
    return None
