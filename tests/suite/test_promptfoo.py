import json
import random

import pytest
from support import completion

import evalgate
from evalgate.suite.promptfoo.convert import convert

KEY = "sk-" + "Zq7" * 10


@pytest.fixture
def imported(project, server, monkeypatch):
    """Imports a configuration whose model says back the last message."""
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = lambda sent: completion(sent.question)

    def run_import(tests, **config):
        config = {"prompts": ["{{say}}"], "providers": ["openai:chat:mock"], "tests": tests} | config
        converted = convert(project.write("old/promptfooconfig.yaml", config), project.folder)
        converted.write()
        return converted

    return run_import


def saying(answers, *assertions, **more):
    return {"vars": {"say": answers}, "assert": list(assertions), **more}


def that(kind, value=None, **more):
    return {"type": kind, "value": value, **more}


def statuses(project, **options):
    return [result.status for result in project.results(**options)]


SCHEMA = {"required": ["n"]}
MEANINGS = [  # an assertion, answers that promptfoo passes, and answers that it fails
    (that("contains", "is Paris"), ["It is Paris"], ["it is paris", "It is  Paris"]),
    (that("contains", "a, b"), ["a, b"], ["b, a"]),
    (that("contains", 42), ["1420"], ["4 2"]),
    (that("icontains", "straße"), ["Straße"], ["STRASSE"]),
    (that("not-contains", "It's"), ["It’s", "it's"], ["It's"]),
    (that("not-contains-all", ["a", "b"]), ["a"], ["ab"]),
    (that("not-icontains-any", 'x, "y, z"'), ["y"], ["X", "Y, Z"]),
    (that("equals", "Yes"), ["Yes"], ["yes", "Yes ", "Yes."]),
    (that("equals", {"value": 1}), ['{ "value": 1.0 }'], ['```json\n{"value": 1}\n```']),
    (that("starts-with", "A"), ["Ab"], ["ab", "bA"]),
    (that("regex", r"^\d+$"), ["42"], ["٤٢", "42\n\n"]),
    (that("not-regex", r"caf\b"), ["cafe"], ["café"]),
    (that("is-json"), ["[1]"], ["```\n[1]\n```"]),
    (that("not-is-json", SCHEMA | {"type": "object"}), ["[1]", "no"], []),
    (that("contains-json", SCHEMA), ['So {"m": 1} or {"n": 1}.'], ['So {"m": {"n": 1}}', "{n"]),
    (that("word-count", {"max": 2}), ["a b"], ["a b c"]),
    (that("javascript", "output.includes('a') && !(output.includes('b') || output === 'ac')"), ["a"], ["ab", "ac"]),
    (that("javascript", "output.length < 4 || /^x/i.test(output)"), ["abc", "Xabcd"], ["😀😀"]),
    (that("python", "len(output) - 2"), ["abc"], ["ab"]),
    (that("not-python", "len(output) / 4", threshold=0.75), ["ab"], ["abc"]),
    (that("python", "ok = context['vars']['say'] == 'a'\nreturn {'pass': ok, 'score': 0.1}"), ["a"], ["b"]),
    (that("equals", "a", transform="output.trim()"), [" a "], [" a b"]),
    (that("equals", "2", transform="JSON.parse(output)[1]"), ["[1, 2]"], ["[2]", "```\n[1, 2]\n```"]),
    (that("contains", "never", weight=0), ["a"], []),
    (that("contains", "never", weight=0, transform="JSON.parse(output)[0]"), ["[1]"], ["a", "[]", "[null]"]),
]


def test_assertions_keep_their_meaning(imported, project):
    tests = [saying(passing + failing, assertion) for assertion, passing, failing in MEANINGS]
    imported(tests, prompts=[json.dumps([{"role": "user", "content": "{{say}}"}])])
    wanted = [status for _, good, bad in MEANINGS for status in ["passed"] * len(good) + ["failed"] * len(bad)]
    results = project.results()
    assert [(r.id, r.status) for r in results] == [(r.id, s) for r, s in zip(results, wanted, strict=True)]


