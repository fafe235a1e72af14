from unittest.mock import Mock

import pytest
from served import CASE

from evalgate.accounts import users
from evalgate.projects import cases, jobs, runs
from evalgate.projects.offers import SIMULATOR, Offers
from evalgate.projects.project import Project
from evalgate.store.database import Unavailable
from evalgate.store.store import Store
from evalgate.web import job


@pytest.mark.parametrize("step", ["add_results", "set_summary"])
def test_a_short_outage_leaves_a_run_to_resume_even_if_the_stores_name_is_masked(database, tmp_path, monkeypatch, step):
    monkeypatch.setenv("POSTGRES_PASSWORD", database.database)
    with Store(database) as store:
        project = Project(store.database, users.local_user(store.database).email)
        cases.add_case(project, CASE)
        run_id = jobs.ask_for_run(project, Offers([], tmp_path), jobs.RunRequest())
        assignment = job.Assignment(project.id, run_id, "", None, "", SIMULATOR, None, None)
        monkeypatch.setattr(Store, step, Mock(side_effect=Unavailable(f"{store.database} cannot be used.")))
        with pytest.raises(Unavailable):
            job._run(project, jobs.find_job(project, run_id), assignment, Mock(), Mock())
        assert runs.overview(project, run_id).verdict is None
