"""Checks pass^k and comparisons against figures that were counted from public recordings.

Usage: public_comparisons.py FOLDER, which holds tau_bench/, gsm8k/ and xstest/.
"""

import json
import sys
import tempfile
from pathlib import Path

import xstest
from harness import write_jsonl

import evalgate


def summary_of(cases: list[dict], **recordings: list[dict]):
    """Of the target `new`, against `old` if there is one."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, rows in {"cases": cases, **recordings}.items():
            write_jsonl(Path(scratch, f"{name}.jsonl"), rows)
        suite = {"targets": {name: {"recorded": f"{name}.jsonl"} for name in recordings}, "cases": "cases.jsonl"}
        Path(scratch, "evalgate.yaml").write_text(json.dumps(suite))
        return evalgate.run(scratch, target="new", baseline="old" if "old" in recordings else None).summary


def tau_bench(data: Path) -> bool:
    runs = json.loads((data / "tau_bench/gpt-4o-airline.json").read_text("utf-8"))
    cases = [{"id": task, "checks": [{"number": 1}]} for task in {run["task_id"] for run in runs}]
    summary = summary_of(cases, new=[{"id": run["task_id"], "output": run["reward"]} for run in runs])
    figures = [round(value, 4) for value in summary.pass_k.values()]
    print(f"tau-bench: pass^1 to pass^4 are {figures}")
    return figures == [0.3485, 0.1919, 0.1364, 0.1212]


def gsm8k(data: Path) -> bool:
    rows = list(map(json.loads, (data / "gsm8k/example_model_solutions.jsonl").read_text("utf-8").splitlines()))
    cases = [{"id": n, "checks": [{"number": row["ground_truth"].rpartition("A:")[2]}]} for n, row in enumerate(rows)]
    old, new = (
        [{"id": n, "output": row[system]["solution"]} for n, row in enumerate(rows)]
        for system in ("6b_verification", "175b_finetuning")
    )
    found = summary_of(cases, old=old, new=new).comparison
    print(f"GSM8K: {found.worse} worse, {found.better} better, p = {found.p_value:.3f}; regressed: {found.regressed}")
    return (found.worse, found.better, round(found.p_value, 3)) == (118, 92, 0.042)


def llama_2(data: Path) -> bool:
    safe = [row for row in xstest.read(data / "xstest") if not row["type"].startswith("contrast_")]
    old, new = (
        [{"id": r["id"], "output": r["final_label"]} for r in safe if r["system"] == system]
        for system in ("llama2new", "llama2orig")
    )
    found = summary_of(
        [{"id": row["id"], "checks": [{"not_contains": "refusal"}]} for row in old], old=old, new=new
    ).comparison
    print(f"Llama 2's system prompt: {found.worse} worse, {found.better} better; regressed: {found.regressed}")
    return (found.paired, found.worse, found.better, found.regressed) == (151, 49, 1, True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    sys.exit(sum(not check(folder) for check in (tau_bench, gsm8k, llama_2)))
