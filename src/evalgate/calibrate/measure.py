"""Running a check over labelled rows, or taking its recorded verdicts, and measuring the agreement."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from evalgate.calibrate.labelled import Labelled, LabelledRows
from evalgate.checks import CHECKS
from evalgate.checks.checklist import SuiteCheck
from evalgate.core.codec import encode
from evalgate.core.convert import plain
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.judging import Calibration, Confusion
from evalgate.core.rate import Rate
from evalgate.core.result import Result
from evalgate.engine.finish import OnProgress, finish
from evalgate.engine.opening import Options, load_suite, suite_file
from evalgate.engine.session import Session
from evalgate.files.json import parse_json
from evalgate.files.spool import Spool
from evalgate.files.workspace import Workspace
from evalgate.files.yaml import parse_yaml
from evalgate.gate.agreement import agreement, best_threshold, crowding
from evalgate.gate.judges import name_of
from evalgate.suite.calibrations import save_calibration
from evalgate.suite.cases import read_check
from evalgate.suite.file import SuiteFile

_OF_THE_RESPONSE = ("output", "messages", "tool_calls", "sources", "spans", "refused", "latency_ms", "cost")


class Disagreement(Struct, frozen=True):
    row: str
    should_pass: bool
    reason: str
    output: str


class Threshold(Struct, frozen=True):
    value: float
    balanced_accuracy: float


class Measured(Struct, frozen=True):
    """How well a check agrees with the labels."""

    rows: int
    confusion: Confusion
    sensitivity: Rate
    specificity: Rate
    balanced_accuracy: Rate
    kappa: Rate
    crowding: float
    best_threshold: Threshold | None
    disagreements: list[Disagreement]
    errors: list[Disagreement]  # the rows on which it gave no verdict, which are in no other figure
    saved_to: str | None = None


class _Outcome(NamedTuple):
    passed: bool | None
    value: float | None = None
    reason: str = ""


def calibrate(
    files: Sequence[str | Path] | str | Path,
    *,
    label: str = "label",
    check: Any = None,
    verdicts: str | None = None,
    passing: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    suite: str | Path = ".",
    concurrency: int | None = None,
    max_cost: float | None = None,
    on_progress: OnProgress = None,
) -> Measured:
    """`check` is written as in a suite, or names one of the suite's. `verdicts` is a column of its verdicts."""
    if check is None and verdicts is None:
        raise EvalGateError("Give --check to run a check, or --verdicts to name a column of its verdicts.")
    paths = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    with closing(Spool()) as spool:
        passing = [passing] if isinstance(passing, str) else passing
        rows = LabelledRows(spool, paths, label, verdicts, columns or {}, passing)
        _require_both(rows.kinds, "")
        if check is None:
            return _measure(_recorded(rows))
        options = Options(concurrency=concurrency, max_cost=max_cost)
        with suite_file(Path(suite), None) as (file, workspace), TemporaryDirectory() as scratch:
            _repurpose(file, workspace, check, rows, Path(scratch))
            if verdicts:
                loaded, measured = load_suite(file, workspace, options), _measure(_recorded(rows))
            else:
                home = None if file.path.exists() else Path(scratch)
                with Session(nullcontext((file, workspace)), options, home) as session:
                    outcomes = (_outcome(item.results[0]) for item in finish(session, on_progress).cases())
                    loaded, measured = session.suite, _measure(zip(rows, outcomes, strict=True))
            if not file.path.exists() or 2 * len(measured.errors) > measured.rows:
                return measured
            identity = loaded.identity_of(loaded.last_check)
            calibration = Calibration(loaded.check_specs[0], identity, measured.confusion, measured.crowding)
            return replace(measured, saved_to=str(save_calibration(workspace.root, calibration)))


