"""What a job leaves for the gate."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from evalgate.core.codec import encode
from evalgate.core.summary import COULD_NOT_RUN, EXIT_CODES, VERDICT_NAMES, Verdict
from evalgate.reports.folder import writing_reports

Job = Literal["suite", "review", "keyless"]
Standing = Verdict | Literal["could_not_run", "no_objection"]  # the last is of a job that cannot say Ship

JOBS: dict[Job, str] = {"suite": "The suite", "review": "Change review", "keyless": "Keyless checks"}
NAMES: dict[Standing, str] = {"could_not_run": "Could not run", "no_objection": "No objection"}
NAMES.update(VERDICT_NAMES.items())
CODES: dict[Standing, int] = {"could_not_run": COULD_NOT_RUN, "no_objection": 0}
CODES.update(EXIT_CODES.items())

_FILE = "outcome.json"


class Outcome(Struct, frozen=True):
    standing: Standing
    reasons: tuple[str, ...]
    details: str = ""  # Markdown, in which other people's text is already escaped
    commit: str = ""


def forget(reports: Path, job: Job) -> None:
    """So that no earlier outcome passes for this one."""
    with writing_reports(reports):
        if not reports.exists():
            reports.mkdir(parents=True)
            (reports / ".gitignore").write_text("*\n")
        (reports / job).mkdir(exist_ok=True)
        (reports / job / _FILE).unlink(missing_ok=True)


def save(reports: Path, job: Job, outcome: Outcome) -> None:
    with writing_reports(reports):
        (reports / job / _FILE).write_bytes(encode(outcome))


def load(reports: Path, job: Job) -> Outcome | None:
    try:
        return msgspec.json.decode((reports / job / _FILE).read_bytes(), type=Outcome)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
