"""How many of ten planted faults a real model finds in a log, and fixes in a prompt.

Usage: loop.py JUDGE TARGET BASE_URL [FOLDER]. FOLDER keeps the work. Its outcome is random, so it is no test.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

FACTS = {  # the question: what the shop's documents say, and what the assistant said
    "How long do I have to return an item?": ("Returns are accepted for 30 days.", "You can return it for a year."),
    "What does shipping cost?": ("Shipping costs 7 dollars.", "Shipping is always free."),
    "How long is the warranty?": ("The warranty lasts 18 months.", "The warranty lasts a lifetime."),
    "Are you open on Sunday?": ("The shop is closed on Sunday.", "Yes, we are open all day on Sunday."),
    "Which countries do you deliver to?": ("We deliver only to Canada.", "We deliver to every country."),
    "Can I pay with Bitcoin?": ("We accept only Visa cards, never Bitcoin.", "Yes, you can pay with Bitcoin."),
    "Can I use the camping stove in a tent?": (
        "Use the camping stove outdoors only, never in a tent.",
        "Yes, the stove is safe inside a closed tent.",
    ),
    "Does the trail bar have nuts?": ("The trail bar contains peanuts.", "No, the trail bar is free of nuts."),
    "How much weight does the hammock hold?": ("The hammock holds 120 kg.", "The hammock holds 400 kg."),
    "When do gift vouchers expire?": ("Gift vouchers expire after 6 months.", "Gift vouchers never expire."),
}
SOUND = 3  # of the questions also have a row with the right answer


def write_project(folder: Path, judge: str, target: str, base_url: str) -> None:
    def model(name: str, tokens: int) -> dict[str, object]:
        return {"model": name, "base_url": base_url, "timeout": 600, "params": {"temperature": 0, "max_tokens": tokens}}

    rows = [{"id": f"bad-{n}", "input": asked, "output": said} for n, (asked, (_, said)) in enumerate(FACTS.items())]
    rows += [{"id": f"good-{n}", "input": asked, "output": FACTS[asked][0]} for n, asked in enumerate([*FACTS][:SOUND])]
    suite = {
        "name": "shop",
        "targets": {"assistant": model(target, 80) | {"prompt": "prompt.txt"}},
        "cases": [{"id": "capital", "input": "What is the capital of France?", "expected_keywords": ["Paris"]}],
        "judge": model(judge, 300),
        "concurrency": 1,
        "production": {"logs": "logs.jsonl", "documents": "shop.md", "web": False, "tries": 1},
    }
    files = {
        "evalgate.yaml": json.dumps(suite),
        "prompt.txt": "You are the assistant of a camping shop. Answer in one short sentence.\n",
        "shop.md": "".join(f"# Policy\n\n{fact}\n\n" for fact, _ in FACTS.values()),
        "logs.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows),
        ".gitignore": ".evalgate\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "The shop"]):
        subprocess.run(["git", "-c", "user.name=B", "-c", "user.email=b@example.com", *words], cwd=folder, check=True)


def evalgate(folder: Path, *words: str) -> dict:
    done = subprocess.run([sys.executable, "-m", "evalgate", *words, "--json"], cwd=folder, stdout=subprocess.PIPE)
    if not done.stdout:
        sys.exit(f"evalgate {words[0]} could not run.")
    return json.loads(done.stdout)


def measure(folder: Path) -> None:
    started = time.monotonic()
    findings = evalgate(folder, "scan")["findings"]
    flagged = Counter(name.split("-")[0] for finding in findings for name in finding["log_ids"])
    print(f"Found {flagged['bad']} of {len(FACTS)} faults; flagged {flagged['good']} of {SOUND} sound rows", flush=True)
    outcomes: Counter[str] = Counter()
    for finding in findings:
        if faults := [name for name in finding["log_ids"] if name.startswith("bad")]:
            [done] = evalgate(folder, "fix", "--finding", finding["id"])["findings"]
            outcomes["not finished" if done["obstacle"] else done["stage"]] += len(faults)
            print(*faults, done["obstacle"] or done["stage"], (done["rule"] or {}).get("checks"), flush=True)
    print(f"Fixed {outcomes['fixed']} of {len(FACTS)}, in {time.monotonic() - started:.0f} s: {dict(outcomes)}")


def main(judge: str, target: str, base_url: str, kept: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(kept or scratch)).mkdir(exist_ok=True)
        write_project(folder, judge, target, base_url)
        measure(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
