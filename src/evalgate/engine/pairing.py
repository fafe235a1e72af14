"""Reading a run and its baseline back from the store, case beside case."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import fsum
from statistics import fmean, median

import msgspec
from msgspec.structs import replace

from evalgate.core.baseline import Comparison, Finding, Growth, OldCase, Seen
from evalgate.core.codec import digest, encode
from evalgate.core.result import CaseResults, Result
from evalgate.core.run import Batch, Run
from evalgate.core.text import in_short, shorten
from evalgate.engine.evidence import read_cases
from evalgate.gate.paired import sign_test, tango_interval
from evalgate.gate.regression import Decision, Outcome, Paired
from evalgate.gate.versions import case_version, rules_version
from evalgate.store.store import Store

KEPT_ANSWER = 2000  # characters

OnGap = Callable[[str], None] | None


def outcome_of(result: Result | None) -> Outcome:
    return None if result is None or result.status == "error" else result.status == "passed"


def _independent(results: Iterable[Result], judged: set[str]) -> Iterator[Outcome]:
    """The same answer with the judge's same cached reply is no further evidence."""
    for result in results:
        notes = sorted((note.check, note.draw, note.reply) for note in result.judgements)
        key = digest(encode([result.id, result.response.output, notes])) if notes and result.response else ""
        yield None if key in judged else outcome_of(result)
        if key and not result.erred:
            judged.add(key)


def as_old(run: Run, item: CaseResults, rules: str, judged: set[str] | None = None) -> OldCase:
    """`judged` carries what was seen from one run of a pool to the next."""
    results = item.results
    responses = [result.response for result in results if result.response]
    telling = next((result for result in results if result.status == item.status), results[0]).response
    return OldCase(
        item.case.id,
        case_version(item.case, rules),
        any(check.on_fail == "block" for result in results for check in result.checks),
        run.waives(item.case),
        list(_independent(results, set() if judged is None else judged)),
        item.status != "failed" and any(result.status == "passed" for result in results),
        shorten(telling.output, KEPT_ANSWER) if telling else "",
        _mean([response.latency_ms for response in responses]),
        _mean([response.cost for response in responses]),
        next((in_short(result.first_error) for result in results if result.erred), ""),
    )


def _seen(words: dict[str, str]) -> Seen | None:
    return Seen(tuple(words), next(iter(words.values()))) if words else None


