"""A case that declares the checks which it must fail."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from evalgate.core.result import CheckResult
from evalgate.core.text import quoted

NAME = "expected_failures"
_TURN = re.compile(r" \(turn \d+\)")


def covers(declared: str, name: str) -> bool:
    """A check's name stands for all of its results: "tools" for "tools: order" and for "tools (turn 2)"."""
    return any(each == declared or each.startswith(f"{declared}: ") for each in (name, _TURN.sub("", name)))


def as_declared(declared: Sequence[str], checks: Sequence[CheckResult]) -> list[CheckResult]:
    """A declared failure becomes a pass, and any departure blocks. Doing it twice changes nothing."""
    judged = []
    for check in checks:
        if check.status == "failed" and any(covers(name, check.name) for name in declared):
            check = replace(check, status="passed", expected=True)
        if check.status == "passed":
            judged.append(replace(check, score=100.0))
        elif (check.name, check.step) != (NAME, -1):
            judged.append(replace(check, on_fail="block") if check.status == "failed" else check)
    settled = [check.name for check in judged if check.expected or check.status == "error"]
    if unmet := [name for name in declared if not any(covers(name, other) for other in settled)]:
        judged.append(
            CheckResult(NAME, "failed", 0, f"{quoted(unmet)} should have failed, and did not", "quality", "block")
        )
    return judged
