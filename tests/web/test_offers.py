import pytest

from evalgate.core.errors import EvalGateError
from evalgate.projects.offers import Grant, Offers


@pytest.fixture
def offer(project):
    for team in ("a", "b"):
        project.write(f"{team}/shop/evalgate.yaml", "targets: {dry: {simulator: {}}}")
    return lambda first, second: Offers([Grant("a/shop", (first,)), Grant("b/shop", (second,))], project.folder)


@pytest.mark.parametrize("second", ["one", "*"])
def test_a_project_is_not_offered_two_suites_of_one_name(offer, second):
    with pytest.raises(EvalGateError, match='a/shop and b/shop are both called "shop"'):
        offer("one", second)


def test_suites_of_one_name_may_go_to_different_projects(offer):
    assert offer("one", "two").target("two", "shop/dry").suite.grant.path == "b/shop"
