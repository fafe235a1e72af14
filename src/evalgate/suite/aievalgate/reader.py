"""Reading packs, with the policy and the contracts that go with them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from evalgate.core.convert import convert, convert_quickly, require_mapping
from evalgate.core.errors import Invalid, Mistakes
from evalgate.core.policy import THRESHOLDS, Policy
from evalgate.core.text import letters_of
from evalgate.files.json import TooBig, json_items, jsonl_items
from evalgate.files.text import mistake_in, shown
from evalgate.files.workspace import Workspace
from evalgate.suite.aievalgate.detect import pack_kind
from evalgate.suite.aievalgate.formats import Contract, GatePolicy, Record, Scenario
from evalgate.suite.aievalgate.policy import joined
from evalgate.suite.aievalgate.records import case_of_record
from evalgate.suite.aievalgate.scenarios import case_of_scenario
from evalgate.suite.format import Packs

T = TypeVar("T")

_OBSERVED = ("toolcalls", "telemetry", "structuredoutput")  # left to the target, where a fault harms one case alone


class PackReader:
    """Raises Invalid or SuiteError."""

    def __init__(self, packs: Packs, workspace: Workspace) -> None:
        self._policy_file = workspace.file(packs.policy) if packs.policy else None
        self._contract_files = [path for pattern in packs.boundaries for path in workspace.files(pattern)]
        self._policies: list[GatePolicy] = []

    def cases(self, path: Path) -> Iterator[tuple[int, dict[str, Any] | Invalid]]:
        """Each line's case, as one is written in a suite."""
        of_records = pack_kind(path) == "records"
        policy, contracts = (None, []) if of_records else self._rules_for(path)
        line = None
        for line, row in jsonl_items(path):
            try:
                if isinstance(row, Invalid):
                    yield line, _case_too_big(row)
                elif of_records:
                    yield line, case_of_record(convert_quickly(_expectations(row), Record))
                else:
                    yield line, case_of_scenario(convert(row, Scenario), policy, contracts)
            except Invalid as error:
                yield line, error
        if line is None:
            raise mistake_in(path, None, "the pack has no cases.")

    def _rules_for(self, pack: Path) -> tuple[GatePolicy | None, list[Contract]]:
        """Those that were named, or else those in AiEvalGate's usual folders beside the pack's."""
        policy_file, contract_files = self._policy_file, self._contract_files
        if pack.parent.name == "scenarios":
            usual = pack.parent.parent / "thresholds" / "default-gates.json"
            policy_file = policy_file or (usual if usual.is_file() else None)
            contract_files = contract_files or sorted(pack.parent.parent.glob("service-boundaries/*.json"))
        policies = read_policy(policy_file) if policy_file else []
        if policy_file and len(policies) > 1:
            raise mistake_in(policy_file, 1, "a policy file holds one policy.")
        self._policies += policies
        return next(iter(policies), None), [each for path in contract_files for each in _read_all(path, Contract)]

    def policy(self, own: Policy, written: Any, only_packs: bool) -> Policy:
        """Under a gate policy nobody reviews. AiEvalGate has no scores, so there a warning stops nothing."""
        if only_packs and own == Policy() and not all(each.service_boundary_strict for each in self._policies):
            own = Policy(ship_score=0, block_score=0, thresholds=dict.fromkeys(THRESHOLDS, 0))
        return joined(own, written, self._policies)


def read_policy(path: Path) -> list[GatePolicy]:
    return _read_all(path, GatePolicy)


def _expectations(row: Any) -> dict[str, Any]:
    require_mapping("a record", row)
    return {key: value for key, value in row.items() if letters_of(key) not in _OBSERVED}


def _case_too_big(error: Invalid) -> dict[str, Any]:
    scalars = {letters_of(key): value for key, value in error.scalars.items()} if isinstance(error, TooBig) else {}
    if "id" not in scalars:
        raise error
    return {"id": scalars["id"], "input": scalars.get("userinput", ""), "checks": [{"unresolved": str(error)}]}


def _read_all(path: Path, wanted: type[T]) -> list[T]:
    items, mistakes = [], Mistakes()
    for line, item in json_items(path):
        try:
            items.append(convert(item, wanted))
        except Invalid as error:
            for _, message in error.problems:
                mistakes.add(shown(path), line, message)
    mistakes.raise_any()
    if not items:
        raise mistake_in(path, None, "the file is empty, so it would ask for nothing.")
    return items
