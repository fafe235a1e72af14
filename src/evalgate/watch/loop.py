"""The steps in order: each finding that is still open gets a rule, a fix and an offer."""

from collections.abc import Collection

from evalgate.calls.errors import CallError, CallsStopped
from evalgate.core.errors import EvalGateError, Invalid, SuiteError
from evalgate.engine.finish import RunStopped
from evalgate.vcs.forge import Forge
from evalgate.watch.desk import Desk
from evalgate.watch.findings import Finding
from evalgate.watch.fix import fix_prompt, require_prompt_is_used
from evalgate.watch.offer import offer, was_offered
from evalgate.watch.rules import make_rule
from evalgate.watch.trials import Trials


def fix_findings(
    desk: Desk, *, only: Collection[str] = (), target: str | None = None, push: bool = False
) -> list[Finding]:
    """Those that it worked on. One that could not be finished has an `obstacle`, and is taken up again next time."""
    if absent := set(only) - desk.findings.keys():
        raise EvalGateError(f'There is no finding "{min(absent)}".')
    pending = [
        f for f in desk.findings.values() if not (f.pull_request if push else f.branch) and (not only or f.id in only)
    ]
    if not pending:
        return []
    trials = Trials(desk, target)
    desk.require_judge()
    if push:
        try:
            Forge(desk.workspace.environment.values)
        except Invalid as error:
            raise EvalGateError(f"Cannot push: {error}") from None
    for finding in pending:
        finding.obstacle = None
    fresh = [f for f in pending if f.stage != "found" or not was_offered(desk, f, push=push)]
    if ungated := [finding for finding in fresh if finding.stage in ("found", "rule")]:
        require_prompt_is_used(desk, trials, next((f.example.input for f in ungated if f.example.input), "Hello."))
    for finding in fresh:
        try:
            if finding.stage in ("found", "rule"):
                make_rule(desk, trials, finding)
                fix_prompt(desk, trials, finding)
            offer(desk, trials, finding, push=push)
        except (SuiteError, RunStopped, CallsStopped):
            raise
        except (EvalGateError, CallError) as error:
            finding.obstacle = desk.scrub(str(error))
            desk.save(finding)
    return pending
