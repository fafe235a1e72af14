"""Times each format, target, check and command as a whole process, at a usual size and at ten times that."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import agent_runs
import openpyxl
import yaml
from harness import EVALGATE, MODEL, case, compile_evalgate, mock_server, prose, time_process, write_jsonl
from mock_server import JUDGE

APP = """
import json
def answer(request): return f"Order {request.input[17:26]} has 30 days."
async def answer_async(request): return answer(request)
def as_json(request): return json.dumps({"answer": answer(request), "days": 30})
def large(request): return answer(request) + " Here is a sentence of padding." * 1666
def grounded(request):
    source = {"source": "policy.md", "content": "Returns are open for 30 days."}
    return {"output": answer(request) + " [policy.md]", "sources": [source], "structured_output": {"days": 30}}
def wrong(request): return "No."
async def traced(request):
    from opentelemetry import trace
    for name in ("screen", "execute_tool lookup", "answer"):
        trace.get_tracer("app").start_span(name).end()
    return answer(request)
def check(output): return "days" in output
"""
RUN = [EVALGATE, "run"]


def table(count: int):
    yield ["ID", "Input", "Expected keywords", "Forbidden keywords", "Regex", "Ideal answer"]
    for c in map(case, range(count)):
        yield [c["id"], c["input"], *c["expected_keywords"], "guaranteed", r"\d+ days", "30 days"]


def write_cases(path: Path, count: int) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(table(count))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in table(count):
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".jsonl":
        write_jsonl(path, map(case, range(count)))
    else:
        with path.open("w") as file:
            if path.suffix == ".json":
                file.writelines(f"{',' if n else '['}{json.dumps(case(n), indent=2)}" for n in range(count))
                file.write("]")
            else:
                file.writelines(yaml.dump([case(n)], Dumper=yaml.CSafeDumper) for n in range(count))


def job(
    function="answer_async", target=None, cases="jsonl", checks=(), command=RUN, after_a_run=False, **more
) -> Callable:
    def prepare(folder: Path, count: int) -> list:
        (folder / "app.py").write_text(APP)
        (folder / "prompt.txt").write_text("You help with the order in: {{ input | upper }}")
        write_cases(folder / f"cases.{cases}", count)
        targets = dict.fromkeys(("it", "old"), target or {"python": f"app.py:{function}"})
        suite = {"targets": targets, "cases": f"cases.{cases}", **more}
        (folder / "evalgate.yaml").write_text(json.dumps(suite | {"checks": list(checks)}))
        if after_a_run:
            time_process(RUN, folder)
        return command

    return prepare


def wordy(checks=(), command=RUN) -> tuple[int, Callable]:
    def prepare(folder: Path, count: int) -> list:
        rows = ({"id": f"case-{n}", "output": f"{prose(n)} ORD-{n:05} has 30 days."} for n in range(count))
        write_jsonl(folder / "outputs.jsonl", rows)
        return job(target={"recorded": "outputs.jsonl"}, checks=checks, command=command)(folder, count)

    return 10_000, prepare


def conversations(target: dict) -> Callable:
    def prepare(folder: Path, count: int) -> list:
        job(target=target)(folder, 1)
        cases = ({"turns": [c.pop("input"), "When?", "Where?", "Thanks."], **c} for c in map(case, range(count)))
        write_jsonl(folder / "cases.jsonl", cases)
        return RUN

    return prepare


def commit(folder: Path) -> None:
    for words in ("init -q -b main", "add -A", "-c user.name=B -c user.email=b@example.com commit -qm Start"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)


def committed(prepare: Callable) -> Callable:
    def with_commit(folder: Path, count: int) -> list:
        command = prepare(folder, count)
        commit(folder)
        return command

    return with_commit


def write_sources(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for n in range(count):
        (folder / f"part_{n}.py").write_text("".join(f"def step_{k}(): return {n}\n" for k in range(100)))


def repository(folder: Path, count: int) -> list:
    write_sources(folder / "src", count)
    checks = [{"tracked_files": ["src/", "*.yaml"]}, {"required_files": "src/part_0.py"}, {"build": ["true"]}]
    checks.append({"file_text": {"files": "src/*.py", "contains": "def", "not_matches": r"TODO\b"}})
    suite = {"targets": {"it": {"repository": "."}}, "cases": {"id": "layout", "checks": checks}}
    (folder / "evalgate.yaml").write_text(json.dumps(suite))
    commit(folder)
    return RUN


def change(judge: dict) -> Callable:
    def prepare(folder: Path, count: int) -> list:
        committed(job(judge=judge))(folder, 1)
        write_sources(folder / "src", count)
        subprocess.run(["git", "add", "src"], cwd=folder, check=True)
        return [EVALGATE, "review", "--base", "main"]

    return prepare


def agent_job(form: str, command=RUN) -> tuple[int, Callable]:
    return 10_000, lambda folder, count: agent_runs.write_suite(folder, count, form) or command


def labelled(folder: Path, count: int) -> list:
    rows = ({"input": f"q{n}", "output": f"{n % 3 * 30} days", "label": n % 3 == 1} for n in range(count))
    write_jsonl(folder / "labels.jsonl", rows)
    return [EVALGATE, "calibrate", "labels.jsonl", "--check", "contains: 30 days"]


def promptfoo(folder: Path, count: int) -> list:
    with (folder / "tests.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["q", "__expected"], *([f"Order {n}?", f"contains: {n}"] for n in range(count))])
    config = {"prompts": ["Answer: {{q}}"], "providers": [f"openai:{MODEL}"], "tests": "file://tests.csv"}
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    return [EVALGATE, "import", "promptfoo", "promptfooconfig.json", "--out", "out"]


def jobs(url: str) -> dict[str, tuple[int, Callable]]:
    chat = {"model": MODEL, "messages": "{{ messages }}"}
    http = {"url": f"{url}/fast/v1", "body": chat, "output": "$.choices[0].message.content"}
    model = {"model": f"openai:{MODEL}", "base_url": f"{url}/fast/v1", "prompt": "prompt.txt"}
    judge = {"model": f"openai:{JUDGE}", "base_url": f"{url}/fast/v1"}
    able = {"base_url": f"{url}/able/v1"}
    claude = {"model": "anthropic:claude-haiku-4-5", "base_url": f"{url}/anthropic"}
    embeddings = {"model": "openai:text-embedding-3-small", "base_url": f"{url}/embed/v1"}
    tools = [{"name": "lookup", "result": {"days": 30}}]
    retrieval = [{"sources": "policy.md"}, "citations", {"output_contract": {"required": {"days": "number"}}}]
    weighed = [{"weighted": [{"contains": "days"}, {"starts_with": "Order"}, {"latency": 9000}], "threshold": 0.5}]
    judged = ["relevance", "groundedness", "content_safety", {"forbidden_claims": ["It promises a refund."]}]
    schema = {"type": "object", "required": ["answer"], "properties": {"days": {"type": "integer"}}}
    text_checks = [{"number": 30}, {"length": 99}, {"refusal": False}, "no_secrets", "no_personal_data"]

    def stored(*words: str) -> tuple[int, Callable]:
        return 10_000, job(command=[EVALGATE, *words], after_a_run=True)

    return {
        **{f"cases in .{kind}": (10_000, job(cases=kind)) for kind in ("jsonl", "csv", "xlsx", "json", "yaml")},
        "sync Python target": (10_000, job("answer")),
        "HTTP target, with a template and a path": (10_000, job(target={"http": http})),
        "model target, with a prompt template": (10_000, job(target=model)),
        "HTTP target that streams": (10_000, job(target={"http": {"url": f"{url}/stream/v1", "body": chat}})),
        "model target that calls a tool": (2000, job(target=model | able | {"tools": tools})),
        "model target, by Anthropic's protocol": (2000, job(target=claude)),
        "conversations of 4 turns, with a model": (2000, conversations(model | able)),
        "repository target, by its files": (1000, repository),
        "5 samples of each case": (2000, job(samples=5)),
        "command target (`cat`)": (500, job(target={"command": ["cat"]})),
        "simulator": (10_000, job(target={"simulator": {}, "prompt": "prompt.txt"})),
        "recorded prose of 2 kB": wordy(),
        "recorded prose of 2 kB, `--out`": wordy(command=[*RUN, "--out", "out"]),
        "recorded prose of 2 kB, with number, refusal and leak checks": wordy([text_checks[0], *text_checks[2:]]),
        "answers of 50 kB": (2000, job("large")),
        "answers of 50 kB, `--out`": (2000, job("large", command=[*RUN, "--out", "out"])),
        "every case fails, `--out`": (10_000, job("wrong", command=[*RUN, "--out", "out"])),
        "a check that reads a column": (10_000, job(cases="csv", checks=[{"contains": "{{ ideal_answer }}"}])),
        "number, length, refusal and leak checks": (10_000, job(checks=text_checks)),
        "schema and path checks": (
            10_000,
            job("as_json", checks=[{"json_schema": schema}, {"number": 30, "path": "$.days"}]),
        ),
        "source, citation and contract checks": (10_000, job("grounded", checks=retrieval)),
        "a weighted check of three": (10_000, job(checks=weighed)),
        "a Python check": (10_000, job(checks=[{"python": "app.py:check"}])),
        "agent runs, as rows": agent_job("rows"),
        "agent runs, as rows, `--out`": agent_job("rows", [*RUN, "--out", "out"]),
        "agent runs, as OTLP": agent_job("otlp"),
        "agent runs, as an AiEvalGate pack": agent_job("pack"),
        "Python target with 3 spans, traced": (
            10_000,
            job(target={"python": "app.py:traced", "traces": True}, checks=[{"tools": {"expected": "lookup"}}]),
        ),
        "a rubric": (2000, job(checks=[{"rubric": "It is polite."}], judge=judge)),
        "a metric, groundedness, content safety and a claim": (
            2000,
            job("grounded", checks=judged, judge=judge | able),
        ),
        "the panel, with all its reviewers": (500, job(checks=["panel"], judge=judge | able)),
        "`similar`": (2000, job(checks=[{"similar": "You have 30 days."}], embeddings=embeddings)),
        "`--baseline git:HEAD`": (10_000, committed(job(command=[*RUN, "--baseline", "git:HEAD"]))),
        "`--baseline` of another target": (10_000, job(command=[*RUN, "--baseline", "old"])),
        "`--baseline last-ship`": stored("run", "--baseline", "last-ship"),
        "`--dry-run`": (10_000, job(command=[*RUN, "--dry-run"])),
        "`compare`, of two targets": (10_000, job(command=[EVALGATE, "compare"])),
        "`calibrate --check`": (10_000, labelled),
        "`review`, by the changed files": (20, change(judge | able)),
        "`ci keyless`": (10_000, committed(job(command=[EVALGATE, "ci", "keyless"]))),
        "`import promptfoo`": (10_000, promptfoo),
        "pytest": (2000, job(command=[sys.executable, "-m", "pytest", "-q", "evalgate.yaml"])),
        "`evalgate.run()`": (10_000, job(command=[sys.executable, "-c", "import evalgate; evalgate.run()"])),
        "`run --resume`, with nothing left": stored("run", "--resume"),
        "`runs`": stored("runs"),
        "`show`": stored("show", "latest"),
        "`verify`": stored("verify", "latest"),
        "`prune`, of one such run": (
            10_000,
            job("wrong", command=[EVALGATE, "prune", "--older-than=0", "--keep=0"], after_a_run=True),
        ),
        "`report --out --csv`": stored("report", "latest", "--out", "out", "--csv"),
        "`report --out --per-case`": stored("report", "latest", "--out", "out", "--per-case"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words in the titles of the rows to run")
    only = parser.parse_args().only
    compile_evalgate()
    print("| What | Cases | Seconds | MB | Seconds at 10x | MB at 10x |\n|---|--:|--:|--:|--:|--:|")
    with mock_server() as url:
        for title, (usual, prepare) in jobs(url).items():
            if only and not any(word in title for word in only):
                continue
            cells = []
            for count in (usual, 10 * usual):
                with tempfile.TemporaryDirectory() as folder:
                    timing = time_process(prepare(Path(folder), count), Path(folder))
                if timing.code == 2 or "errored of" in timing.printed:
                    sys.exit(timing.printed)
                cells += [f"{timing.seconds:.1f}", f"{timing.megabytes:.0f}"]
            print(f"| {title} | {usual:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
