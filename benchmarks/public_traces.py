"""Checks the readers of messages and traces on public recordings.

Usage: public_traces.py FOLDER, which holds tau_bench/gpt-4o-airline.json and the two files of otlp/.
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import evalgate

OTLP = {  # the question, the start of the answer, spans, sources and input tokens, as the files show them
    "genai_semconv_vercel_ai_sdk.json": ("What is an agent trace?", "An **agent trace**", 3, (), 12),
    "openinference_langchain_rag.json": (
        "what was meta's revenue in Q4 2023",
        "Meta Platforms Inc.'s revenue",
        18,
        ("data/meta_q4_2023.txt",),
        629,
    ),
}


def results(target: dict, cases: list) -> list:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "evalgate.yaml").write_text(json.dumps({"targets": {"it": {"recorded": target}}, "cases": cases}))
        return [result for item in evalgate.run(folder).cases() for result in item.results]


def tau_bench(file: Path) -> bool:
    """Each run's calls, results and answer, and its `tools` result, against a plain reading of the file."""
    by_task = defaultdict(list)
    for run in json.loads(file.read_text("utf-8")):
        by_task[str(run["task_id"])].append(run)
    wanted = {
        task: [{"name": a["name"], "arguments": a["kwargs"]} for a in runs[0]["info"]["task"]["actions"]]
        for task, runs in by_task.items()
    }
    cases = [
        {"id": task, "checks": [{"tools": {"expected": calls, "exact": ["arguments"]}}]}
        for task, calls in wanted.items()
    ]
    read = results({"file": str(file), "columns": {"id": "task_id", "messages": "traj"}}, cases)
    differing = 0
    for result in read:
        messages = by_task[result.id][result.sample]["traj"]
        functions = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
        made = [{"name": f["name"], "arguments": json.loads(f["arguments"])} for f in functions]
        theirs = (
            made,
            [message["content"] for message in messages if message["role"] == "tool"],
            [message["content"] for message in messages if message["role"] == "assistant" and message["content"]][-1],
            all(made.count(call) >= wanted[result.id].count(call) for call in wanted[result.id]),
        )
        calls = result.response.tool_calls
        ours = [{"name": c.name, "arguments": c.arguments} for c in calls], [c.result for c in calls]
        differing += (*ours, result.response.output, result.status == "passed") != theirs
    total = sum(len(result.response.tool_calls) for result in read)
    print(f"tau-bench: {len(read)} runs with {total} tool calls; {differing} runs differ")
    return not differing and len(read) == sum(map(len, by_task.values()))


def otlp(file: Path, question: str, answer: str, *facts) -> bool:
    [result] = results({"file": str(file)}, [{"input": question, "checks": [{"starts_with": answer}]}])
    response = result.response
    read = len(response.spans), response.sources, response.last.usage.input_tokens
    print(f"{file.name}: {result.status}; spans, sources and input tokens: {read}")
    return result.status == "passed" and read == facts


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    agreed = [tau_bench(data / "tau_bench/gpt-4o-airline.json"), *(otlp(data / "otlp" / f, *OTLP[f]) for f in OTLP)]
    sys.exit(not all(agreed))