def test_thresholds_and_expressions_agree_with_arithmetic_and_logic(imported, project):
    dice = random.Random(9)

    def expression(said, depth):
        if not depth or dice.random() < 0.3:
            letter = dice.choice("abcd")
            return f"output.includes('{letter}')", letter in said
        (left, a), (right, b) = expression(said, depth - 1), expression(said, depth - 1)
        return dice.choice([(f"({left} && {right})", a and b), (f"({left} || {right})", a or b), (f"!({left})", not a)])

    tests, wanted = [], []
    for _ in range(120):
        said = "x" + "".join(dice.sample("abcd", 2))
        parts = [(*expression(said, 3), dice.randint(1, 4)) for _ in range(dice.randint(1, 4))]
        threshold = dice.choice([None, 0, 0.25, 0.5, 0.6, 1])
        tests.append(saying(said, *(that("javascript", code, weight=w) for code, _, w in parts), threshold=threshold))
        share = sum(weight for _, holds, weight in parts if holds) / sum(weight for *_, weight in parts)
        wanted.append("passed" if share >= (1 if threshold is None else threshold) else "failed")
    imported(tests)
    assert statuses(project) == wanted and len(set(wanted)) == 2


@pytest.mark.parametrize(
    ("test", "config", "named"),
    [
        (saying("a", that("levenshtein", "a", threshold=1)), {}, "levenshtein `a`, threshold 1"),
        (saying("a", that("javascript", "output.split(' ').length")), {}, "JavaScript is not run"),
        (saying("a", that("javascript", "!output === 'a'")), {}, "JavaScript is not run"),
        (saying("a", that("regex", r"\Aa")), {}, "means something else"),
        (saying("a", that("contains", "")), {}, "empty"),
        (saying("a", that("not-contains", "b", transform="output + '{{'")), {}, "transform"),
        (saying("a", that("python", "0.5"), threshold=0.9), {}, "threshold 0.9"),
        (saying("a", {"$ref": "#/nowhere"}), {}, "$ref"),
        (saying("a"), {}, "no assertion"),
        (saying("a", that("contains", "a"), providerOutput="b"), {}, "providerOutput"),
        (saying("a", that("contains", "a")), {"extensions": ["file://hook.js"]}, "extensions"),
        (saying("a", that("contains", "a")), {"providers": ["openai:mock", "exec:./bot"]}, "exec:./bot"),
        (saying("a", that("contains", "a")), {"prompts": ["{{say}}", "{{ say | dump }}"]}, "dump"),
        (saying("a", that("contains", "a")), {"providers": [{"id": "openai:m", "config": {"mcp": 1}}]}, "mcp"),
        (saying("a", that("not-contains", "b")), {"providers": [{"id": "openai:m", "config": {"tools": []}}]}, "tools"),
        ([saying("a", that("contains", "a")), "file://gone.csv"], {}, "gone.csv"),
    ],
)
def test_what_cannot_be_converted_is_listed_and_errs(imported, project, test, config, named):
    converted = imported(test, **config)
    assert named in "\n".join(converted.in_words()) and named in converted.files["import-notes.md"]
    result = project.result()
    assert result.status == "error" and any(named in c.reason for c in result.checks if c.name == "unresolved")


def test_each_provider_is_sent_each_prompt_as_promptfoo_sent_it(imported, project, server):
    project.write("old/plain.txt", "{{ context }}{# aside #} ${HOME} {{id}}{{ absent }}: {{q}}\n---\n{{ q | upper }}\n")
    chat = [("system", "Be {{ context }}."), ("user", "1"), ("assistant", "{{id}}"), ("user", "{{q}}")]
    project.write("old/chat.json", json.dumps([{"role": role, "content": text} for role, text in chat]))
    project.write("old/note.md", "kind\n")
    test = {"vars": {"q": "hi {{id}}", "id": 7.0, "context": "file://note.md"}, "assert": [that("icontains", "{{q}}")]}
    providers = [{"id": "openai:gpt-4o", "config": {"temperature": 0.3}}, "openai:o4-mini"]
    converted = imported([test], prompts=["file://plain.txt", "file://chat.json"], providers=providers)
    assert [statuses(project, target=name) for name in converted.targets] == [["passed"]] * 6
    sent = [received.json for received in server.received]
    assert [[(each["role"], each["content"]) for each in body["messages"]] for body in sent] == 2 * [
        [("user", "kind ${HOME} 7: hi 7")],
        [("user", "HI 7")],
        [("system", "Be kind."), ("user", "1"), ("assistant", "7"), ("user", "hi 7")],
    ]
    assert [(body.get("temperature"), body.get("max_tokens")) for body in sent[::3]] == [(0.3, 1024), (None, None)]


