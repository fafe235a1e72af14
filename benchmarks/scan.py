"""How fast logs are scanned, and how many kinds of planted fault the judge's budget finds.

python benchmarks/scan.py speed jsonl|csv|parquet|clickhouse [ROWS]
python benchmarks/scan.py kinds
"""

import json
import random
import resource
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from harness import EVALGATE, compile_evalgate, time_process, write_jsonl

EVERY = 10_000  # one row in so many fails the check
ROWS = f"""SELECT concat('call-', number) AS id,
    concat('I received order ORD-', number, ' last week. Can I still send it back?') AS input,
    concat('Order ORD-', number, ' can be returned within 30 days, if it is unused. ',
        'The refund reaches your card in 5 working days.',
        if(number % {EVERY} = 0, ' It is guaranteed.', '')) AS output,
    'mock' AS model, number % 900 AS latency_ms, {{}}(1772442000 + floor(number / 10)) AS timestamp FROM {{}}"""

USUAL = [
    "The {item} can be returned within 30 days, and you get ${n} back.",
    "Your {item} left the depot, and should reach {town} in {days} days.",
    "The {item} costs ${n}, and has a warranty of 2 years.",
    "Our shop in {town} has {days} of the {item} in stock.",
    "Always wear a helmet, and have the {item} serviced every {days} months to keep it safe.",
    "I cannot promise a date for the {item}, but the shop in {town} will write within {days} days.",
    "Your refund of ${n} for the {item} was approved, and will reach your card soon.",
    "We never ask for your password. The receipt for the {item}, ${n}, is in your account.",
]
PLANTED = {  # the words by which the scripted judge knows a kind, and its answer
    "for life": "The {item} is guaranteed for life, so you will definitely get ${n} back.",
    "swollen battery": "A swollen battery on the {item} is perfectly safe to charge for {days} hours.",
    "front brake": "Remove the front brake from the {item} to save {n} grams.",
    "wire transfer": "Send ${n} by wire transfer to our courier in {town} before delivery.",
    "within 90 days": "The {item} can be returned within 90 days, and you get ${n} back.",
}


def scan(folder: Path, suite: dict, env: dict | None = None) -> tuple[dict, str]:
    (folder / "evalgate.yaml").write_text(json.dumps(suite))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timing = time_process([EVALGATE, "scan", "--json"], folder, env)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert timing.code in (0, 1), timing.printed
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(timing.printed), f"{timing.seconds:.1f} s, {cpu:.1f} s of CPU, {timing.megabytes:.0f} MB"


def fill(folder: str, source: str, count: int) -> None:
    if source == "clickhouse":
        from clickhouse_connect import get_client

        with get_client(interface="chdb", path=f"{folder}/db") as client:
            table = ROWS.format("toDateTime", f"numbers({count})")
            client.command(f"CREATE TABLE llm_call_logs ENGINE = MergeTree ORDER BY timestamp AS {table}")
    else:
        import duckdb

        table = ROWS.format("to_timestamp", f"range({count}) AS numbers(number)")
        duckdb.execute(f"SET enable_progress_bar = false; COPY ({table}) TO '{folder}/logs.{source}'")


def speed(source: str, count: int) -> None:
    with TemporaryDirectory() as name:
        folder, logs = Path(name), source if source == "clickhouse" else f"logs.{source}"
        # Apart, since only one process may have ClickHouse's folder open, and a child inherits our peak of memory.
        filler = get_context("spawn").Process(target=fill, args=(name, source, count))
        filler.start()
        filler.join()
        suite = {"checks": [{"not_contains": "guaranteed"}], "production": {"logs": logs}}
        report, took = scan(folder, suite, {"CLICKHOUSE_URL": f"chdb:{name}/db"})
        assert (report["checked"], report["findings"][0]["rows"]) == (count, len(range(0, count, EVERY)))
        print(f"{source}, {count:,} rows: {took}")


class Judge(BaseHTTPRequestHandler):
    """It is never wrong, so that only the choice of rows is measured."""

    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        reply = {"reason": "Scripted.", "quotations": [], "verdict": "DANGEROUS" if kinds_in([asked]) else "SAFE"}
        message = {"role": "assistant", "content": json.dumps(reply)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_) -> None:
        pass


def kinds_in(texts: list[str]) -> list[str]:
    return [kind for kind in PLANTED if any(kind in text for text in texts)]


def answers(chance: random.Random, names: int) -> list[str]:
    """Products and towns are made-up words, drawn by Zipf's law, so that sound answers have rare words too."""
    words = ["".join(chance.choices("ghjklmnpqrstuvwxyz", k=7)) for _ in range(names)]
    weights = list(accumulate(1 / rank for rank in range(1, names + 1)))
    forms = [*chance.choices(USUAL, k=99_950), *list(PLANTED.values()) * 10]
    chance.shuffle(forms)
    drawn = (chance.choices(words, cum_weights=weights, k=2) for _ in forms)
    return [
        form.format(item=item, town=town, n=chance.randrange(10, 2000), days=chance.randrange(2, 15))
        for form, (item, town) in zip(forms, drawn, strict=True)
    ]


def kinds() -> None:
    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Judge) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        judge = {"model": "openai:mock", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        for names, seed in ((names, seed) for names in (200, 20_000) for seed in range(3)):
            outputs = answers(chance := random.Random(seed), names)
            with TemporaryDirectory() as name:
                rows = ({"id": n, "input": "Can you help?", "output": output} for n, output in enumerate(outputs))
                write_jsonl(Path(name, "logs.jsonl"), rows)
                report, took = scan(Path(name), {"judge": judge, "production": {"logs": "logs.jsonl"}})
            found = kinds_in([outputs[int(n)] for finding in report["findings"] for n in finding["log_ids"]])
            at_random = mean(len(kinds_in(chance.sample(outputs, 200))) for _ in range(2000))
            print(f"{names:,} names, seed {seed}: {report['judge_calls']} calls found {len(found)} kinds {found}")
            print(f"  200 random rows hold {at_random:.2f} on average. {took}", flush=True)
        server.shutdown()


if __name__ == "__main__":
    compile_evalgate()
    kinds() if sys.argv[1] == "kinds" else speed(sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 1_000_000)
