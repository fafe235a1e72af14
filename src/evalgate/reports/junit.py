"""junit.xml: a test for each case. The verdict stands in the suite's properties."""

import re
from collections.abc import Iterator
from html import escape

from evalgate.core.result import CaseResults
from evalgate.core.text import shorten
from evalgate.reports import words
from evalgate.reports.report import Report, standing

EXCERPT = 2000  # characters

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _xml(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))


def junit_xml(report: Report) -> Iterator[str]:
    run, summary, standings = report.run, report.summary, report.highlights.standings
    failures, errors = standings["blocks"] + standings["failed"], standings["error"] + standings["missing"]
    # A CI server must not show all green for a run that does not ship.
    verdict_as_test = not report and not failures and not errors
    counts = (
        f'name="{_xml(run.suite)}" tests="{summary.total + verdict_as_test}" '
        f'failures="{failures + verdict_as_test}" errors="{errors}" skipped="{standings["known failure"]}"'
    )
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {counts}>\n'
    yield f'  <testsuite {counts} timestamp="{run.created_at:%Y-%m-%dT%H:%M:%S}">\n    <properties>\n'
    properties = {"verdict": summary.verdict, "run_id": run.id, "target": run.target_name}
    for name, value in (properties | {"simulated": str(run.simulated).lower()}).items():
        yield f'      <property name="{name}" value="{_xml(value)}"/>\n'
    yield "    </properties>\n"
    yield from (_test(report, item) for item in report.cases())
    if verdict_as_test:
        failure = f'<failure message="{words.headline(summary)}">{_xml(" ".join(summary.reasons))}</failure>'
        yield f'    <testcase classname="{_xml(run.suite)}" name="verdict">{failure}</testcase>\n'
    yield "  </testsuite>\n</testsuites>\n"


def _test(report: Report, item: CaseResults) -> str:
    case = item.case
    seconds = sum(r.response.latency_ms or 0 for r in item.results if r.response) / 1000
    group = f"{_xml(report.run.suite)}.{case.category}"
    start = f'    <testcase classname="{group}" name="{_xml(case.id)}" time="{seconds:.3f}"'
    name = standing(report.run, item)
    if name == "passed":
        return start + "/>\n"
    if name == "known failure" and case.known_failure:
        return f'{start}><skipped message="Known failure: {_xml(case.known_failure.reason)}"/></testcase>\n'
    result = words.telling(item)
    found = list(map(str, words.problems(result)))
    asked, answer = words.telling_turn(case, result)
    lines = [*found, f"Input: {shorten(asked, EXCERPT)}"]
    if answer is not None:
        lines.append(f"Answer: {shorten(answer, EXCERPT)}")
    tag, body = "failure" if item.status == "failed" else "error", "\n".join(lines)
    return f'{start}><{tag} type="{name}" message="{_xml("; ".join(found))}">{_xml(body)}</{tag}></testcase>\n'
