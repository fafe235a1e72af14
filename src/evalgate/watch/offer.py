"""Offering a finding's rule and fix: as a local branch, or as a pull request."""

import os
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.text import plural, shorten
from evalgate.files.yaml import as_yaml
from evalgate.reports.markdown import fenced, inline
from evalgate.store.database import FOLDER
from evalgate.suite.format import FOUND
from evalgate.vcs import git
from evalgate.vcs.branches import make_branch, text_at
from evalgate.vcs.forge import Forge
from evalgate.watch.desk import Desk
from evalgate.watch.findings import Finding
from evalgate.watch.trials import Trials

GIT_SECONDS = 600
_SUMMARIES = {
    "fixed": "This adds a rule, and an edit of the prompt that passed the gate.",
    "unfixed": "No edit of the prompt passed the gate. This adds the rule alone, as a dated known failure.",
    "not reproduced": "The current prompt did not repeat the failure. This adds the rule alone, to keep it so.",
}


def offer(desk: Desk, trials: Trials, finding: Finding, *, push: bool) -> None:
    """Doing it again makes nothing new. Raises EvalGateError or CallError."""
    with desk.journal.step("create_pull_request", {"finding_id": finding.id, "push": push}) as step:
        if finding.stage not in _SUMMARIES:
            raise EvalGateError("it has not been through the gate.")
        body = body_file(desk, finding)
        body.parent.mkdir(parents=True, exist_ok=True)
        body.write_bytes(_body(desk, finding).encode())
        try:
            if push and not finding.pull_request:
                finding.pull_request = desk.wait_for(lambda: _open_pull_request(desk, trials, finding))
            elif not push and not finding.branch and not _has_branch(desk, finding):
                _commit(_checkout(desk), desk, trials, finding)
        except Invalid as error:
            raise EvalGateError(str(error)) from None
        finding.branch = _branch(finding)
        desk.save(finding)
        step.result = finding.pull_request or f"the local branch {finding.branch}"


def was_offered(desk: Desk, finding: Finding, *, push: bool) -> bool:
    """As by a run with another store, such as the last one in CI. Notes where. Raises CallError."""

    async def address() -> str | None:
        async with Forge(desk.workspace.environment.values) as forge:
            existing = await forge.find(_branch(finding))
            return existing.url if existing else None

    if push:
        finding.pull_request = desk.wait_for(address)
    is_merged = any((desk.workspace.root / desk.production.rules).glob(f"{FOUND}*{finding.id}.yaml"))
    if not (is_merged or (finding.pull_request if push else _has_branch(desk, finding))):
        return False
    finding.branch = _branch(finding)
    desk.save(finding)
    return True


def body_file(desk: Desk, finding: Finding) -> Path:
    return desk.workspace.root / FOLDER / "fixes" / f"{finding.id}.md"


def _branch(finding: Finding) -> str:
    return f"evalgate/{finding.id}"


def _has_branch(desk: Desk, finding: Finding) -> bool:
    with suppress(Invalid):
        return bool(git.commit_of(f"refs/heads/{_branch(finding)}", desk.workspace.root))
    return False


def _checkout(desk: Desk) -> Path:
    try:
        git.commit_of("HEAD", desk.workspace.root)
    except Invalid:
        raise Invalid("a local branch needs a git repository with a commit. Make one, or use --push.") from None
    return git.top_of(desk.workspace.root)


def _prefix(desk: Desk) -> str:
    """The suite's folder in the repository."""
    with suppress(Invalid):
        return desk.workspace.root.relative_to(git.top_of(desk.workspace.root)).as_posix()
    return desk.workspace.environment.values.get("GITHUB_BASE_PATH", "").strip("/")


def _commit(top: Path, desk: Desk, trials: Trials, finding: Finding) -> None:
    prefix = _prefix(desk)

    def placed(path: Path) -> str:
        return PurePosixPath(os.path.normpath(Path(prefix, os.path.relpath(path, desk.workspace.root)))).as_posix()

    rule = finding.rule or {}
    rule_file = placed(desk.workspace.root / desk.production.rules / f"{rule['id']}.yaml")
    if text_at(top, "HEAD", rule_file) is not None:
        raise Invalid(f"{rule_file} is in the repository already.")
    files = {rule_file: as_yaml([rule])}
    prompt_file = placed(trials.prompt_file.resolve())
    committed = text_at(top, "HEAD", prompt_file) or ""
    tested = finding.prompts[0] if finding.prompts else trials.prompt
    if finding.stage != "unfixed" and _as_read(committed) != _as_read(tested):
        advice = "Bring the two into line: commit and push, or pull."
        if trials.prompt != tested or not finding.prompts:
            finding.stage, finding.prompts, finding.trials = "rule", None, []
            desk.save(finding)
            advice = "The next pass tests it again."
        raise Invalid(f"the repository's {prompt_file} is not the prompt that the fix was tested against. {advice}")
    if finding.prompts:
        fixed = "\ufeff" * committed.startswith("\ufeff") + _as_read(finding.prompts[1])
        files[prompt_file] = fixed.replace("\n", "\r\n") if "\r\n" in committed else fixed
    make_branch(top, _branch(finding), files, _title(finding))


def _as_read(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


async def _open_pull_request(desk: Desk, trials: Trials, finding: Finding) -> str:
    """Through a clone, so that it holds no commit of the user's."""
    values, branch = desk.workspace.environment.values, _branch(finding)
    async with Forge(values) as forge:
        if existing := await forge.find(branch):
            return existing.url
        url, base, access = await forge.repository()
        with TemporaryDirectory(prefix="evalgate-clone-") as scratch:
            clone, environment = Path(scratch), {**values, **access}
            git.clone(url, base, clone, clone, environment, GIT_SECONDS)
            _commit(clone, desk, trials, finding)
            # A crash may have left this branch, which no pull request uses.
            push = ["push", "--quiet", "origin", f"+refs/heads/{branch}"]
            git.run_git(push, clone, environment, GIT_SECONDS, GIT_TERMINAL_PROMPT="0")
        return (await forge.open(branch, base, _title(finding), _body(desk, finding))).url


def _title(finding: Finding) -> str:
    """It holds no text of the log's but the letters of the rule's id."""
    return f"{'Fix' if finding.prompts else 'Add'} {(finding.rule or {})['id']}"


def _body(desk: Desk, finding: Finding) -> str:
    example = finding.example
    parts = [f"{_SUMMARIES[finding.stage]}\n\n## The finding\n\n{inline(finding.problem)}\n\n"]
    parts.append(f"Seen in {plural(finding.rows, 'row')}, such as {inline(', '.join(finding.log_ids[:3]))}.\n\n")
    parts += ["Asked:\n\n", fenced(shorten(example.input, 2000))]
    parts += ["Answered:\n\n", fenced(shorten(example.output, 2000))]
    if finding.citations:
        cited = (f"- {inline(c.source)}: {inline(c.quotation)}\n" for c in finding.citations)
        parts += ["## Evidence\n\n", *cited, "\n"]
    if finding.prompts:
        before, after = (prompt.splitlines() for prompt in finding.prompts)
        diff = unified_diff(before, after, "before", "after", lineterm="", n=1)
        parts += ["## The edit\n\n", fenced("\n".join(diff))]
    if finding.trials:
        tried = (f"{n}. {inline(t.edit)}: {inline(t.outcome)}\n" for n, t in enumerate(finding.trials, 1))
        parts += ["## The gate\n\n", *tried]
    return desk.scrub("".join(parts))
