"""The pytest plugin's hooks. Every test run loads this, so it imports nothing until a suite is asked for."""

import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    import pytest

HEADLINE = "evalgate"  # the property of a test's report that has its run's verdict
RUN_OPTIONS = ("target", "baseline", "samples", "concurrency", "max_cost", "out")
SEEN = cast("pytest.StashKey[set[Path]]", object())  # the suites that have a collector; assert_passes needs no pytest

_USUAL_NAMES = ("evalgate.yaml", "evalgate.yml", "evalgate.json")
_SUFFIXES = (".yaml", ".yml", ".json")
# Such a mapping tells a suite from a test's data, which a glob may have named.
_SUITE_KEY = rb"""\b(targets|aievalgate)["']?\s*:\s*+(?!\[|-\s)"""


class _AsInstalled:
    """pytest would compile all of a plugin's package again for its asserts, which takes longer than most suites."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("evalgate.") else None


def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    sys.meta_path.insert(0, finder := _AsInstalled())
    early_config.add_cleanup(lambda: sys.meta_path.remove(finder) if finder in sys.meta_path else None)


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("evalgate").addoption
    add("--evalgate", action="store_true", help="collect each evalgate.yaml, and any YAML or JSON file that is named")
    add("--evalgate-target", metavar="NAME", help="the target to run; by default, the suite's first")
    add("--evalgate-baseline", metavar="BASELINE", help="a target, git:REF, a run, last-ship, or a results.jsonl")
    add("--evalgate-samples", metavar="N", type=int, help="how many times each case is run")
    add("--evalgate-concurrency", metavar="N", type=int, help="calls at once")
    add("--evalgate-max-cost", metavar="USD", type=float, help="stop before a suite's run has cost more than this")
    add("--evalgate-out", metavar="DIR", help="write the report files here")


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line("markers", "evalgate: a case of an EvalGate suite, or its verdict")


def pytest_collect_file(file_path: Path, parent: "pytest.Collector") -> "pytest.Collector | None":
    """A suite may cost money to run, so one that merely lies in a folder is left alone."""
    is_on, is_usual = parent.config.getoption("evalgate"), file_path.name in _USUAL_NAMES
    if (is_on and is_usual) or ((is_on or is_usual) and _is_named(file_path, parent.config)):
        from evalgate.pytest_plugin.nodes import SuiteTests

        return SuiteTests.from_parent(parent, path=file_path)
    return None


def _is_named(path: Path, config: "pytest.Config") -> bool:
    return path.name.endswith(_SUFFIXES) and path in _named_files(config)


def _named_files(config: "pytest.Config") -> list[Path]:
    """The YAML and JSON ones, from the arguments as given, since pytest forgets a file whose folder is named too."""
    names = (name for each in config.args if (name := each.partition("::")[0]).endswith(_SUFFIXES))
    return [path for name in names if (path := Path(os.path.normpath(config.invocation_params.dir / name))).is_file()]


def pytest_collection_modifyitems(session: "pytest.Session") -> None:
    """A job that was meant as a gate must not be green for its other tests alone."""
    if why := _why_a_suite_is_missing(session):
        import pytest

        if not hasattr(session.config, "workerinput"):
            raise pytest.UsageError(why)
        # xdist would show a worker's UsageError as a crash.
        session.ihook.pytest_collectreport(report=pytest.CollectReport("evalgate", "failed", why, []))


def _why_a_suite_is_missing(session: "pytest.Session") -> str | None:
    config = session.config
    is_on = config.getoption("evalgate")
    # Not those of addopts, which stand for the runs that have a suite.
    given = [
        word.partition("=")[0] for word in map(str, config.invocation_params.args) if word.startswith("--evalgate-")
    ]
    # pytest also makes a collector for a suite that lies in a folder on the way to what was asked for.
    found = [path for path in session.stash.get(SEEN, ()) if any(map(session.isinitpath, (path, *path.parents)))]
    for path in (path for path in _named_files(config) if path not in found):
        if is_on or path.name in _USUAL_NAMES:
            return f"pytest passed over {path}, which it ignores in a folder that was named too. Name the suite alone."
        if all(item.path != path for item in session.items) and re.search(_SUITE_KEY, path.read_bytes()):
            return f"{path} looks like an EvalGate suite, and was not collected. Add --evalgate to run it."
    if is_on and not found:
        return f"--evalgate found no evalgate.yaml in {', '.join(config.args)}. Give the path of a suite."
    if given and not found:
        return f"{given[0]} has no suite to run. Add --evalgate, or name an evalgate.yaml."
    return None


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    """From the tests' reports, which is all that xdist's controller sees."""
    reports = (report for alike in terminalreporter.stats.values() for report in alike)
    properties = (each for report in reports for each in getattr(report, "user_properties", ()))
    if headlines := sorted({str(each[1]) for each in properties if each[0] == HEADLINE}):
        terminalreporter.section("evalgate")
        for headline in headlines:
            terminalreporter.line(headline)