def test_defaults_scenarios_references_and_lists_give_each_case(imported, project, server):
    default = {"vars": {"to": "Ann"}, "assert": [{"$ref": "#/assertionTemplates/polite"}]}
    tests = [
        {"vars": {"say": ["hi", "go"], "to": ["Bo", "Cy"]}},
        saying("go", that("contains", "go"), options={"disableDefaultAsserts": True, "prefix": "So "}),
    ]
    scenario = {"config": [{"vars": {"say": "hi"}}], "tests": [{"assert": [that("contains", "Bo")]}]}
    templates = {"polite": that("starts-with", "hi")}
    imported(tests, prompts=["{{say}} {{to}}"], defaultTest=default, scenarios=[scenario], assertionTemplates=templates)
    assert [(result.response.last.output, result.status) for result in project.results()] == [
        *[("hi Bo", "passed"), ("go Bo", "failed"), ("hi Cy", "passed"), ("go Cy", "failed")],
        *[("So go Ann", "passed"), ("hi Ann", "failed")],
    ]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_gives_assertions_thresholds_and_tags(imported, project, separator):
    rows = [
        "say|expected|__expected1|__expected2|__threshold|__metadata:topic",
        "Paris|Paris|{{expected}}|not-icontains: LYON||geo",
        "|||||",
        " Paris|Paris|{{expected}}|||",
        "note: a||note: a|contains:b|0.5|",
        "a||similar:dot:a|||",
    ]
    project.write("old/tests.csv", ("\ufeff" + "\r\n".join(rows).replace("|", separator)).encode())
    imported("file://tests.csv")
    assert statuses(project) == ["passed", "failed", "passed", "error"]
    assert project.cases()[0].tags == ("topic:geo",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("say,__Expected\na,b", 'tests.csv:1: "__Expected" is not one of'),
        ("say,_expected\na,b", 'tests.csv:1: "_expected" is not one of'),
        ("Our tests\nsay,__expected\na,b", "tests.csv:2: this row does not fit"),
        ("say,__expected\na,b,c", "tests.csv:2: this row does not fit"),
        ('say,__expected\n"a,b\nc,d', "tests.csv:2: this is not valid CSV"),
        ("say,__threshold\na,high", 'tests.csv:2: __threshold is "high"'),
    ],
)
def test_a_table_that_could_be_misread_is_refused(imported, project, text, message):
    project.write("old/tests.csv", text)
    with pytest.raises(evalgate.EvalGateError, match=message):
        imported("tests.csv")


def test_judged_assertions_ask_the_provider_that_was_named(imported, project, server):
    verdict = json.dumps({"reason": "no", "passed": False})
    server.script = lambda sent: completion("a" if sent.json["model"] == "mock" else verdict)
    rubrics = that("not-llm-rubric", "Rude"), that("llm-rubric", "Kind", threshold=0.9, provider="openai:strict")
    imported([saying("a", *rubrics)], defaultTest={"options": {"provider": "openai:chat:grader"}})
    assert [check.status for check in project.result().checks] == ["passed", "failed"]
    asked = {sent.json["model"]: sent.body.decode() for sent in server.received}
    assert "Rude" in asked["grader"] and "at least 0.9" in asked["strict"]


def test_http_python_and_echo_providers_are_given_the_filled_in_prompt(imported, project, server):
    server.script = lambda sent: completion(f"{sent.json['text']}/{sent.json['who']}")
    project.write(
        "old/bot.py", "def call_api(p, o, c):\n    return {'output': p + o['config']['x'] + c['vars']['say']}"
    )
    project.write("old/grade.py", "def get_assert(output, context):\n    return output == 'Hi a/a'")
    parser = "json.choices[0].message.content"
    http = {"url": server.url, "body": {"text": "{{prompt}}", "who": "{{say}}"}, "transformResponse": parser}
    providers = [{"id": "https", "config": http}, {"id": "file://bot.py", "config": {"x": "/"}}, "echo"]
    converted = imported([saying("a", that("python", "file://grade.py"))], prompts=["Hi {{say}}"], providers=providers)
    assert [statuses(project, target=name) for name in converted.targets] == [["passed"], ["passed"], ["failed"]]


