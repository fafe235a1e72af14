"""A suite's cases with their places, read without its target or its judges."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evalgate.core.case import Case
from evalgate.core.errors import Invalid
from evalgate.engine.opening import Options, suite_file
from evalgate.suite.cases import CaseReader
from evalgate.suite.places import Place
from evalgate.suite.selection import Selector
from evalgate.suite.sources import Sources


def placed_cases(path: Path) -> Iterator[tuple[Case, Place]]:
    """Those with mistakes are left for a run to report."""
    with suite_file(path, Options()) as (file, workspace):
        reader, scope = CaseReader(workspace, False, True), Selector(file.settings.select)
        for entry in Sources(file, workspace, ()):
            with suppress(Invalid):
                if (case := reader.read(entry)) and scope.takes(case):
                    yield case, (entry.file, entry.line)
