"""Compares each imported case's outcome with promptfoo's own, on one mock. docs/migrating.md has the method."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from compare import QUIET

import evalgate
from evalgate.core.convert import plain
from evalgate.files.rows import read_rows
from evalgate.files.yaml import read_yaml
from evalgate.suite.promptfoo.convert import convert

MODELS = ("some", "one", "near")
COLUMNS = ("both pass", "both fail", "unresolved", "stricter", "more lenient")
ANSWERS = [
    *("Paris", "paris", " Paris\n", "Paris, France", "It is  Paris", "It is Paris", "It’s Paris", "It's Lyon 42"),
    *("STRASSE", "straße", "café ٤٢", "a\rb", "😀😀😀", '{"city": "Paris", "n": 1}', '{"city": "Lyon", "n": "1"}'),
    *('```json\n{"city": "Paris", "n": 1}\n```', 'Here: {"n": 2}.', '{"city": "caf\\u00e9"}', "[1, 2]", "42"),
]
TERMS = ["Paris", "paris", "is Paris", "It's", "straße", "café", "Lyon", "42", "city"]
PATTERNS = [r"^Paris$", r"Paris$", r"\d+", r"^\w+$", r"caf\b", r"a.b", r"[A-Z]\w+, \S+", r"(?<n>is)\s{2}"]
SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}}}
SCRIPTS = {
    "javascript": [
        "output.includes('Paris') && !output.includes('France')",
        "output.toLowerCase().startsWith('paris') || output.endsWith('42')",
        "output.length < 6",
        "/^it.s/i.test(output) || output === 'Paris'",
    ],
    "python": [
        "len(output) - 5",
        "'Paris' in output",
        "x = output.count('a')\nreturn {'pass': x > 1, 'score': 1, 'reason': 'a'}",
    ],
}


class Mock(ThreadingHTTPServer):
    """What it says depends only on the model's name and the last message."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.terms: list[str] = []
        self.requests: set[str] = set()

    def answer(self, request: dict) -> str:
        model, asked = request["model"], request["messages"][-1]["content"]
        if model == "judge":
            passed = "PARIS" not in asked and "\u00a0" not in asked  # as only near misses have
            return json.dumps(
                {"reason": "x", "passed": passed, "pass": passed, "score": int(passed), "category": "DC"[passed]}
            )
        self.requests.add(json.dumps({key: value for key, value in request.items() if key != "stream"}, sort_keys=True))
        if model == "echo":
            return json.loads(asked.partition("Say ")[2].partition(" END")[0])
        dice = random.Random(asked)
        if model == "one":
            return dice.choice(self.terms)
        said = " ".join(term for term in self.terms if dice.random() < 0.8) or "Nothing"
        return said if model == "some" else said.swapcase() + "\u00a0PARIS"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"model": request["model"], "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}
        if "input" in request:
            texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
            vectors = [[text.count(letter) + 0.1 for letter in "aeiouhlwrd"] for text in texts]
            reply["data"] = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        else:
            message = {"role": "assistant", "content": self.server.answer(request)}
            reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass


def random_assertion(dice: random.Random) -> dict:
    choices = {
        **dict.fromkeys(("contains", "icontains", "starts-with"), TERMS),
        **{f"{i}contains-{how}": [dice.sample(TERMS, 2), "Paris, France"] for i in ("", "i") for how in ("all", "any")},
        "equals": ["Paris", "{{city}}", 42, {"n": 1, "city": "Paris"}],
        "regex": PATTERNS,
        "is-json": [None, SCHEMA],
        "contains-json": [None, SCHEMA],
        "word-count": [1, {"min": 2, "max": 3}],
        **SCRIPTS,
    }
    kind = dice.choice(list(choices))
    assertion = {"type": dice.choice(["", "not-"]) + kind, "weight": dice.choice([1, 1, 1, 2, 3, 0])}
    if (value := dice.choice(choices[kind])) is not None:
        assertion["value"] = value
    if kind in ("equals", "contains") and dice.random() < 0.3:
        assertion["transform"] = dice.choice(["output.trim()", "JSON.parse(output).city"])
    return assertion