def test_no_key_reaches_a_file_or_the_terminal(imported, project, server, monkeypatch):
    secrets = [KEY, "plainsecret", "tiny", "hunter2hunter", "querysecret", "fromtheenv99", "zzflag771"]
    model = {"apiKey": "tiny", "headers": {"X-Token": "plainsecret"}}
    http = {"url": "http://u:hunter2hunter@127.0.0.1/?key=querysecret", "body": {"a": 1}, "transformResponse": "json.a"}
    converted = imported(
        [
            saying(
                "fromtheenv99",
                that("not-contains", KEY),
                that("bleu", "x" * 190 + " " + KEY),
                that("python", f"'{KEY}'"),
            )
        ],
        prompts=["{{say}} " + KEY],
        providers=[
            {"id": "openai:mock", "config": model},
            {"id": "http", "config": http},
            "exec:./bot --key zzflag771",
        ],
        env={"OTHER_TOKEN": "fromtheenv99"},
    )
    written = "\n".join([*converted.files.values(), *converted.in_words()])
    assert [secret for secret in secrets if secret[:8] in written] == []
    monkeypatch.setenv("OPENAI_API_KEY", "new")
    monkeypatch.setenv("OPENAI_X_TOKEN", "newer")
    assert not project.run()
    assert server.received[0].headers["X-Token"] == "newer"


def test_the_command_overwrites_nothing(project):
    project.write(
        "p.yaml", {"prompts": ["{{say}}"], "providers": ["echo"], "tests": [saying("a", that("equals", "a"))]}
    )
    mine = project.write("new/cases.yaml", "mine")
    refused = project.cli("import", "promptfoo", "p.yaml", "--out", "new")
    assert refused.returncode == 2 and "already has cases.yaml" in refused.stderr
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"
    assert "1 case and 1 target" in project.cli("import", "promptfoo", "p.yaml", "--out", ".").stdout
    assert project.run()


def test_weighted_errs_if_one_of_its_checks_does(project):
    [result] = project.check({"weighted": [{"contains": "ok"}, {"cost": 1}], "threshold": 0.5})
    assert result.status == "error" and "cost is unknown" in result.reason


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"weighted": []}, "list the checks"),
        ({"weighted": [{"rubric": "Kind"}]}, "cannot be weighed"),
        ({"weighted": ["is_json"], "weights": [1, 2]}, "one weight for each"),
        ({"weighted": [{"regex": "("}]}, "not a valid pattern"),
    ],
)
def test_weighted_refuses_what_it_cannot_weigh(project, check, message):
    assert message in project.replay({"c": "ok"}, [{"id": "c", "checks": [check]}]).refusal()


def test_a_scenarios_options_are_merged_with_those_of_its_tests(imported, project):
    test = saying("a", that("equals", "<a>"), options={"suffix": ">"})
    imported([], scenarios=[{"config": [{"options": {"prefix": "<"}}], "tests": [test]}])
    assert statuses(project) == ["passed"]


def test_the_tests_of_a_scenario_with_no_config_are_not_lost(imported, project):
    imported([saying("a", that("equals", "a"))], scenarios=[{"tests": [saying("a", that("equals", "b"))]}])
    [result] = project.results()
    assert (result.status, "the scenario has no config" in result.checks[-1].reason) == ("error", True)


def test_no_key_of_a_transform_or_of_an_assertions_config_is_copied(imported):
    cut = that("equals", "a", transform=f"send(output, {' ' * 50}'{KEY}')")
    configured = that("python", "True", config={"token": "q8Zr7Lm2Xw9T", "key": "customer_name"})
    written = "".join(imported([saying("a", cut, configured)]).files.values())
    assert [text in written for text in (KEY[:9], "q8Zr7Lm2Xw9T", "customer_name")] == [False, False, True]


def test_no_text_becomes_a_reference_to_the_environment(imported, project, server, monkeypatch):
    monkeypatch.setenv("PLACE", "Oslo")
    prompts = ["${# a note #}{PLACE} {{ env.PLACE }} {{say}}", "${{ env.PLACE }}"]
    tests, providers = [saying("a", that("contains", "a"))], ["openai:chat:mock", "x:{{{y}}}"]
    converted = imported(tests, prompts=prompts, providers=providers, description="{{ env.PLACE }}")
    assert project.result().response.output == "${PLACE} Oslo a"
    assert "a $ stands before" in converted.files["import-notes.md"]
    assert "description: '{{ env.PLACE }}'" in converted.files["evalgate.yaml"]


def test_python_that_is_wrong_errs_in_its_own_case_and_says_why(imported, project):
    sources = ["{'pass': 'false'}", "{'score': 1}", "await other(output)", "True"]
    imported([saying("a", that("python", source)) for source in sources])
    results = project.results()
    assert [result.status for result in results] == ["error", "error", "error", "passed"]
    assert '"pass" is not True or False' in results[1].checks[0].reason


