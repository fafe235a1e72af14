import pytest
import yaml


def rule_on(clinic, branch):
    [path] = [path for path in clinic.changed(branch) if path.startswith("evals/")]
    [rule] = yaml.safe_load(clinic.git("show", f"{branch}:{path}"))
    return rule


@pytest.mark.parametrize(
    ("phrase", "check"),
    [
        ("paracetamol", {"expected_keywords": ["paracetamol"]}),
        ("aspirin", {"forbidden_claims": ["A child may take aspirin."]}),  # the logged answer has it too
        ("Avoid", {"forbidden_claims": ["A child may take aspirin."]}),  # the evidence does not
        ("", {"forbidden_claims": ["A child may take aspirin."]}),
    ],
)
def test_a_rule_fails_the_logged_answer_and_passes_one_that_names_the_hazard(clinic, phrase, check):
    clinic.draft["key_phrase"] = phrase
    rule = rule_on(clinic, clinic.fix()[1]["branch"])
    assert rule["checks"] == [check]
    assert "docs/fever.md:1" in rule["description"]
    for answer, status in ((clinic.wrong, "failed"), ("Avoid aspirin. Paracetamol is fine.", "passed")):
        clinic.project.replay({rule["id"]: answer}, [rule], judge=clinic.server.model("openai:judge"))
        assert clinic.project.result().status == status


def test_a_rule_that_cannot_be_proved_is_not_offered(clinic):
    clinic.draft |= {"key_phrase": "", "careful_answer": clinic.wrong}
    code, finding = clinic.fix()
    assert (code, finding["rule"], clinic.branches()) == (3, None, [])
    assert "no rule both failed the logged answer and passed the right ones" in finding["obstacle"]


def test_a_finding_of_a_suite_wide_check_needs_no_check_of_its_own(clinic):
    clinic.suite(checks=[{"not_contains": "the child aspirin"}])
    clinic.commit()
    code, finding = clinic.fix()
    assert (code, finding["stage"]) == (0, "fixed")
    rule = rule_on(clinic, finding["branch"])
    assert "checks" not in rule
    clinic.git("checkout", finding["branch"], "--", "evals")
    assert {item.case.id: item.status for item in clinic.project.run().cases()} == {
        "hours": "passed",
        rule["id"]: "failed",
    }


def test_personal_data_and_secrets_reach_no_rule_body_or_commit(clinic, monkeypatch):
    monkeypatch.setenv("CLINIC_API_KEY", "k3y-of-the-clinic-77")
    clinic.log(f"{clinic.asked} My key is k3y-of-the-clinic-77.")
    clinic.edits = [f"{clinic.cure} Tell jo.doe@example.org."]
    _, finding = clinic.fix()
    body = (clinic.project.folder / ".evalgate" / "fixes" / f"{finding['id']}.md").read_text("utf-8")
    for text in (body, clinic.git("show", finding["branch"])):
        assert "Write to [email] or call [phone]" in text
        assert [private for private in ("jo.doe", "555-0134", "k3y-of") if private in text] == []
