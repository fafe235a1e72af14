"""A case as the page's script is given it. `room` is the number of characters that one text may take."""

from typing import Any

from msgspec import UNSET

from evalgate.core.codec import as_text
from evalgate.core.judging import Judgement
from evalgate.core.result import CaseResults, Result
from evalgate.core.run import Run
from evalgate.core.text import shorten, show_cost, show_latency, show_score
from evalgate.reports import words
from evalgate.reports.report import standing
from evalgate.reports.steps import Bar, Call, Exchange, at_most, exchanges

SAMPLES_SHOWN = 20
STEP = 50  # characters that a call or a span takes, without its details
LEAST_DETAILS = 200  # with less room for each, only a step at fault shows its details


def case_data(run: Run, item: CaseResults, room: int) -> dict[str, Any]:
    case, first = item.case, words.telling(item)
    details = {
        "Description": case.description,
        "Earlier messages": "\n".join(f"{m['role']}: {as_text(m.get('content'))}" for m in case.messages),
        "Context": "\n\n".join(case.context),
        "Variables": _listed(case.columns | case.vars),
    }
    samples = [first, *(result for result in item.results if result is not first)][:SAMPLES_SHOWN]
    return {
        "id": case.id,
        "standing": standing(run, item),
        "category": case.category,
        "about": ", ".join([words.about_case(item), *case.tags]),
        "score": None if item.score is None else show_score(item.score),
        "input": _cut(words.asked(case), room),
        "why": "; ".join(map(str, words.problems(first))),
        "details": _texts(details, room),
        "samples": [_sample(result, room) for result in samples],
    }


def _sample(result: Result, room: int) -> dict[str, Any]:
    facts, turns = [], []
    if response := result.response:
        turns = [_exchange(exchange, max(room // len(response.parts), 300)) for exchange in exchanges(result)]
        facts += [] if response.latency_ms is None else [show_latency(response.latency_ms)]
        facts += [] if response.cost is None else [show_cost(response.cost)]
        if usage := response.usage:
            facts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
    checks = [[words.effect(check), check.name, words.reason_of(check), check.log[-room:]] for check in result.checks]
    if result.reason:
        checks.append(list(words.problems(result)[-1]))
    return {
        "number": result.sample,
        "status": result.status,
        "turns": turns,
        "facts": " · ".join(facts),
        "checks": checks,
        "judges": _cut("\n\n".join(map(_judgement, result.judgements)), room if room < 2000 else 4 * room),
    }


def _judgement(note: Judgement) -> str:
    facts = [note.model, f"prompt {note.version}", f"draw {note.draw + 1}", "" if note.calls else "cached"]
    facts.append(f"not used: {note.fault}" if note.fault else "")
    return f"{note.check} ({', '.join(filter(None, facts))})\n{note.reply}"


def _exchange(exchange: Exchange, room: int) -> dict[str, Any]:
    turn = exchange.turn
    evidence = {
        "Reasoning": turn.reasoning,
        "Sources": ", ".join(turn.sources or ()),
        "Retrieved": "\n\n".join(turn.context or ()),
        "Structured output": None if turn.structured_output is UNSET else as_text(turn.structured_output),
        "Missing evidence": turn.evidence_gap,
    }
    data: dict[str, Any] = {"texts": _texts(evidence, room)}
    if exchange.number:
        data |= {"answer": _cut(turn.output, room) or "(empty)", "faults": exchange.faults}
    if turn.input is not None:
        data |= {"number": exchange.number, "input": _cut(turn.input, room)}
    if exchange.calls or exchange.bars:
        calls, more_calls = at_most(room // STEP, exchange.calls)
        bars, more_bars = at_most(room // STEP, exchange.bars)
        each = 4 * room // (len(calls) + len(bars))
        each = each if each >= LEAST_DETAILS and room > 2000 else 0
        data["calls"] = {"rows": [_call(call, room if call.faults else each) for call in calls], "more": more_calls}
        data["spans"] = {"rows": [_bar(bar, room if bar.faults else each) for bar in bars], "more": more_bars}
    return data


def _call(shown: Call, room: int) -> list[Any]:
    call, details = shown.call, ""
    if room:
        parts = {"arguments": call.arguments, "result": call.result, "error": call.error}
        details = "\n".join(_cut(f"{name}: {as_text(part)}", room) for name, part in parts.items() if part is not None)
    return [shorten(str(shown), 160), shown.owner[:100], shown.faults, bool(call.error), details]


def _bar(bar: Bar, room: int) -> list[Any]:
    span = bar.span
    details = _cut(_listed(({"error": span.error} if span.error else {}) | span.attributes), room) if room else ""
    place = [bar.depth, round(100 * bar.start, 1), round(100 * bar.length, 1), bar.ms and round(bar.ms, 2)]
    return [shorten(span.name, 160), bar.owner[:100], bar.faults, bool(span.error), details, *place]


def _listed(values: dict[str, Any]) -> str:
    return "\n".join(f"{name}: {as_text(value)}" for name, value in values.items())


def _texts(texts: dict[str, Any], room: int) -> dict[str, str]:
    return {label: _cut(text, room) for label, text in texts.items() if text}


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}… [{len(text) - room:,} more characters]"
