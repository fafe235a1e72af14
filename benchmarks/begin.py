"""Measures a judge on BEGIN (Dziri et al. 2022), against the labels of its annotators.

Usage: begin.py FILE.tsv MODEL BASE_URL
"""

import json
import sys
import tempfile
from pathlib import Path

from evalgate.calibrate.measure import calibrate

CHECKS = ("groundedness", {"rubric": "Everything that the answer states is supported by the context."})


def main(file: Path, model: str, base_url: str) -> None:
    judge = {"model": model, "base_url": base_url, "params": {"temperature": 0, "max_tokens": 300}, "timeout": 900}
    columns = {"input": "message", "output": "response", "context": "knowledge"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "evalgate.yaml").write_text(json.dumps({"judge": judge, "concurrency": 1}))
        for check in CHECKS:
            measured = calibrate(
                file, check=check, label="begin_label", passing=["Fully attributable"], columns=columns, suite=folder
            )
            print(f"{check}: {len(measured.errors)} of {measured.rows} erred; {measured.confusion}")
            print(f"  balanced accuracy {measured.balanced_accuracy}; kappa {measured.kappa}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
