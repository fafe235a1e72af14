"""The suite that stands in where AiEvalGate's files are run with no suite file."""

import re
from pathlib import Path
from typing import Any

from evalgate.core.errors import EvalGateError
from evalgate.suite.aievalgate.detect import pack_kind


def stand_in_suite(pack: Path | None, target: str | None) -> dict[str, Any]:
    """With no pack, its cases come from --scenario."""
    cases = [pack.name] if pack else []
    if target is not None:
        kind, value = target_of(target)
        return {"targets": {kind: {kind: value}}, "cases": cases}
    if pack and pack_kind(pack) == "records":
        return {"targets": {"recorded": {"recorded": pack.name}}, "cases": cases}
    raise EvalGateError(
        "Scenarios need a system to answer them. Add --target with a URL, a function as file.py:name, "
        "or a file of run results; or name a target in evalgate.yaml."
    )


def target_of(written: str) -> tuple[str, str]:
    if re.match(r"(?i)https?://", written):
        return "http", written
    return "python" if re.search(r"\.py:[\w.]+$", written) else "recorded", str(Path(written).absolute())