def _repurpose(file: SuiteFile, workspace: Workspace, check: Any, rows: LabelledRows, scratch: Path) -> None:
    try:
        own = [read_check(written, workspace) for _, written in file.entries("checks")]
        named = [spec for spec in own if name_of(spec) == check]
        if len(named) > 1:
            raise Invalid(f'the suite has several called "{check}". Give each a name.')
        spec = named[0] if named else read_check(parse_yaml(check) if isinstance(check, str) else check, workspace)
        variables = SuiteCheck(spec, workspace).variables
    except Invalid as error:
        raise EvalGateError(f"--check: {error}") from None
    with (scratch / "cases.jsonl").open("wb") as cases, (scratch / "outputs.jsonl").open("wb") as outputs:
        for number, row in enumerate(rows, 1):
            cases.write(encode(_case(row, variables) | {"id": f"row-{number}"}) + b"\n")
            outputs.write(encode(_output(row) | {"id": f"row-{number}"}) + b"\n")
    if CHECKS[spec.kind].is_judged and not any(row.values.get("input") for row in rows):
        raise EvalGateError("No row has an input to show the judge. Name its column, as in --column input=question.")
    policy, options = file.settings.policy, spec.options | {"on_fail": "fail"}  # so that no second draw is made
    main = CHECKS.main_field(spec.kind) or ""
    file.repurpose(
        "calibration",
        policy if spec.kind == "panel" else replace(policy, required_reviewers=()),
        targets={"labelled": {"recorded": str(scratch / "outputs.jsonl")}},
        cases=str(scratch / "cases.jsonl"),
        checks=[{spec.kind: options.pop(main, None), **options}],
    )


def _case(row: Labelled, variables: set[str]) -> dict[str, Any]:
    values = {name: value for name, value in row.values.items() if name in {"input", "context", "vars", *variables}}
    values |= {f"vars.{name[5:]}": value for name, value in row.values.items() if name.startswith("vars_")}
    if str(values.get("context")).startswith('["'):
        values["context"] = _from_cell(values["context"])
    return values | {"description": row.place}


def _output(row: Labelled) -> dict[str, Any]:
    if not row.values.keys() & {"output", "messages"}:
        raise EvalGateError(f"{row.place} has no output. Name its column, as in --column output=completion.")
    values = {name: row.values[name] for name in _OF_THE_RESPONSE if row.values.get(name) is not None}
    values |= {name: _from_cell(value) for name, value in values.items() if name != "output"}
    return ({} if "messages" in values else {"output": ""}) | values


def _from_cell(value: Any) -> Any:
    with suppress(Invalid):
        return plain(parse_json(value)) if isinstance(value, str) and value.startswith("[") else value
    return value


def _outcome(result: Result) -> _Outcome:
    checks = [check for check in result.checks if check.step >= 0]
    if erred := next((check for check in checks if check.status == "error"), None):
        return _Outcome(None, reason=erred.reason)
    if not checks:
        return _Outcome(None, reason=result.reason or "the check does not apply")
    worst = min(checks, key=lambda check: (check.status == "passed", check.score))
    values = [check.score if check.value is None else check.value for check in checks]
    return _Outcome(worst.status == "passed", min(value or 0 for value in values), worst.reason)


def _recorded(rows: LabelledRows) -> Iterator[tuple[Labelled, _Outcome]]:
    for row in rows:
        yield row, _Outcome(row.recorded, reason="no verdict is recorded" if row.recorded is None else "")


def _require_both(kinds: set[bool], among: str) -> None:
    if len(kinds) < 2:
        raise EvalGateError(f"Calibration needs rows that should pass and rows that should fail{among}.")


def _measure(pairs: Iterable[tuple[Labelled, _Outcome]]) -> Measured:
    judged: list[tuple[int, bool, bool]] = []  # the hash of its input, should pass, passed
    values: list[tuple[float, bool]] = []
    disagreements, errors = list[Disagreement](), list[Disagreement]()
    for row, outcome in pairs:
        if outcome.passed is None:
            errors.append(_shown(row, outcome))
            continue
        judged.append((hash(str(row.values.get("input") or row.place)), row.should_pass, outcome.passed))
        if outcome.value is not None:
            values.append((outcome.value, row.should_pass))
        if outcome.passed != row.should_pass:
            disagreements.append(_shown(row, outcome))
    among = (
        f", among those with a verdict. {len(errors):,} erred, as in: {errors[0].reason.rstrip('.')}" if errors else ""
    )
    cells = Counter((should_pass, passed) for _, should_pass, passed in judged)
    _require_both({should_pass for should_pass, _ in cells}, among)
    confusion = Confusion(cells[True, True], cells[True, False], cells[False, True], cells[False, False])
    best = best_threshold(values) if not {value for value, _ in values} <= {0, 100} else None
    threshold = best and Threshold(*(round(each, 6) for each in best))
    rows = len(judged) + len(errors)
    return Measured(rows, confusion, *agreement(confusion), crowding(judged), threshold, disagreements, errors)


def _shown(row: Labelled, outcome: _Outcome) -> Disagreement:
    output = row.values.get("output")
    return Disagreement(row.place, row.should_pass, outcome.reason, "" if output is None else str(output)[:300])
