"""index.html: one page with nothing to fetch."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from evalgate.core.codec import as_text, encode
from evalgate.core.result import CaseResults, Result
from evalgate.core.text import plural, shorten, show_cost, show_latency, show_score
from evalgate.reports import words
from evalgate.reports.json import indented
from evalgate.reports.report import Report, standing

LISTED = 20_000  # passing cases, and as many others
TEXT_BUDGET = 20_000_000  # characters, shared among the results
SAMPLES_SHOWN = 20

_PAGE = Path(__file__).with_name("page")
_CASES = "<!--cases-->"


def index_html(report: Report) -> Iterator[str]:
    before, after = _frame(report).split(_CASES)
    yield before
    run = report.run
    room = min(max(TEXT_BUDGET // min(run.results, 2 * LISTED), 300), 50_000)
    listed: Counter[bool] = Counter()
    for item in report.cases():
        passed = item.status == "passed"
        listed[passed] += 1
        if listed[passed] <= LISTED or item.blocks:
            row = encode(_case(report, item, room if passed else max(room, 2000)))
            yield row.decode().replace("<", "\\u003c") + "\n"  # so that no text can end the script element
    yield after


def _frame(report: Report) -> str:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    jinja = SandboxedEnvironment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters.update(score=show_score, latency=show_latency, cost=show_cost, plural=plural, shorten=shorten)
    page, style, script = ((_PAGE / name).read_text("utf-8") for name in ("index.html", "style.css", "cases.js"))
    return jinja.from_string(page).render(
        run=report.run,
        summary=report.summary,
        prompt=report.prompt,
        highlights=report.highlights,
        words=words,
        settings=indented({"target": report.run.target, "checks": report.run.checks}),
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _case(report: Report, item: CaseResults, room: int) -> dict[str, Any]:
    case, first = item.case, words.telling(item)
    details = {
        "Description": case.description,
        "Earlier messages": "\n".join(f"{m['role']}: {as_text(m.get('content'))}" for m in case.messages),
        "Context": "\n\n".join(case.context),
        "Variables": "\n".join(f"{name}: {as_text(value)}" for name, value in (case.columns | case.vars).items()),
    }
    samples = [first, *(result for result in item.results if result is not first)][:SAMPLES_SHOWN]
    return {
        "id": case.id,
        "standing": standing(report.run, item),
        "category": case.category,
        "about": ", ".join([words.about_case(item), *case.tags]),
        "score": None if item.score is None else show_score(item.score),
        "input": _cut(words.asked(case), room),
        "why": "; ".join(map(str, words.problems(first))),
        "details": {label: _cut(text, room) for label, text in details.items() if text},
        "samples": [_sample(result, room) for result in samples],
    }


def _sample(result: Result, room: int) -> dict[str, Any]:
    texts, facts = {}, []
    if response := result.response:
        turn = response.last
        texts = {"Answer": turn.output or "(empty)", "Reasoning": turn.reasoning}
        texts["Sources"] = ", ".join(turn.sources) if turn.sources else None
        texts["Tool calls"] = as_text(msgspec.to_builtins(turn.tool_calls)) if turn.tool_calls else None
        facts += [] if response.latency_ms is None else [show_latency(response.latency_ms)]
        facts += [] if response.cost is None else [show_cost(response.cost)]
        facts += [f"{turn.usage.input_tokens:,} tokens in, {turn.usage.output_tokens:,} out"] if turn.usage else []
    checks = [[words.effect(check), check.name, check.reason] for check in result.checks]
    if result.reason:
        checks.append(list(words.problems(result)[-1]))
    return {
        "number": result.sample,
        "status": result.status,
        "texts": {label: _cut(text, room) for label, text in texts.items() if text},
        "facts": " · ".join(facts),
        "checks": checks,
    }


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}… [{len(text) - room:,} more characters]"