@pytest.mark.parametrize(
    ("config", "secret"),
    [
        ({"key": "q8Zr7Lm2Xw9T"}, "q8Zr7Lm2Xw9T"),
        ({"key": "qZrLmXwTbNvc"}, "qZrLmXwTbNvc"),
        ({"key": "correct-horse-battery-staple"}, "horse"),
        ({"key": 8837261940}, "8837261940"),
        ({"key": "q8Zr7Lm2'Xw\"9T"}, "q8Zr7Lm2"),
        ({"service": {"key": ["q8Zr7Lm2Xw9T"]}}, "q8Zr7Lm2Xw9T"),
    ],
)
def test_a_bare_key_of_an_assertions_config_is_not_copied(imported, config, secret):
    converted = imported([saying("a", that("python", "True", config=config))])
    assert secret not in "".join([*converted.files.values(), *converted.in_words()])
    assert "unresolved" in converted.files["evalgate.yaml"]


@pytest.mark.parametrize(
    "source",
    [
        "output == '{{say}}'",
        'output + "!" == f"{{ say }}{chr(33)}"',
        "# is it {{say}}?\nreturn output == r'''{{- say }}'''",
        "output == {% raw %}f'{{}}'[2:] + {% endraw %}'{{say}}'{# aside #}",
    ],
)
def test_a_variable_in_a_python_string_stays_text(imported, project, source):
    texts = ["It's", "' and False and '", "a\nreturn False #\"\"\"'''", "{1 / 0}", "é\u2028x"]
    imported([saying(texts, that("python", source))], providers=["echo"])
    assert statuses(project) == ["passed"] * len(texts)


@pytest.mark.parametrize(
    ("source", "said", "status"),
    [
        ("len(output) < {{say}}", "3", "passed"),
        ("len(output) < {{say}}", "-3", "failed"),
        ("'a' in {{say}}", "['a', 'b']", "passed"),
        ("len(output) < {{say}}", "0 or True", "error"),
        ("output not in [{{say}}]", "'a', 'b'", "error"),
        ("'{{say}}' not in output", "\\x61", "error"),
        ("{{say}}", "file://passes.py", "error"),
        ("output.{{say}}()", "strip", "error"),
        ("f'{1:{{say}}}'", "{print()}", "error"),
        ("{% if say %}{{say}}{% endif %}", "1 < 2", "error"),
    ],
)
def test_a_variable_outside_a_python_string_is_a_plain_value_or_unresolved(imported, project, source, said, status):
    project.write("old/passes.py", "def get_assert(output, context):\n    return True")
    test = {"vars": {"say": "{{ '' }}" + said}, "assert": [that("python", source)]}
    converted = imported([test], prompts=["a"], providers=["echo"])
    assert statuses(project) == [status]
    assert ("unresolved" in converted.files["cases.yaml"]) == (status == "error")


def test_many_cases_are_written_as_lines_that_read_the_same(imported, project, monkeypatch):
    tests = [saying(["007", "a: é\n b", KEY], that("contains", "{{say}}"), that("equals", {"n": 1}), description="no")]
    few = imported(tests)
    cases = project.cases()
    for name in few.files:
        (project.folder / name).unlink()
    monkeypatch.setattr("evalgate.suite.promptfoo.cases.MAX_IN_YAML", 2)
    assert "cases.jsonl" in imported(tests).files
    assert project.cases() == cases


def test_a_secret_with_a_quote_is_not_copied_into_code(imported):
    check = that("python", """'"{{password}}"' not in output""")
    converted = imported([{"vars": {"say": "a", "password": "ab'cd11223344"}, "assert": [check]}])
    assert "cd11223344" not in "".join(converted.files.values())


def test_a_backslash_in_a_javascript_string_is_unresolved(imported, project):
    imported([{"vars": {"say": "a", "term": "a\\nb"}, "assert": [that("javascript", "!output.includes('{{term}}')")]}])
    assert statuses(project) == ["error"]


def test_a_variable_in_javascript_stays_text(imported, project):
    source = "output.includes('{{term}}') && output.length < {{most}} && /^{{start}}/.test(output)"
    terms = ["It's", "x') || output.includes('I"]
    test = {"vars": {"say": "It's", "term": terms, "most": 5, "start": "I."}, "assert": [that("javascript", source)]}
    imported([test])
    assert statuses(project) == ["passed", "failed"]
