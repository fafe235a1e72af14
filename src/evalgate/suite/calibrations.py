"""The file beside a suite that keeps its calibrations, and which of them hold for a run."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evalgate.checks.base import Check
from evalgate.core.case import Spec
from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.core.judging import Calibration
from evalgate.files.text import mistake_in, read_text
from evalgate.gate.judges import name_of, question_of

FILE = "evalgate.calibration.json"


class Calibrations:
    """Is shown each check of a run. It is false if none is saved."""

    def __init__(self, root: Path) -> None:
        self._saved = {question_of(each.check): each for each in read_calibrations(root)}
        self._used: dict[bytes, Check] = {}

    def __bool__(self) -> bool:
        return bool(self._saved)

    def note(self, spec: Spec, check: Check) -> None:
        if self._saved and (question := question_of(spec)) in self._saved:
            self._used[question] = check

    def of_run(self, suite_checks: Iterable[Spec], identity_of: Callable[[Check], str]) -> tuple[Calibration, ...]:
        """One is void if its judge has changed, or if a suite-wide check of its name now asks something else."""
        used = [(self._saved[question], check) for question, check in self._used.items()]
        current = [replace(saved, void=saved.judge != identity_of(check)) for saved, check in used]
        reworded = set(map(name_of, suite_checks)) - {name_of(each.check) for each in current}
        outdated = [replace(each, void=True) for each in self._saved.values() if name_of(each.check) in reworded]
        return (*current, *outdated)


def read_calibrations(root: Path) -> list[Calibration]:
    path = root / FILE
    try:
        saved = msgspec.json.decode(read_text(path), type=list[Calibration]) if path.exists() else []
    except ValueError as error:
        raise mistake_in(path, None, f"{error}. Remove the file, and calibrate again.") from None
    for each in saved:
        cells = tp, fn, fp, tn = msgspec.structs.astuple(each.confusion)
        if min(cells) < 0 or each.crowding < 1 or not (tp + fn and fp + tn):
            raise mistake_in(path, None, "its counts were edited. Remove the file, and calibrate again.")
    return saved


def save_calibration(root: Path, calibration: Calibration) -> Path:
    """It replaces an earlier one of the same check."""
    others = [each for each in read_calibrations(root) if question_of(each.check) != question_of(calibration.check)]
    try:
        (root / FILE).write_bytes(msgspec.json.format(encode([*others, calibration]), indent=2) + b"\n")
    except OSError as error:
        raise EvalGateError(f"Cannot write {root / FILE}: {error.strerror}.") from None
    return root / FILE
