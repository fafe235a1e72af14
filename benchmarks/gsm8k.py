"""Checks `number` against the `is_correct` flags that OpenAI published with GSM8K (Cobbe et al. 2021).

Usage: gsm8k.py example_model_solutions.jsonl
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import write_jsonl

import evalgate


def main(source: Path) -> int:
    rows = [json.loads(line) for line in source.read_text(encoding="utf-8").splitlines()]
    systems = [key for key, value in rows[0].items() if isinstance(value, dict)]
    disagreements = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        answers = ({"input": row["question"], "answer": row["ground_truth"].rpartition("A:")[2]} for row in rows)
        write_jsonl(folder / "cases.jsonl", answers)
        replay = {"file": str(source.resolve()), "columns": {"input": "question"}}
        targets = {name: {"recorded": replay | {"output": f"$['{name}'].solution"}} for name in systems}
        suite = {"targets": targets, "cases": "cases.jsonl", "checks": [{"number": "{{ answer }}"}]}
        (folder / "evalgate.yaml").write_text(json.dumps(suite))
        for name in systems:
            passed = [item.status == "passed" for item in evalgate.run(folder, target=name).cases()]
            differing = sum(ours != row[name]["is_correct"] for ours, row in zip(passed, rows, strict=True))
            print(f"{name}: {sum(passed)} of {len(rows)} correct; {differing} flags differ")
            disagreements += differing
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
