"""The file beside a suite that keeps its calibrations."""

from pathlib import Path

import msgspec

from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.core.judging import Calibration
from evalgate.files.text import mistake_in, read_text
from evalgate.gate.judges import question_of

FILE = "evalgate.calibration.json"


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
