"""index.html: one page with nothing to fetch."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from evalgate.core.codec import encode
from evalgate.core.text import plural, shorten, show_cost, show_latency, show_score
from evalgate.reports import contrast, words
from evalgate.reports.json import indented
from evalgate.reports.page_data import case_data
from evalgate.reports.report import Report

LISTED = 20_000  # passing cases, and as many others
TEXT_BUDGET = 20_000_000  # characters, shared among the results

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
            row = encode(case_data(run, item, room if passed else max(room, 2000)))
            yield row.decode().replace("<", "\\u003c") + "\n"  # so that no text can end the script element
        else:
            yield ""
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
        contrast=contrast,
        moves=list(contrast.moves(report)),
        diff=contrast.prompt_diff(report),
        settings=indented({"target": report.run.target, "checks": report.run.checks}),
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
