"""The workload in the current folder, and the cheapest way to call the server."""

import json
import re
from pathlib import Path

SETTINGS = json.loads(Path("job.json").read_text())
URL, MODEL, AT_ONCE = SETTINGS["url"], SETTINGS["model"], SETTINGS["at_once"]
JUDGE, RUBRIC = SETTINGS["judge"], SETTINGS["rubric"]
DAYS = re.compile(r"\d+ days")


def read(name):
    with Path(name).open() as file:
        return [json.loads(line) for line in file]


CASES = read("cases.jsonl")
RECORDED = {} if URL else {row["id"]: row["output"] for row in read("outputs.jsonl")}


def open_session():
    import aiohttp

    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=AT_ONCE))


async def ask(session, question):
    body = {"model": MODEL, "messages": [{"role": "user", "content": question}]}
    async with session.post(f"{URL}/chat/completions", json=body, raise_for_status=True) as reply:
        return (await reply.json())["choices"][0]["message"]["content"]
