"""The checks that apply to a case: its own, then the suite's."""

import re
from collections.abc import Sequence

from evalgate.checks import CHECKS
from evalgate.checks.base import Check
from evalgate.checks.step import Step
from evalgate.core.case import Case, Spec
from evalgate.core.convert import convert, shape
from evalgate.core.errors import Invalid
from evalgate.core.template import MissingVariable, Template, Variables
from evalgate.files.workspace import Workspace


def validate(kind: str, check: Check, workspace: Workspace) -> None:
    try:
        check.validate_aim()
        check.validate(workspace)
    except Invalid as error:
        raise error.about(kind) from None


class SuiteCheck:
    """A check for every case. Its options may read the environment and, by templates, the case."""

    def __init__(self, spec: Spec, workspace: Workspace) -> None:
        self.kind = spec.kind
        self._class = CHECKS[spec.kind]
        self._workspace = workspace
        options = shape(workspace.environment.expand(spec.options), self._class)
        self._optional = options.get("if_present", False)
        templates = {
            name: Template(value, re.escape if name in self._class.patterns else str) for name, value in options.items()
        }
        self._templates = {name: template for name, template in templates.items() if not template.is_constant}
        self._options = options
        self.variables: set[str] = set().union(*(template.names for template in templates.values()))
        self._fixed = None if self._templates else self._build({})

    def for_case(self, case: Case) -> Check | None:
        if self._fixed is not None:
            return self._fixed
        variables = Variables.of(case.columns | case.vars, id=case.id, input=case.input, context=list(case.context))
        try:
            filled = {name: template.fill(variables) for name, template in self._templates.items()}
        except MissingVariable as error:
            if self._optional:
                return None
            advice = "To skip such cases, add if_present: true to the check."
            raise Invalid(f"{error} {advice}").about(self.kind) from None
        return self._build(filled)

    def _build(self, filled: dict[str, object]) -> Check:
        try:
            check = convert(self._options | filled, self._class)
        except Invalid as error:
            raise error.about(self.kind) from None
        validate(self.kind, check, self._workspace)
        return check


class Checklist:
    def __init__(self, suite_checks: Sequence[Spec], workspace: Workspace) -> None:
        self._suite_checks = [SuiteCheck(spec, workspace) for spec in suite_checks]

    def steps_for(self, case: Case) -> list[Step]:
        steps = [Step(i, spec.kind, CHECKS.build(spec), case.category) for i, spec in enumerate(case.checks)]
        for suite_check in self._suite_checks:
            if (check := suite_check.for_case(case)) is not None:
                steps.append(Step(len(steps), suite_check.kind, check, case.category))
        return steps
