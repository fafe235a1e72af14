"""Simulates noisy suites, to measure a comparison's false blocks, its power and its calls.

By default each trial is a whole run of the engine, store included. --rules-only drives just the rules that it follows,
which is fifty times as fast.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from multiprocessing import Pool
from pathlib import Path
from random import Random
from typing import NamedTuple

import evalgate
from evalgate.calls import caller
from evalgate.core.policy import Policy
from evalgate.gate.regression import Decision, Paired

APP = """
import json
from pathlib import Path
from random import Random

TRIAL = json.loads(Path(__file__).with_name("trial.json").read_text())
failed_once = set()

def target(name):
    async def answer(request):
        key = f"{TRIAL['seed']} {name} {request.id} {request.sample}"
        dice = Random(key)
        if dice.random() < TRIAL["faults"] and key not in failed_once:
            failed_once.add(key)
            raise ConnectionResetError
        return f"{'good' if dice.random() < TRIAL[name][int(request.id)] else 'bad'} {key}"
    return answer

old, new = target("old"), target("new")

async def judge(output):
    return output.startswith("good") != (Random(output).random() < TRIAL["wrong"])
"""


class Scenario(NamedTuple):
    cases: int
    rate: float | None = None  # of every case; by default, the usual mixture
    change: Callable[[int, float], float] = lambda _, rate: rate
    wrong: float = 0  # the share of the judge's verdicts
    faults: float = 0  # the share of calls that fail once
    share: float = 1  # of the trials, for a scenario that is slow


def one_falls_to(low: float) -> Callable[[int, float], float]:
    return lambda index, rate: rate if index else low


SCENARIOS = {
    "nothing changed": Scenario(200),
    "one case falls to 0.03": Scenario(200, change=one_falls_to(0.03)),
    "all rates times 0.94": Scenario(200, change=lambda _, rate: 0.94 * rate),
    "one case falls to 0.2": Scenario(200, change=one_falls_to(0.2), share=0.4),
    "one case falls to 0.5": Scenario(200, change=one_falls_to(0.5), share=0.4),
    "nothing changed, with a wrong judge and faults": Scenario(200, wrong=0.02, faults=0.005, share=0.4),
    **{f"nothing changed, {n:,} cases": Scenario(n, share=min(1, 100 / n)) for n in (10, 30, 2000)},
    **{f"nothing changed, {n} coin tosses": Scenario(n, 0.5, share=min(1, 40 / n)) for n in (10, 30, 200)},
    **{
        f"{n} cases fall by 5 points from {rate}": Scenario(n, rate, lambda _, rate: rate - 0.05, share=min(1, 40 / n))
        for rate in (1.0, 0.5)
        for n in (10, 20, 40, 200)
    },
}


def rates_of(scenario: Scenario, dice: Random) -> tuple[list[float], list[float]]:
    places = [(index + 0.5) / scenario.cases for index in range(scenario.cases)]
    old = [scenario.rate or (0.99 if at < 0.75 else dice.betavariate(2, 1.2) if at < 0.92 else 0.03) for at in places]
    return old, [scenario.change(*pair) for pair in enumerate(old)]


def by_engine(title: str, seed: int) -> tuple[str, int]:
    scenario, caller.FIRST_BACKOFF = SCENARIOS[title], 0.001
    old, new = rates_of(scenario, Random(f"{title} {seed}"))
    trial = {"seed": f"{title} {seed}", "old": old, "new": new, "wrong": scenario.wrong, "faults": scenario.faults}
    suite = {
        "targets": {name: {"python": f"app.py:{name}"} for name in ("new", "old")},
        "cases": [{"id": str(index), "input": "q"} for index in range(scenario.cases)],
        "checks": [{"python": "app.py:judge"} if scenario.wrong else {"starts_with": "good"}],
        "policy": {"mode": "no_regression"},
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"app.py": APP, "trial.json": json.dumps(trial), "evalgate.yaml": json.dumps(suite)}.items():
            Path(folder, name).write_text(text)
        summary = evalgate.run(folder, baseline="old").summary
    return "all passed" if summary.verdict == "ship" and not summary.failed else summary.verdict, summary.calls.target


def by_rules(title: str, seed: int) -> tuple[str, int]:
    scenario, dice, policy = SCENARIOS[title], Random(f"{title} {seed}"), Policy()
    rates = list(zip(*rates_of(scenario, dice), strict=True))

    def draw(index: int) -> tuple[bool, ...]:
        return tuple((dice.random() < rate) != (dice.random() < scenario.wrong) for rate in rates[index])

    cases = [Paired(n, str(n), [old], [new], old) for n, (old, new) in enumerate(map(draw, range(len(rates))))]
    if all(case.new[0] for case in cases):
        return "all passed", 2 * len(cases)
    while chosen := (decision := Decision(cases, "both", policy)).next_round():
        for index in (index for index, count in chosen.samples.items() for _ in range(count)):
            cases[index].looks.append((chosen.look, *draw(index))) if chosen.look else cases[index].fresh.append(
                draw(index)
            )
    is_clear = decision.suite == "cleared" and "undecided" not in decision.findings.values()
    return "block" if decision.regressed else "ship" if is_clear else "needs_review", 2 * len(cases) + decision.spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words in the titles of the rows to run")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rules-only", action="store_true")
    arguments = parser.parse_args()
    print("| Scenario | Trials | Block | Ship by the comparison | Ship, all passed | Needs Review | Mean calls |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with Pool() as pool:
        for title, scenario in SCENARIOS.items():
            if arguments.only and not any(word in title for word in arguments.only):
                continue
            count = round(arguments.trials * scenario.share)
            trials = pool.starmap(
                by_rules if arguments.rules_only else by_engine, [(title, seed) for seed in range(count)]
            )
            verdicts = Counter(verdict for verdict, _ in trials)
            shares = [f"{verdicts[name] / count:.1%}" for name in ("block", "ship", "all passed", "needs_review")]
            print(f"| {title} | {count:,} | {' | '.join(shares)} | {sum(calls for _, calls in trials) / count:,.0f} |")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
