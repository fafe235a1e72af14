import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select
from support import numbered

from evalgate.engine.opening import open_store
from evalgate.engine.verify import verify
from evalgate.projects.project import Project, audit_trail
from evalgate.store import tables, team_tables
from evalgate.store.leases import Lapsed, Leases
from evalgate.store.pruning import Listed, Rule, prune, reasons_to_keep

NOW = datetime.now(UTC)
EVERYTHING = Rule(NOW + timedelta(days=1), keep=0)


def run_of(project, name, *, ships=False, cases=None, **options):
    """With a prompt and three cases of its own."""
    project.write("prompt.txt", f"Prompt {name}")
    project.write("app.py", f"def answer(request): return {'ok' if ships else 'no'!r}")
    target = {"python": "app.py:answer", "prompt": "prompt.txt"}
    suite = {"targets": {"it": target, "old": {"python": "app.py:answer"}}, "cases": numbered(3, input=cases or name)}
    project.write("evalgate.yaml", suite)
    return project.run(**options).run


def insert(store, table, **values):
    blank = {"TEXT": "", "BLOB": b"", "INTEGER": 0, "BOOLEAN": False, "DATETIME": NOW}
    row = {column.name: blank[str(column.type)] for column in table.columns}
    with store.database.writing() as connection:
        connection.execute(table.insert(), row | {"project_id": store.project} | values)


def rows(store, table):
    with store.database.reading() as connection:
        return connection.scalar(select(func.count()).where(table.c.project_id == store.project))


def test_it_removes_old_runs_and_leaves_whole_those_that_are_needed(project, database, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("EVALGATE_PROJECT", "other")
        theirs = run_of(project, "old")
    gone = [run_of(project, "old", ships=True), run_of(project, "pair", baseline="old")]
    gone += [run_of(project, "shares", cases="ship"), run_of(project, "version"), run_of(project, "job")]
    ship, going = run_of(project, "ship", ships=True, baseline=gone[0].id), run_of(project, "going")
    reviewed, labelled = run_of(project, "reviewed", baseline="old"), run_of(project, "labelled")
    with open_store(project.folder) as (store, _):
        store.set_summary(going.id, None)
        insert(store, team_tables.reviews, run_id=reviewed.id)
        insert(store, team_tables.labels, run_id=labelled.id)
        insert(store, team_tables.prompt_versions, hash=gone[3].prompt)
        insert(store, team_tables.jobs, cases=gone[4].prompt)
        insert(store, team_tables.audit)
        Leases(store, gone[0].id).put("ledger", 1)

        before = rows(store, tables.results)
        planned = prune(store, EVERYTHING, dry_run=True)
        assert rows(store, tables.results) == before
        assert prune(store, EVERYTHING, dry_run=False) == planned
        assert {run.id for run in planned.runs} == {run.id for run in gone} | {gone[1].baseline.run}
        assert (planned.results, planned.cases, planned.prompts) == (before - rows(store, tables.results), 12, 2)
        assert planned.kept == {"reviewed or labelled": 2, "compared": 1, "unfinished": 1, "last Ship": 1}
        assert [verify(store, run.id).problems for run in (ship, reviewed, labelled)] == [[]] * 3
        assert [store.prompt(gone[n]) for n in (0, 3, 4)] == ["Prompt old", "Prompt version", "Prompt job"]
        assert [rows(store, each) for each in (tables.overviews, tables.batches, team_tables.audit)] == [5, 5, 1 + 6]
        with pytest.raises(Lapsed):
            Leases(store, gone[0].id).read("ledger", int)
    assert project.cli("verify", theirs.id, EVALGATE_PROJECT="other").returncode == 0


def test_a_job_goes_with_its_run_and_one_that_waits_keeps_its_baseline(project, database):
    gone, baseline = run_of(project, "gone"), run_of(project, "baseline")
    with open_store(project.folder) as (store, _):
        insert(store, team_tables.jobs, id=gone.id, state="ended", cases=(cases := store.add_prompt("Its cases")))
        insert(store, team_tables.jobs, state="open", request=json.dumps({"baseline": baseline.id}).encode())
        planned = prune(store, EVERYTHING, dry_run=True)
        assert prune(store, EVERYTHING, dry_run=False) == planned
        assert ([run.id for run in planned.runs], planned.kept) == ([gone.id], {"needed by a job": 1})
        assert (rows(store, team_tables.jobs), store.intact_text(cases)) == (1, None)


def test_the_command_says_what_it_removes(project):
    first, _ = run_of(project, "first"), run_of(project, "second")
    assert project.cli("prune").stdout == "No run is to be removed.\nKept: 2 recent.\n"
    words = ["prune", "--older-than", "0", "--keep", "1"]
    assert project.cli(*words, "--dry-run").stdout == (
        f"{first.id} {first.suite} it block\n"
        "Would remove 1 run, with 3 results, 3 cases and 1 prompt.\nKept: 1 newest.\n"
    )
    assert json.loads(project.cli(*words, "--json").stdout)["runs"] == [first.id]
    assert len(json.loads(project.cli("runs", "--json").stdout)) == 1


RUNS = st.lists(st.tuples(st.integers(0, 20), st.sampled_from([None, "ship", "block"]), st.booleans(), st.booleans()))


@given(RUNS, st.integers(0, 20), st.integers(0, 3))
def test_a_second_prune_removes_nothing_and_no_run_loses_its_baseline(drawn, days, keep):
    runs = []
    for number, (age, verdict, is_compared, is_other) in enumerate(drawn):
        when, linked = NOW - timedelta(days=age, seconds=number), f"b{number}" if is_compared else None
        runs.append(Listed(str(number), "s", str(is_other), when, verdict, verdict == "ship", linked))
        runs += [Listed(linked, "s (baseline)", "old", when, "block", is_baseline=True)] if linked else []
    rule = Rule(NOW - timedelta(days=days), keep)
    kept = reasons_to_keep(runs, {"b0", "1"}, rule)
    assert reasons_to_keep([run for run in runs if run.id in kept], {"b0", "1"}, rule) == kept
    assert all((run.id in kept) == (run.linked in kept) for run in runs if run.linked)
    assert all(run.id in kept for run in runs if run.verdict is None or run.created_at >= rule.before)


def test_a_pruned_run_is_in_the_audit_trail(project, database):
    run = run_of(project, "old")
    with open_store(project.folder) as (store, _):
        prune(store, EVERYTHING, dry_run=False)
        assert [(e.action, e.subject) for e in audit_trail(Project(store.database, ""), 1).items] == [
            ("pruned the run", run.id)
        ]