def _mean(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return fsum(known) / len(known) if known and len(known) == len(amounts) else None


def old_cases(store: Store, run: Run, on_gap: OnGap = None) -> Iterator[OldCase]:
    """Those of the run's baseline."""
    assert run.baseline
    if run.baseline.run is None:
        yield from msgspec.json.decode(store.text(run, run.baseline.saved, "baseline") or "", type=list[OldCase])
        return
    linked, rules = store.run(run.baseline.run).run, rules_version(run.checks, run.judges)
    for item in read_cases(store, linked, on_gap):
        yield as_old(run, item, rules)


class Pairing:
    def __init__(self, store: Store, run: Run, on_gap: OnGap = None) -> None:
        assert run.baseline
        self._store, self._run, self._baseline, self._on_gap = store, run, run.baseline, on_gap
        self.cases: dict[int, Paired] = {}  # by position
        self._missing = 0
        self._unpaired_failures: list[str] = []
        self._blocked: set[str] = set()  # by the first round
        self._sighted: dict[str, str] = {}  # like the next two, the words for each case's first
        self._erred: dict[str, str] = {}
        self._erred_before: dict[str, str] = {}
        self._latencies, self._costs = _Amounts(), _Amounts()
        self._falls_short = False
        self._is_barred = bool(run.filter or run.baseline.changes.vanished or run.baseline.changes.unread)
        self._pair_first_round()
        for batch in store.batches(run):
            self.add(batch)

    def _pair_first_round(self) -> None:
        run, rules = self._run, rules_version(self._run.checks, self._run.judges)
        before = {case.id: replace(case, answer="") for case in old_cases(self._store, run, self._note_gap)}
        scores = array("d")
        for position, item in enumerate(read_cases(self._store, run)):
            if run.waives(item.case):
                continue
            old, new = before.pop(item.case.id, None), as_old(run, item, rules)
            self._falls_short |= item.status == "failed"
            self._is_barred |= item.blocks or bool(new.error)
            if item.blocks:
                self._blocked.add(new.id)
            if old and set(old.outcomes) == {None}:
                self._erred_before[new.id] = old.error or "it is not recorded."
            if (score := item.score) is not None:
                scores.append(score)
            if old and old.version == new.version and set(old.outcomes) != {None}:
                self.cases[position] = Paired(position, new.id, old.outcomes, new.outcomes, old.passed)
                self._latencies.add(old.latency_ms, new.latency_ms)
                self._costs.add(old.cost, new.cost)
            elif item.status == "failed":
                self._unpaired_failures.append(new.id)
        self._falls_short |= bool(scores) and fmean(scores) < run.policy.ship_score

    def _note_gap(self, gap: str) -> None:
        self._missing += 1
        if self._on_gap:
            self._on_gap(f"In the comparison: {gap}")

    def add(self, batch: Batch) -> None:
        """Takes in a batch whose results are stored."""
        if batch.purpose == "measure":
            return
        is_live = self._baseline.draws == "both"
        news = self._store.results(self._run.id, batch).intact
        olds = self._store.results(self._baseline.run or "", batch).intact if is_live else {}
        for entry in batch.cases:
            case = self.cases.get(entry.position)
            for sample in range(entry.first_sample, entry.first_sample + entry.samples) if case else ():
                old, new = olds.get((entry.position, sample)), news.get((entry.position, sample))
                if new is None or (is_live and old is None):
                    self._note_gap(f'A result of case "{entry.id}", sample {sample}, is missing or was edited.')
                if new:
                    self._note_further(entry.id, new)
                if case and batch.look:
                    case.looks.append((batch.look, outcome_of(old), outcome_of(new)))
                elif case:
                    case.fresh.append((outcome_of(old), outcome_of(new)))

    def _note_further(self, case_id: str, result: Result) -> None:
        if result.erred:
            self._erred.setdefault(case_id, in_short(result.first_error))
        check = next((check for check in result.checks if check.blocks), None)
        if check and case_id not in self._blocked:
            answer = in_short(result.response.output) if result.response else ""
            self._sighted.setdefault(case_id, f'{check.name}: {in_short(check.reason)} The answer: "{answer}"')

    def decision(self) -> Decision:
        return Decision(list(self.cases.values()), self._baseline.draws, self._run.policy)

    @property
    def could_ship_by_it(self) -> bool:
        no_other_bar = not (self._is_barred or self._sighted or self._erred or self._unpaired_failures)
        return self._run.policy.mode == "no_regression" and self._falls_short and no_other_bar

    def comparison(self) -> Comparison:
        decision = self.decision()
        moves = {
            case.id: _share(case.new) - _share(case.old) for case in self.cases.values() if set(case.new) != {None}
        }

        def found(finding: Finding) -> tuple[str, ...]:
            return tuple(case_id for case_id, each in decision.findings.items() if each == finding)

        fixed = (case for case in self.cases.values() if not case.passed_before and set(case.new) == {True})
        is_open = not decision.regressed and (decision.suite == "undecided" or found("undecided"))
        return Comparison(
            baseline=self._baseline.label,
            regressed=decision.regressed,
            broken=found("broken"),
            worse=sum(move < 0 for move in moves.values()),
            better=sum(move > 0 for move in moves.values()),
            p_value=float(f"{sign_test(*decision.first[:2]):.6g}"),
            paired=len(self.cases),
            cleared=found("cleared"),
            undecided=found("undecided"),
            fixed=tuple(case.id for case in fixed),
            unpaired_failures=tuple(self._unpaired_failures),
            suite=decision.suite,
            change=tango_interval(*decision.tally) if decision.tally.pairs else None,
            looks=decision.looks,
            pairs=decision.tally.pairs,
            samples_to_settle=decision.samples_to_settle() if is_open else None,
            sighted=_seen(self._sighted),
            erred=_seen(self._erred),
            erred_before=_seen(self._erred_before),
            missing=self._missing,
            latency_ms=self._latencies.growth(median),
            cost=self._costs.growth(fmean),
            changes=self._baseline.changes,
        )


class _Amounts:
    """Latencies or costs, of the cases in which both sides' are known."""

    def __init__(self) -> None:
        self._old, self._new = array("d"), array("d")

    def add(self, old: float | None, new: float | None) -> None:
        if old is not None and new is not None:
            self._old.append(old)
            self._new.append(new)

    def growth(self, middle: Callable[[Sequence[float]], float]) -> Growth | None:
        return Growth(round(middle(self._old), 10), round(middle(self._new), 10)) if self._old else None


def _share(outcomes: list[Outcome]) -> float:
    return outcomes.count(True) / (len(outcomes) - outcomes.count(None))
