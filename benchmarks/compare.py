"""Times EvalGate beside its peers, as whole processes. docs/performance.md has the method."""

import argparse
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import (
    EVALGATE,
    HERE,
    MODEL,
    Timing,
    case,
    compile_evalgate,
    mock_server,
    prose,
    server_stats,
    time_process,
    write_jsonl,
)
from mock_server import ALLOWED_PER_SECOND, JUDGE, answer_to

QUIET = {
    "OPENAI_API_KEY": "unused",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "YES",
    "PYDANTIC_AI_NO_BANNER": "1",
}
RUBRIC = "Says how long the customer has."
LONG = 20  # seconds; a longer run is made once
OURS = ("evalgate", "evalgate --out")
PEERS = ("lean", "deepeval", "inspect", "promptfoo")


class Workload(NamedTuple):
    title: str
    cases: int
    concurrency: int
    mode: str | None  # of the mock server; None for recorded answers
    tools: tuple[str, ...] = (*OURS, *PEERS)
    judged: bool = False  # each case has a rubric too
    wordy: bool = False  # each recorded answer goes on for 2 kB


WORKLOADS = {
    "small": Workload("10 cases", 10, 16, "fast"),
    "calls": Workload("10,000 calls, 64 at once", 10_000, 64, "fast"),
    "recorded": Workload("10,000 recorded", 10_000, 64, None),
    "wordy": Workload("10,000 recorded, of 2 kB", 10_000, 64, None, wordy=True),
    "judged": Workload("2,000 calls, each judged", 2000, 64, "fast", judged=True),
    "slow": Workload("2,000 calls of 200 ms, 256 at once", 2000, 256, "slow"),
    "flaky": Workload("500 calls, 20% get 429", 500, 16, "flaky"),
    "many-calls": Workload("100,000 calls", 100_000, 64, "fast", OURS),
    "many-recorded": Workload("100,000 recorded", 100_000, 64, None, OURS),
    "limited": Workload("3,000 calls, limit of 100 a second", 3000, 16, "limited", OURS[:1]),
    "windowed": Workload("3,000 calls, limit of 200 in 2 s", 3000, 16, "windowed", OURS[:1]),
}


def prepare(folder: Path, workload: Workload, url: str) -> None:
    """The same cases and checks, in each tool's own format."""

    def cases():
        return map(case, range(workload.cases))

    def answer(c: dict) -> str:
        return answer_to(c["input"]) + (f" {prose(int(c['id'].removeprefix('case-')))}" if workload.wordy else "")

    base_url = workload.mode and f"{url}/{workload.mode}/v1"
    write_jsonl(folder / "cases.jsonl", cases())
    write_jsonl(folder / "outputs.jsonl", ({"id": c["id"], "output": answer(c)} for c in cases()))
    target = {"model": f"openai:{MODEL}", "base_url": base_url} if base_url else {"recorded": "outputs.jsonl"}
    suite = {"targets": {"it": target}, "cases": ["cases.jsonl"], "concurrency": workload.concurrency}
    if workload.judged:
        suite |= {"judge": {"model": f"openai:{JUDGE}", "base_url": base_url}, "checks": [{"rubric": RUBRIC}]}
    (folder / "evalgate.yaml").write_text(json.dumps(suite))
    job = {"url": base_url, "model": MODEL, "at_once": workload.concurrency, "judge": JUDGE}
    (folder / "job.json").write_text(json.dumps(job | {"rubric": RUBRIC if workload.judged else None}))

    def test(c: dict) -> dict:
        asserts = [("icontains", c["expected_keywords"][0]), ("not-icontains", "guaranteed"), ("regex", r"\d+ days")]
        asserts += [("llm-rubric", RUBRIC)] * workload.judged
        recorded = {} if base_url else {"providerOutput": answer(c)}
        return {"vars": {"input": c["input"]}, "assert": [{"type": t, "value": v} for t, v in asserts]} | recorded

    write_jsonl(folder / "tests.jsonl", map(test, cases()))
    provider = {"id": f"openai:chat:{MODEL}", "config": {"apiBaseUrl": base_url}} if base_url else "echo"
    config = {"prompts": ["{{input}}"], "providers": [provider], "tests": "file://tests.jsonl"}
    config["defaultTest"] = {
        "options": {"provider": {"id": f"openai:chat:{JUDGE}", "config": {"apiBaseUrl": base_url}}}
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))


def command(tool: str, workload: Workload, peers: Path) -> list:
    if tool in OURS:
        return [EVALGATE, "run", *(["--out", "out"] if "--out" in tool else [])]
    if tool == "promptfoo":
        program = [peers / "node/bin/node", peers / "promptfoo/node_modules/.bin/promptfoo"]
        return [*program, "eval", "--no-cache", "--no-table", "--no-progress-bar", "-j", str(workload.concurrency)]
    environment = {"lean": "pydantic-evals", "inspect": "inspect-ai"}.get(tool, tool)
    return [peers / environment / "bin/python", HERE / "peers" / f"with_{tool}.py"]


def measure(tool: str, workload: Workload, inputs: Path, peers: Path, url: str) -> Timing:
    """Each run starts in a new folder, so with no store and no cache."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(inputs, Path(scratch, "suite"))
        server_stats(url)
        return time_process(command(tool, workload, peers), folder, QUIET | {"PROMPTFOO_CONFIG_DIR": scratch})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder that install_peers.sh filled")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--tools", nargs="+", choices=(*OURS, *PEERS), default=(*OURS, *PEERS))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    compile_evalgate()
    print("| Workload | Tool | Seconds | Times ours | MB | Passed | Note |\n|---|---|--:|--:|--:|--:|---|")
    with mock_server() as url:
        for workload in map(WORKLOADS.get, arguments.workloads):
            with tempfile.TemporaryDirectory() as inputs:
                prepare(Path(inputs), workload, url)
                tools = [tool for tool in workload.tools if tool in arguments.tools]
                compare(tools, workload, Path(inputs), arguments.peers.resolve(), url, arguments.repeats)


def compare(tools: list[str], workload: Workload, inputs: Path, peers: Path, url: str, repeats: int) -> None:
    """The tools take turns, so that a slow spell of the machine falls on all of them."""
    timings: dict[str, list[Timing]] = {tool: [] for tool in tools}
    for _ in range(repeats):
        for tool, taken in timings.items():
            if not taken or taken[0].seconds < LONG:
                taken.append(measure(tool, workload, inputs, peers, url))
    medians = {tool: sorted(taken)[(len(taken) - 1) // 2] for tool, taken in timings.items()}
    ours = medians[tools[0]].seconds
    for tool, timing in medians.items():
        passed = re.findall(r"([\d,]+) passed", re.sub(r"(?m)^(Run |  - ).*", "", timing.printed))
        note = "" if passed else f"crashed: {timing.printed.strip().splitlines()[-1][:60]}"
        if workload.mode in ("limited", "windowed"):
            stats = server_stats(url)
            seconds = stats["last"] - stats["first"]
            allowance = 10 + ALLOWED_PER_SECOND * seconds if workload.mode == "limited" else 200 * (seconds // 2 + 1)
            note = f"used {stats['answered'] / allowance:.0%} of the allowance; {stats['refused']} got 429"
        figures = f"{timing.seconds:.2f} | {timing.seconds / ours:.1f} | {timing.megabytes:.0f}"
        print(f"| {workload.title} | {tool} | {figures} | {passed[0] if passed else 0} | {note} |", flush=True)


if __name__ == "__main__":
    main()
