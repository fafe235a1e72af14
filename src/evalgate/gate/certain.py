"""Knowing, part of the way through a run, that its verdict will be Block."""

from evalgate.core.case import Case
from evalgate.core.result import Result
from evalgate.core.run import Run


class Certainty:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._lost = 0.0  # points, summed over cases
        self._fail_check_failed = self.of_block = False

    def add(self, case: Case, samples: int, result: Result) -> None:
        run, policy = self._run, self._run.policy
        if result.score is None or run.waives(case):
            return
        self._lost += (100 - result.score) / samples
        self._fail_check_failed |= any(check.status == "failed" and check.on_fail == "fail" for check in result.checks)
        too_low = self._fail_check_failed and 100 - self._lost / run.cases < policy.block_score - 1e-6
        self.of_block |= any(check.blocks for check in result.checks) or (policy.mode == "absolute" and too_low)
        self.of_block |= policy.any_failure_blocks and result.status == "failed"
