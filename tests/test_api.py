import asyncio

import pytest
from support import Project, numbered

import evalgate

APP = "async def answer(request): return 'ok'"


def test_every_public_name_can_be_imported():
    assert all(getattr(evalgate, name) for name in evalgate.__all__)


def test_a_report_is_true_only_if_it_ships(project):
    assert project.app(APP, numbered(1)).run()
    report = project.app(APP, numbered(1, expected_keywords="no")).run()
    assert (bool(report), repr(report)[:30]) == (False, "<Block: 0 passed, 1 failed of ")


def test_run_works_inside_a_running_loop_as_in_a_notebook(project):
    async def cell():
        return project.app(APP, numbered(2)).run()

    assert asyncio.run(cell()).verdict == "ship"


def test_arun_gates_two_suites_at_once_each_with_its_own_code(tmp_path):
    folders = []
    for word in ("one", "two"):
        project = Project(tmp_path / word)
        project.write("helper.py", f"WORD = '{word}'")
        source = (
            "import asyncio, helper\nasync def answer(request):\n    await asyncio.sleep(0.1)\n    return helper.WORD"
        )
        folders.append(project.app(source, numbered(2, expected_keywords=word)).folder)

    async def both():
        return await asyncio.gather(*map(evalgate.arun, folders))

    assert [report.verdict for report in asyncio.run(both())] == ["ship", "ship"]


def test_a_cancelled_arun_can_be_resumed(project):
    source = """
        import asyncio, pathlib
        async def answer(request):
            if request.id == 'c1' and not pathlib.Path(__file__).with_name('go').exists():
                await asyncio.sleep(600)
            return 'ok'
        """
    project.app(source, numbered(2))

    async def cancel_halfway():
        task = asyncio.create_task(evalgate.arun(project.folder, on_progress=lambda now: now.done and task.cancel()))
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_halfway())
    assert evalgate.load_report(path=project.folder).summary.passed == 1
    project.write("go", "")
    assert project.run(resume=True)


def test_a_misspelt_option_is_refused(project):
    with pytest.raises(TypeError, match="sample"):
        project.run(sample=3)


def test_a_suite_never_takes_settings_from_the_dotenv_of_another_that_is_running(tmp_path):
    outer, inner = Project(tmp_path / "outer"), Project(tmp_path / "inner")
    outer.write(".env", "WORD=outer")
    inner.write(".env", "WORD=inner")
    inner.replay({"a": "inner"}, [{"id": "a"}], checks={"equals": "${WORD}"})
    verdicts = []
    outer.app(APP, numbered(1)).run(on_progress=lambda _: verdicts.append(inner.run().verdict))
    assert set(verdicts) == {"ship"}


def test_reports_go_where_they_were_asked_for_if_the_target_changes_folder(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.app(f"import os\nos.mkdir('inner')\nos.chdir('inner')\n{APP}", numbered(1)).run(out="out")
    assert (project.folder / "out" / "index.html").is_file()
