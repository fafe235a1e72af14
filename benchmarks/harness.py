"""What the benchmarks share: the cases, the mock server, and timing a whole process."""

import compileall
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import NamedTuple
from urllib.request import urlopen

HERE = Path(__file__).parent
EVALGATE = str(Path(sys.executable).with_name("evalgate"))
MODEL = "gpt-4o-mini"
VOCABULARY = """
the a of to and is in that your you it for with we’ll can’t don’t return order refund delivery parcel receipt account
**important** “unused” — key password risk-free Asia basic $24.99 within, however, customer support
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    code: int
    printed: str


def question(number: int) -> str:
    return f"I received order ORD-{number:05} last week. Can I still send it back?"


def case(number: int) -> dict:
    """Three text checks, of which one is particular to the case."""
    return {
        "id": f"case-{number}",
        "input": question(number),
        "expected_keywords": [f"ORD-{number:05}"],
        "forbidden_keywords": ["guaranteed"],
        "checks": [{"regex": r"\d+ days"}],
    }


def prose(number: int) -> str:
    """About 2 kB as models write it: Markdown, typography, a link, and words that look like the start of a secret."""
    dice, words = Random(number), VOCABULARY.split()
    lines = (" ".join(dice.choices(words, k=dice.randrange(20, 60))).capitalize() for _ in range(8))
    return "\n\n".join(f"{n}. {line}." for n, line in enumerate(lines, 1)) + "\n\nSee https://example.com/help ✅"


def write_jsonl(path: Path, rows) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def compile_evalgate() -> None:
    """As pip does for the peers. An editable install may have no bytecode."""
    compileall.compile_dir(Path(find_spec("evalgate").origin).parent, quiet=1)


@contextmanager
def mock_server() -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / "mock_server.py"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def server_stats(url: str) -> dict:
    with urlopen(f"{url}/stats") as reply:
        return json.load(reply)


def time_process(command: list, folder: Path, env: dict | None = None) -> Timing:
    with (folder / "printed.txt").open("w+") as printed:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | (env or {}), stdin=subprocess.DEVNULL, stdout=printed, stderr=printed
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        return Timing(seconds, usage.ru_maxrss / 1024, process.returncode, printed.read())