def generated(folder: Path, tests: int, seed: int) -> Path:
    """Random assertions, each tried on a list variable of answers that lie near its edges."""
    dice = random.Random(seed)

    def test() -> dict:
        assertions = [random_assertion(dice) for _ in range(dice.choice([1, 1, 1, 2, 3]))]
        written = {"vars": {"say": [json.dumps(answer) for answer in dice.sample(ANSWERS, 5)]}, "assert": assertions}
        if len(assertions) > 1 and dice.random() < 0.6:
            limit = {"threshold": dice.choice([0.3, 0.5, 0.75])}
            written |= (
                limit if dice.random() < 0.5 else {"assert": [{"type": "assert-set", "assert": assertions} | limit]}
            )
        return written

    chat = [("system", "Be {{ tone | upper }}{# aside #}{{ absent }}."), ("user", "Hi"), ("assistant", "{{city}}")]
    chat = [{"role": role, "content": text} for role, text in [*chat, ("user", "Say {{say}} END")]]
    folder.mkdir()
    (folder / "chat.json").write_text(json.dumps(chat))
    cells = ["Paris", "not-icontains: PARIS", '"contains-any:Lyon, ""Paris, France"""', "starts-with:It", "is-json"]
    cells += ["fn:output.includes('a')", "python:len(output) > 5", "Paris: {{city}}", "regex:^[A-Z]"]
    rows = [f'"""{answer}""",{cell}' for cell in cells for answer in ("Paris", "It is Lyon", "42")]
    (folder / "tests.csv").write_text("\n".join(["say,__expected", *rows]))
    config = {
        "prompts": ["file://chat.json"],
        "providers": [{"id": "openai:chat:echo", "config": {"top_p": 0.5}}],
        "defaultTest": {
            "vars": {"city": "Paris", "tone": "as in {{city}}"},
            "assert": [{"type": "latency", "threshold": 60_000}],
        },
        "tests": [*(test() for _ in range(tests)), "file://tests.csv"],
    }
    (path := folder / "promptfooconfig.json").write_text(json.dumps(config))
    return path


def runnable(original: Path, folder: Path) -> tuple[Path, list[str]]:
    """A copy that calls the mock's models, with stand-ins for the files that are absent; and its expected terms."""
    shutil.copytree(original.parent, folder)
    config = plain(read_yaml(original))
    tables = [path.read_text("utf-8") for path in folder.glob("*.csv")]
    first = config["providers"][0]
    config["providers"] = [
        {"id": f"openai:chat:{model}", "config": first.get("config", {}) if isinstance(first, dict) else {}}
        for model in MODELS
    ]
    if not any("{{" in prompt or (folder / prompt.removeprefix("file://")).exists() for prompt in config["prompts"]):
        names = tables[0].partition("\n")[0].split(",")[:2] if tables else config["tests"][0]["vars"]
        config["prompts"] = [" ".join(f"{name}: {{{{{name}}}}}" for name in names)]
    options = config.setdefault("defaultTest", {}).setdefault("options", {})
    options.pop("transform", None)
    options["provider"] = {"text": "openai:chat:judge", "embedding": "openai:embedding:letters"}
    config.pop("outputPath", None)
    for name in re.findall(r"file://(docs/[\w.]+)", json.dumps(config)):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"The text of {name}.\n")
    (path := folder / "runnable.json").write_text(json.dumps(config))
    assertions = [each for test in config["tests"] if isinstance(test, dict) for each in test.get("assert", [])]
    terms = [str(each["value"]) for each in assertions if re.fullmatch("i?contains|equals", each.get("type", ""))]
    terms += re.findall(r"(?:includes|startsWith)\('(.*?)'", str(assertions))
    terms += re.findall(r'contains:([^"\n]+)', "".join(tables))
    return path, sorted(set(terms))


