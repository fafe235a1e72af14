"""The folder of report files. Each kind of file is one function, and one line here."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import tee, zip_longest
from pathlib import Path
from typing import TextIO

from evalgate.core.codec import digest
from evalgate.core.errors import EvalGateError
from evalgate.reports.csv import FIRST_LINE, results_csv
from evalgate.reports.html import index_html
from evalgate.reports.json import case_json, results_jsonl, summary_json
from evalgate.reports.junit import junit_xml
from evalgate.reports.markdown import case_md, report_md
from evalgate.reports.report import Report

# These yield a part for each case, even an empty one, so that they keep in step while the cases are read once.
LISTINGS = {"results.jsonl": results_jsonl, "junit.xml": junit_xml, "index.html": index_html}
ALL_LISTINGS = LISTINGS | {"results.csv": results_csv}
SUMMARIES = {"report.md": report_md, "summary.json": summary_json}  # whoever waits for the last finds the others
FILES = LISTINGS | SUMMARIES
ALL_FILES = ALL_LISTINGS | SUMMARIES
CASE_FILES = {"json": case_json, "md": case_md}
CASE_FOLDER = "by-case"
LOG_FOLDER = "build-logs"

_PORTABLE = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,99}")


def prepare_folder(folder: Path) -> None:
    """Before a run: fail now if it cannot be written, and leave no earlier verdict to pass for this one."""
    with writing_reports(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _write(folder / "summary.json", [])
        for name in FILES.keys() - {"results.jsonl"}:  # which this run may replay
            (folder / name).unlink(missing_ok=True)


def write_folder(report: Report, folder: Path, *, per_case: bool = False, csv: bool = False) -> None:
    with writing_reports(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _remove_earlier_extras(folder)
        if per_case:
            _write_cases(report, folder / CASE_FOLDER)
        if report.run.target.kind == "repository":
            _write_logs(report, folder / LOG_FOLDER)
        _write_listings(report, folder, ALL_LISTINGS if csv else LISTINGS)
        for name, content in SUMMARIES.items():
            _write(folder / name, content(report))


def _write_listings(report: Report, folder: Path, listings: Mapping[str, Callable[[Report], Iterator[str]]]) -> None:
    views = [replace(report, cases=cases.__iter__) for cases in tee(report.cases(), len(listings))]
    contents = [content(view) for content, view in zip(listings.values(), views, strict=True)]
    with ExitStack() as closing:
        files = [closing.enter_context(_replacing(folder / name)) for name in listings]
        for parts in zip_longest(*contents, fillvalue=""):
            for file, part in zip(files, parts, strict=True):
                file.write(part)


def _remove_earlier_extras(folder: Path) -> None:
    """So that no file of an earlier run stands beside this one's. A results.csv that is not ours stays."""
    for pattern in (*(f"{CASE_FOLDER}/*.{suffix}" for suffix in CASE_FILES), f"{LOG_FOLDER}/*.build.log"):
        for earlier in folder.glob(pattern):
            earlier.unlink()
    if (table := folder / "results.csv").is_file():
        with table.open("rb") as file:
            is_ours = file.readline(1000) == FIRST_LINE.encode()
        if is_ours:
            table.unlink()


def _write_cases(report: Report, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for item in report.cases():
        for suffix, content in CASE_FILES.items():
            (folder / f"{file_stem(item.case.id)}.{suffix}").write_bytes(content(report, item).encode())


def _write_logs(report: Report, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for item in report.cases():
        if logs := [check.log for result in item.results for check in result.checks if check.log]:
            _write(folder / f"{file_stem(item.case.id)}.build.log", ["\n".join(logs)])


def file_stem(case_id: str) -> str:
    """A name that no other id gets, on any file system."""
    if _PORTABLE.fullmatch(case_id):
        return case_id
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', case_id).strip('-')[:60] or 'case'}~{digest(case_id.encode())[:10]}"


def _write(path: Path, parts: Iterable[str]) -> None:
    with _replacing(path) as file:
        file.writelines(parts)


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing_reports(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EvalGateError(f"Cannot write the reports to {folder}: {error.strerror}.") from None
