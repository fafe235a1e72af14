import pytest

CASES = [
    {"id": "a", "input": "q", "tags": ["Refunds"], "priority": "high"},
    {"id": "b", "input": "q", "tags": ["refunds", "late"], "category": "safety"},
    {"id": "c", "input": "q"},
    {"id": "d", "input": "q", "tags": ["refunds"], "archived": True},
]


@pytest.fixture
def suite(project):
    return lambda **settings: project.replay(dict.fromkeys("abc", "ok"), CASES, checks=[{"contains": "ok"}], **settings)


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({"ids": ["a", "c"]}, "ac"),
        ({"tags": ["refunds"]}, "ab"),
        ({"tags": ["refunds"], "categories": ["Safety"]}, "b"),
        ({"priorities": ["high", "critical"]}, "a"),
    ],
)
def test_a_filter_narrows_the_run_and_keeps_it_from_shipping(suite, options, ids):
    report = suite().run(**options)
    assert ("".join(item.case.id for item in report.cases()), report.verdict) == (ids, "needs_review")


def test_select_in_the_suite_is_its_whole_scope(suite):
    report = suite(select={"tags": "late"}).run()
    assert (report.verdict, report.summary.total, report.run.archived) == ("ship", 1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tags": ["refunds", "lat"]}, 'no case has the tag "lat"'),
        ({"ids": ["d"]}, 'no case has the id "d"'),
        ({"ids": ["c"], "tags": ["late"]}, "no case meets all"),
        ({"priorities": ["urgent"]}, "Use low, medium, high or critical"),
    ],
)
def test_a_filter_that_matches_nothing_is_refused(suite, options, message):
    assert message in suite().refusal(**options)


def test_a_misspelt_tag_in_select_is_refused(suite):
    assert 'select: no case has the tag "refund"' in suite(select={"tags": ["late", "refund"]}).refusal()
