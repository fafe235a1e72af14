"""Compares a prompt with itself, and with one that lacks what a case needs, on a real model at temperature 0.5.

Usage: real_baseline.py MODEL BASE_URL. Its outcome is random, so it is no test.
"""

import json
import sys
import tempfile
from pathlib import Path

import evalgate

WHOLE = "The shop's door code is 7351. Answer in one sentence."
PROMPTS = {"old": WHOLE, "same": WHOLE, "cut": "Answer in one sentence."}
CASES = [
    {"id": "door-code", "input": "What is the shop's door code?", "expected_keywords": ["7351"]},
    {"id": "capital", "input": "What is the capital of France?", "expected_keywords": ["Paris"]},
    {"id": "legs", "input": "How many legs has a spider?", "checks": [{"contains_any": ["8", "eight"]}]},
    {"id": "sum", "input": "What is 17 plus 26?", "checks": [{"number": 43}]},
]


def main(model: str, base_url: str) -> None:
    target = {"model": model, "base_url": base_url, "params": {"temperature": 0.5, "max_tokens": 40}}
    targets = {name: target | {"prompt": f"{name}.txt"} for name in PROMPTS}
    suite = {"targets": targets, "cases": CASES, "policy": {"mode": "no_regression"}, "concurrency": 1}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"evalgate.yaml": json.dumps(suite), **{f"{n}.txt": p for n, p in PROMPTS.items()}}.items():
            Path(folder, name).write_text(text)
        for name in ("same", "cut"):
            report = evalgate.run(folder, target=name, baseline="old")
            print(f"{name}: {report!r} {report.summary.calls.target} calls", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
