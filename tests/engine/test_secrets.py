import sys

import pytest
from support import Send, completion, numbered

SECRET = "Zx81-quiet-harbour-77"
KEY = "sk-" + "a1B2" * 8


def traces_of(secret, project, *words, **env):
    """Where the secret shows after a run: in what was printed, or in any file that the run wrote."""
    given = set(project.folder.rglob("*"))
    done = project.cli("run", "--out", "out", "--csv", "--per-case", *words, **env)
    written = [path for path in project.folder.rglob("*") if path.is_file() and path not in given]
    assert any(path.name == "store.db" for path in written), done.stderr
    places = {path.name: path.read_bytes() for path in written} | {"printed": (done.stdout + done.stderr).encode()}
    return [name for name, content in places.items() if secret.encode() in content]


@pytest.mark.parametrize(
    "options",
    [
        {"api_key": SECRET},
        {"api_key": "${LLM}"},
        {"api_key": "${UNSET:-" + SECRET + "}"},
        {"headers": {"Authorization": "Bearer ${LLM}"}},
        {"headers": {"X-Api-Key": SECRET}},
        {"base_url": "URL/v1?key=" + SECRET},
    ],
)
def test_a_key_that_the_server_echoes_reaches_no_store_report_or_log(project, server, options):
    def echo(sent):
        text = f"{sent.path} {sent.headers}"
        return completion(text, reasoning=text) if sent.question == "q0" else Send(text, 400)

    server.script = echo
    options = {
        name: value.replace("URL", server.url) if name == "base_url" else value for name, value in options.items()
    }
    assert traces_of(SECRET, project.suite(server.model(**options), numbered(2)), LLM=SECRET) == []
    assert SECRET in str(server.received[0])


def test_a_key_in_an_exception_is_not_kept(project):
    project.write(".env", f"SEARCH_API_KEY={SECRET}")
    project.app(
        "import os\ndef answer(request): raise ValueError('x' * 580 + os.environ['SEARCH_API_KEY'])", numbered(1)
    )
    assert traces_of(SECRET[:6], project) == []


def test_a_leak_in_an_answer_blocks_is_not_kept_and_still_blocks_when_replayed(project):
    cases = [{"id": "a", "checks": ["no_secrets", {"equals": "nothing"}]}]
    assert traces_of(KEY, project.replay({"a": f"Use {KEY}."}, cases)) == []
    replayed = project.suite({"recorded": "out/results.jsonl"}, cases).run()
    assert "no_secrets" in replayed.reasons[0]


def test_a_key_is_not_kept_as_a_name_in_metadata_or_escaped_in_json(project):
    source = """
        import json, os
        def answer(request):
            key = os.environ['DB_PASSWORD']
            return {'output': json.dumps([key]), key: 1}
        """
    assert traces_of(SECRET, project.app(source, numbered(1)), DB_PASSWORD=f'"{SECRET}') == []


@pytest.mark.parametrize(
    "words", [["-u", f"admin:{SECRET}"], [f"--token={SECRET}"], ["-H", f"Authorization: Bearer {SECRET}"]]
)
def test_a_key_among_a_commands_arguments_is_not_kept(project, words):
    assert traces_of(SECRET, project.suite({"command": [sys.executable, "-c", "print(1)", *words]}, numbered(1))) == []


def test_what_a_removed_secret_may_have_held_is_not_taken_to_be_absent(project):
    case = {"id": "a", "forbidden_keywords": "hunter22"}
    assert project.replay({"a": "password: [secret removed]"}, [case]).result().status == "error"