def theirs(config: Path, peers: Path) -> dict[tuple[int, int], bool]:
    """Whether it passed, by the positions of the target and the case."""
    program = [peers / "node/bin/node", peers / "promptfoo/node_modules/.bin/promptfoo"]
    options = ["-c", config.name, "-o", "theirs.json", "--no-cache", "--no-table", "--no-progress-bar"]
    environment = os.environ | {"PROMPTFOO_CONFIG_DIR": str(config.parent.parent / "promptfoo")}
    done = subprocess.run(
        [*program, "eval", *options], cwd=config.parent, env=environment, capture_output=True, text=True
    )
    if not (written := config.with_name("theirs.json")).exists():
        raise SystemExit(f"promptfoo could not run {config}:\n{done.stdout}{done.stderr}")
    results = json.loads(written.read_text("utf-8"))["results"]["results"]
    return {(result["promptIdx"], result["testIdx"]): result["success"] for result in results}


def ours(config: Path) -> Iterator[tuple[tuple[int, int], str, bool, str]]:
    converted = convert(config, config.parent / "imported")
    converted.write()
    [file] = converted.out.glob("cases.*")
    positions = {case["id"]: position for position, (_, case) in enumerate(read_rows(file, ()).rows)}
    for column, target in enumerate(converted.targets):
        for item in evalgate.run(converted.out, target=target).cases():
            [result] = item.results
            unresolved = any(check.name == "unresolved" for check in result.checks)
            said = (
                f"{item.case.id} on {target}: {[check.reason for check in result.checks if check.status != 'passed']}"
            )
            yield (column, positions[item.case.id]), result.status, unresolved, said


def compare(config: Path, peers: Path, mock: Mock) -> Counter:
    mock.requests = set()
    passed = theirs(config, peers)
    sent, mock.requests = mock.requests, set()
    counts: Counter = Counter()
    for key, status, unresolved, said in ours(config):
        agrees = passed.pop(key) == (status == "passed")
        if status == "passed":
            column = "both pass" if agrees else "more lenient"
        else:
            column = "unresolved" if unresolved else "both fail" if agrees else "stricter"
        counts[column] += 1
        if column in COLUMNS[3:]:
            print(f"<!-- {column}: {said} -->")
    if passed:
        raise SystemExit(f"{config}: {len(passed)} of promptfoo's results have no case.")
    for request in sorted(sent ^ mock.requests)[:4]:
        print(f"<!-- only {'promptfoo' if request in sent else 'EvalGate'} sent {request[:600]} -->")
    return counts + Counter(requests=len(sent), same=len(sent & mock.requests))


def row(title: str, counts: Counter) -> str:
    cells = [sum(counts[column] for column in COLUMNS), *(counts[column] for column in COLUMNS)]
    return f"| {title} | {' | '.join(f'{cell:,}' for cell in cells)} | {counts['same']} of {counts['requests']} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder that install_peers.sh filled")
    parser.add_argument("configs", type=Path, nargs="*", help="promptfoo configurations, each in its own folder")
    parser.add_argument("--generated", type=int, default=200, help="how many random tests to add")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    peers, total = arguments.peers.resolve(), Counter()
    print(
        f"| Configuration | Outcomes | {' | '.join(map(str.capitalize, COLUMNS))} | Same requests |\n|---|{'--:|' * 7}"
    )
    with Mock() as mock, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        os.environ.update(QUIET, OPENAI_BASE_URL=f"http://127.0.0.1:{mock.server_port}/v1")
        for original in arguments.configs:
            config, mock.terms = runnable(original, Path(scratch, original.parent.name))
            total += (counts := compare(config, peers, mock))
            print(row(original.parent.name, counts), flush=True)
        if arguments.generated:
            config = generated(Path(scratch, "generated"), arguments.generated, arguments.seed)
            total += (counts := compare(config, peers, mock))
            print(row("generated", counts))
    print(row("All", total))
    raise SystemExit(bool(total["more lenient"]))


if __name__ == "__main__":
    main()
