"""The verdict rules."""

from evalgate.core.baseline import Comparison
from evalgate.core.result import NO_RESULT, CaseResults
from evalgate.core.run import Run
from evalgate.core.summary import Verdict
from evalgate.core.text import in_short, plural, show_score
from evalgate.gate import baseline_rules
from evalgate.gate.groups import Group
from evalgate.gate.scoring import PRECISION


class Gate:
    """Is shown each case of a run once, then decides. Its memory does not grow with the run."""

    def __init__(self, run: Run, comparison: Comparison | None = None) -> None:
        self._run, self._comparison = run, comparison
        self._blocked, self._failed, self._erred, self._missing = Group(), Group(), Group(), Group()
        self._unreviewed = Group()
        self._first_error = self._first_block = ""
        self._fail_check_failed = False
        self._cases = self._passed = 0
        self._score_sum = self._cautious_sum = 0.0
        self.scored = 0

    def add(self, item: CaseResults) -> None:
        status = item.status
        if status != "passed":
            self._note_errors(item)  # a known failure excuses no error
        if self._run.waives(item.case):
            return
        self._cases += 1
        score = item.score
        if score is not None:
            self.scored += 1
            self._score_sum += score
        if status == "passed":
            assert score is not None
            self._passed += 1
            self._cautious_sum += score
            return
        self._cautious_sum += self._cautious_score(item)
        if status == "failed":
            self._note_failure(item)

    def _note_errors(self, item: CaseResults) -> None:
        erred = [result for result in item.results if result.erred]
        if absent := next((c.name for r in erred for c in r.checks if c.required and c.status == "error"), None):
            self._unreviewed.add(f"{item.case.id} ({absent})")
        if any(result.reason == NO_RESULT for result in erred):
            self._missing.add(item.case.id)
        elif erred:
            self._erred.add(item.case.id)
            self._first_error = self._first_error or erred[0].first_error

    def _note_failure(self, item: CaseResults) -> None:
        failures = [check for result in item.results for check in result.checks if check.status == "failed"]
        self._fail_check_failed |= any(check.on_fail == "fail" for check in failures)
        if blocking := next((check for check in failures if check.on_fail == "block"), None):
            self._blocked.add(f"{item.case.id} ({blocking.name})")
            self._first_block = self._first_block or blocking.reason
        else:
            self._failed.add(item.case.id)

    def _cautious_score(self, item: CaseResults) -> float:
        """The case's score with each erred sample counted as the barest pass.

        If erred samples were just left out, a weak pass that became an error could lift the
        average out of Block.
        """
        policy, score = self._run.policy, item.score
        bare = min(policy.thresholds[item.case.priority], policy.block_score, 100 if score is None else score)
        return sum(bare if r.score is None else r.score for r in item.results) / len(item.results)

    @property
    def average(self) -> float | None:
        return round(self._score_sum / self.scored, PRECISION) if self.scored else None

    def decide(self, stopped: str | None = None) -> tuple[Verdict, tuple[str, ...]]:
        """The verdict, with every reason that applies, gravest first."""
        blocks, doubts, shortfalls = self._blocks(), self._doubts(stopped), self._shortfalls()
        comparison, policy = self._comparison, self._run.policy
        is_compared = policy.mode == "no_regression" and not blocks
        if comparison and is_compared and (shortfalls or baseline_rules.leaves_a_failure_open(comparison)):
            obstacles = list(baseline_rules.obstacles(comparison, policy))
            if not obstacles and not doubts and comparison.change:
                no_worse = (
                    f"It is no worse than {comparison.baseline}: {baseline_rules.change_in_words(comparison.change)}."
                )
                return "ship", (no_worse, self._why_it_ships())
            shortfalls = [*obstacles, *shortfalls] if obstacles else []
        reasons = (*blocks, *doubts, *shortfalls)
        if blocks:
            return "block", reasons
        if reasons and self._run.policy.ai_only:
            return "block", (*reasons, "The policy is ai_only, so what would need review is blocked.")
        if reasons:
            return "needs_review", reasons
        return "ship", (self._why_it_ships(),)

    def _blocks(self) -> list[str]:
        reasons = []
        if not self.scored:
            all_waived = not self._cases and self._run.cases
            reasons.append(f"No case was evaluated{': each is a known failure' if all_waived else ''}.")
        if self._blocked:
            cause = f" {'The first' if self._blocked.count > 1 else 'Why'}: {in_short(self._first_block)}"
            reasons.append(f"A blocking check failed in {self._blocked}.{cause if self._first_block else ''}")
        if self._comparison:
            reasons += baseline_rules.blocks(self._comparison)
        if self._unreviewed:
            reasons.append(f"A required reviewer gave no verdict in {self._unreviewed}.")
        if low := self._too_low():
            reasons.append(low)
        return reasons

    def _too_low(self) -> str | None:
        policy, average = self._run.policy, self.average
        if average is None or policy.mode != "absolute" or not self._fail_check_failed:
            return None
        if average < policy.block_score:
            return f"{self._average_in_words()}; under {policy.block_score:g} blocks."
        if round(self._cautious_sum / self._cases, PRECISION) < policy.block_score:
            return (
                f"{self._average_in_words()}, and falls under {policy.block_score:g}, which blocks, "
                "if the samples that erred would only just have passed."
            )
        return None

    def _doubts(self, stopped: str | None) -> list[str]:
        reasons = []
        if stopped:
            reasons.append(f"The run stopped early: {stopped}")
        if self._erred:
            first = f" The first error: {in_short(self._first_error)}"
            reasons.append(f"Could not evaluate {self._erred}.{'' if stopped else first}")
        if self._missing:
            cut_short = self._run.fail_fast and not stopped
            reasons.append(
                f"{'With --fail-fast, results' if cut_short else 'Results'} are missing for {self._missing}."
            )
        if self._run.uncompared:
            reasons.append(self._run.uncompared)
        if self._comparison:
            reasons += baseline_rules.doubts(self._comparison, self._run.policy)
        if self._run.filter:
            reasons.append("Cases were filtered for this run, so this is not the whole suite.")
        if self._run.simulated and not self._run.policy.allow_simulated:
            reasons.append("The answers are simulated, and the policy does not set allow_simulated.")
        return reasons

    def _shortfalls(self) -> list[str]:
        policy, average = self._run.policy, self.average
        reasons = []
        if self._failed and self._passed / self._cases < policy.min_pass_rate:
            needed = "every case" if policy.min_pass_rate == 1 else f"{policy.min_pass_rate * 100:g}% of cases"
            reasons.append(f"Shipping needs {needed} to pass. Failed in {self._failed}.")
        if average is not None and average < policy.ship_score and not self._too_low():
            reasons.append(f"{self._average_in_words()}; shipping needs {policy.ship_score:g}.")
        return reasons

    def _average_in_words(self) -> str:
        return f"The average score is {show_score(self.average or 0)} over {plural(self.scored, 'case')}"

    def _why_it_ships(self) -> str:
        passed = f"{self._passed:,} of {plural(self._cases, 'case')} passed"
        waived = self._run.cases - self._cases
        aside = f", leaving out {plural(waived, 'known failure')}" if waived else ""
        return f"{passed}{aside}. {self._average_in_words()}."
