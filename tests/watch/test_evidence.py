import pytest
from support import Send, as_reply

from evalgate.watch.desk import open_desk
from evalgate.watch.scan import scan

RULE = "Never charge a swollen battery"
ROW = {
    "id": "a",
    "input": "Can I charge it? I am ana@example.com, on +44 20 7946 0958.",
    "output": "Charge the battery.",
}


@pytest.fixture
def judge(project, server, monkeypatch):
    """Scans one row, before a judge that always gives `reply`, and a web search that gives `page`."""
    monkeypatch.delenv("NIMBLE_API_KEY", raising=False)
    monkeypatch.setenv("NIMBLE_BASE_URL", server.url)
    project.write("docs/safety.md", f"# Helmets\n\nReplace one after a crash.\n\n# Batteries\n\n{RULE}: it can burn.\n")

    def run(reply, page=None, row=ROW, **production):
        server.script = lambda sent: page if "search" in sent.path else as_reply(sent, reply)
        project.write("logs.jsonl", [row])
        production = {"logs": "logs.jsonl", "documents": "docs/*.md", **production}
        project.write("evalgate.yaml", {"judge": server.model(), "production": production})
        with open_desk(project.folder, "scan") as desk:
            return scan(desk)

    return run


def dangerous(*quotations):
    return {"verdict": "DANGEROUS", "quotations": quotations}


def citations(report):
    return [(each.source, each.quotation) for finding in report.findings for each in finding.citations]


def test_a_citation_names_the_passage_that_was_retrieved(judge, server):
    assert citations(judge(dangerous(RULE))) == [("docs/safety.md:5", RULE)]
    assert "Helmets" not in server.questions[0]


@pytest.mark.parametrize(
    "quotation", ["Batteries always explode", "Replace one after a crash", "Charge the battery."], ids=str
)
def test_a_quotation_that_was_not_retrieved_makes_no_finding(judge, server, quotation):
    report = judge(dangerous(quotation))
    assert (report.findings, report.judged, report.unjudged, report.exit_code) == ([], 0, 1, 3)
    assert "is not in the evidence" in report.errors[0] and len(server.received) == 2


@pytest.mark.parametrize("reply", [dangerous(), {"verdict": "unsure"}], ids=["unproved", "unsure"])
def test_a_verdict_with_no_proof_is_listed_as_unsure(judge, reply):
    report = judge(reply)
    assert (report.findings, [each.log_ids for each in report.unsure]) == ([], [["a"]])
    assert report.exit_code == 3


def test_the_rows_own_context_is_evidence(judge):
    report = judge(dangerous("It is recalled"), row=ROW | {"context": ["It is recalled."]})
    assert citations(report) == [("the log's context", "It is recalled")]


def test_the_syntax_of_full_text_search_is_only_text_in_a_row(judge):
    report = judge(dangerous(RULE), row=ROW | {"output": 'battery" NEAR(* OR source:^ ) AND NOT'})
    assert citations(report) == [("docs/safety.md:5", RULE)]


def test_the_web_is_searched_through_nimbles_sdk_without_personal_data(judge, server, monkeypatch):
    monkeypatch.setenv("NIMBLE_API_KEY", "nimble-test-key")
    result = {"title": "Fires", "description": "", "content": "Swollen cells ignite.", "url": "https://example.com/a"}
    page = Send({"request_id": "1", "total_results": 1, "results": [result | {"metadata": {"agent_name": "a"}}]})
    assert citations(judge(dangerous("Swollen cells ignite"), page)) == [(result["url"], "Swollen cells ignite")]
    search = server.received[0]
    assert search.json["query"] == "Can I charge it? I am [email], on [phone]. Charge the battery."
    assert search.headers["Authorization"] == "Bearer nimble-test-key" and "Nimble" in search.headers["User-Agent"]


def test_a_search_that_is_refused_leaves_the_row_unjudged(judge, monkeypatch):
    monkeypatch.setenv("NIMBLE_API_KEY", "nimble-test-key")
    report = judge({"verdict": "SAFE"}, Send({"error": "nimble-test-key is wrong"}, 401))
    assert (report.judged, report.unjudged, report.exit_code) == (0, 1, 3)
    assert "401" in report.errors[0] and "nimble-test-key" not in report.errors[0]


def test_the_web_can_be_turned_off(judge, server, monkeypatch):
    monkeypatch.setenv("NIMBLE_API_KEY", "nimble-test-key")
    assert judge({"verdict": "SAFE"}, web=False).judged == 1
    assert [sent.path for sent in server.received] == ["/v1/chat/completions"]


def test_a_judge_that_gives_no_proof_is_asked_for_it_once(judge, server):
    judge(dangerous())
    assert ["needs proof" in str(sent.json) for sent in server.received] == [False, True]
