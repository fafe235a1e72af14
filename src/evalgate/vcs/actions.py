"""What a runner of GitHub Actions tells a step, and the files through which the step answers."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evalgate.core.errors import EvalGateError


class _Head(Struct, frozen=True):
    sha: str


class _Pull(Struct, frozen=True):
    number: int
    head: _Head


class _MergeGroup(Struct, frozen=True):
    base_sha: str


class Event(Struct, frozen=True):
    action: str = ""
    pull_request: _Pull | None = None
    merge_group: _MergeGroup | None = None


class _Need(Struct):
    result: str


class Runner:
    """Elsewhere than on a runner it knows nothing, and writes nothing."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self.is_present = values.get("GITHUB_ACTIONS") == "true"
        self.run = values.get("GITHUB_RUN_ID", "")
        self.base_branch = values.get("GITHUB_BASE_REF")
        self.event = Event()
        with suppress(KeyError, OSError, msgspec.DecodeError):
            self.event = msgspec.json.decode(Path(values["GITHUB_EVENT_PATH"]).read_bytes(), type=Event)
        # Whether an earlier run may have tested this very commit.
        self.may_repeat = values.get("GITHUB_RUN_ATTEMPT", "1") != "1" or self.event.action == "edited"

    def run_url(self) -> str | None:
        server, repository = self.values.get("GITHUB_SERVER_URL"), self.values.get("GITHUB_REPOSITORY")
        return f"{server}/{repository}/actions/runs/{self.run}" if server and repository and self.run else None

    def results(self) -> dict[str, str]:
        """How each earlier job ended: success, failure, cancelled or skipped."""
        try:
            needs = msgspec.json.decode(self.values.get("EVALGATE_NEEDS") or "{}", type=dict[str, _Need])
        except msgspec.DecodeError as error:
            raise EvalGateError(f"Cannot read EVALGATE_NEEDS: {error}. Set it to ${{{{ toJSON(needs) }}}}.") from None
        return {job: need.result for job, need in needs.items()}

    def add_summary(self, markdown: str) -> None:
        with suppress(OSError):  # it only shows the verdict
            self._append("GITHUB_STEP_SUMMARY", markdown)

    def set_output(self, name: str, word: str) -> None:
        try:
            self._append("GITHUB_OUTPUT", f"{name}={word}\n")
        except OSError as error:
            where = self.values["GITHUB_OUTPUT"]
            raise EvalGateError(
                f"Cannot write the output {name} to GITHUB_OUTPUT, {where}: {error.strerror}."
            ) from None

    def _append(self, variable: str, text: str) -> None:
        if path := self.values.get(variable):
            with Path(path).open("a", encoding="utf-8", errors="replace") as file:
                file.write(text)
