"""From the jobs' outcomes to the gate's answer, with no I/O."""

from collections.abc import Mapping

from msgspec import Struct

from evalgate.scaffold.ci.outcome import CODES, JOBS, Job, Outcome, Standing

GRAVEST_FIRST: tuple[Standing, ...] = ("block", "could_not_run", "needs_review", "ship", "no_objection")


class Decision(Struct, frozen=True):
    commit: str  # as people are shown it
    outcomes: dict[Job, Outcome]
    approvers: tuple[str, ...] = ()
    note: str = ""  # why Needs Review is not cleared

    @property
    def standing(self) -> Standing:
        return min((each.standing for each in self.outcomes.values()), key=GRAVEST_FIRST.index)

    @property
    def is_cleared(self) -> bool:
        return self.standing == "needs_review" and bool(self.approvers)

    @property
    def exit_code(self) -> int:
        return 0 if self.is_cleared else CODES[self.standing]


def decide(commit: str, found: Mapping[Job, Outcome | None], results: Mapping[str, str]) -> Decision:
    """`found` has the jobs that left a folder, and `results` how the runner saw each job end."""
    wanted = [job for job in JOBS if job == "suite" or job in found or job in results]
    return Decision(commit, {job: _vetted(job, found.get(job), results.get(job, "success"), commit) for job in wanted})


def _vetted(job: Job, outcome: Outcome | None, result: str, commit: str) -> Outcome:
    if outcome and outcome.commit != commit:
        why = f"Its outcome is of another commit, {outcome.commit[:12]}. Run it again."
    elif outcome and outcome.standing in ("block", "could_not_run"):
        return outcome
    elif result != "success":
        why = f"The job's result is {result}. See its log, and run it again."
    elif outcome is None or (job == "suite" and outcome.standing == "no_objection"):
        why = f"It left no verdict. Run `evalgate ci {job}` first, with the same --out."
    else:
        return outcome
    return Outcome("could_not_run", (why,), commit=commit)
