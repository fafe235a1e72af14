"""What a run's judges did: their calls and cost, what a reader should know, and calibrated pass rates."""

from collections import Counter

from evalgate.core.case import Spec
from evalgate.core.codec import encode
from evalgate.core.result import CaseResults, CheckResult
from evalgate.core.run import Run
from evalgate.core.summary import Corrected
from evalgate.core.text import plural
from evalgate.gate.agreement import corrected_rate
from evalgate.gate.expected import covers
from evalgate.gate.groups import Group
from evalgate.gate.statistics import wilson

_NOT_THE_QUESTION = ("name", "on_fail", "dimension", "turn", "if_present", "timeout")


def question_of(spec: Spec) -> bytes:
    """What a check asks, which a calibration is of."""
    return encode([spec.kind, sorted((k, v) for k, v in spec.options.items() if k not in _NOT_THE_QUESTION)])


def name_of(spec: Spec) -> str:
    return str(spec.options.get("name") or spec.kind)


class Judging:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.calls = 0
        self._cost: float | None = 0.0
        self._steered, self._skipped = Group(), Group()
        self._questions = {question_of(each.check): index for index, each in enumerate(run.calibrations)}
        self._verdicts: Counter[tuple[int, bool]] = Counter()  # by calibration

    def add(self, item: CaseResults) -> None:
        for judgement in (judgement for result in item.results for judgement in result.judgements):
            self.calls += judgement.calls
            self._cost = None if self._cost is None or judgement.cost is None else self._cost + judgement.cost
        checks = [check for result in item.results for check in result.checks]
        if any(check.steering for check in checks):
            self._steered.add(item.case.id)
        if any(check.status == "skipped" for check in checks):
            self._skipped.add(item.case.id)
        if self._questions:
            self._count_verdicts(item)

    def _count_verdicts(self, item: CaseResults) -> None:
        """Of its first sample, since the interval takes verdicts to be independent."""
        own, checks = item.case.checks, item.results[0].checks
        parts: list[tuple[Spec, list[CheckResult]]] = [
            (s, [c for c in checks if c.step == i]) for i, s in enumerate(own)
        ]
        parts += [
            (s, [c for c in checks if c.step >= len(own) and covers(name_of(s), c.name)]) for s in self._run.checks
        ]
        for spec, results in parts:
            index = self._questions.get(question_of(spec))
            if index is not None and results and all(result.score is not None for result in results):
                self._verdicts[index, all(result.status == "passed" and not result.expected for result in results)] += 1

    def cost(self) -> float | None:
        return round(self._cost, 10) if self.calls and self._cost is not None else None

    def corrected(self) -> tuple[Corrected, ...]:
        rates = []
        for index, calibration in enumerate(self._run.calibrations):
            passes, total = self._verdicts[index, True], self._verdicts[index, True] + self._verdicts[index, False]
            if total and not calibration.void:
                corrected = corrected_rate(passes, total, calibration.confusion, calibration.crowding)
                rates.append(Corrected(name_of(calibration.check), wilson(passes, total), corrected))
        return tuple(rates)

    def notices(self) -> tuple[str, ...]:
        notices = []
        if self._steered:
            notices.append(f"The answer seems to address the judge in {self._steered}.")
        if self._skipped:
            notices.append(
                f"No judge was asked about {plural(self._skipped.count, 'case')} that other checks had blocked."
            )
        void = [name_of(each.check) for each in self._run.calibrations if each.void]
        notices += [
            f"The calibration of {name} is void: the check or its judge changed. Calibrate it again." for name in void
        ]
        return tuple(notices)
