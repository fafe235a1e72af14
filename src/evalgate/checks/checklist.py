"""The checks that apply to a case: its own, then the suite's."""

import re
from collections.abc import Sequence
from typing import Any

from evalgate.checks import CHECKS
from evalgate.checks.base import Check
from evalgate.checks.step import Step
from evalgate.checks.terms import KEYWORDS, Terms
from evalgate.core.case import Case, Spec
from evalgate.core.convert import shape
from evalgate.core.errors import Invalid
from evalgate.core.lists import split_list
from evalgate.core.template import MissingVariable, Template, Variables
from evalgate.files.json import parse_json
from evalgate.files.workspace import Workspace

_TAKE_LISTS = (*KEYWORDS, "not_contains", "contains_any")  # for the others, a cell is more likely one answer


def build_valid(spec: Spec, workspace: Workspace) -> Check:
    try:
        check = CHECKS.build(spec)
        check.validate_aim()
        check.validate(workspace)
    except Invalid as error:
        raise error.about(spec.kind) from None
    return check


class SuiteCheck:
    """A check for every case. Its options may read the environment and, by templates, the case."""

    def __init__(self, spec: Spec, workspace: Workspace) -> None:
        self.kind = spec.kind
        self._class = CHECKS[spec.kind]
        self._workspace = workspace
        self._options = options = shape(workspace.environment.expand(spec.options), self._class)
        templates = {
            name: Template(value, re.escape if name in self._class.patterns else str) for name, value in options.items()
        }
        self._templates = {name: template for name, template in templates.items() if not template.is_constant}
        # Each term is filled in alone, since one may give several, or be left out.
        has_terms = issubclass(self._class, Terms) and "value" in self._templates
        self._terms = list(map(Template, options["value"])) if has_terms else []
        self._fixed_terms = [term.fill(Variables()) for term in self._terms if term.is_constant]
        self.variables: set[str] = set().union(*(template.names for template in templates.values()))
        self._fixed = None if self._templates else build_valid(Spec(self.kind, options), workspace)
        self.was_used = not self._templates

    def for_case(self, case: Case) -> Check | None:
        if self._fixed is not None:
            return self._fixed
        given = {name: value for name, value in (case.columns | case.vars).items() if value not in (None, "", [])}
        variables = Variables.of(given, id=case.id, input=case.input, context=list(case.context))
        try:
            filled = {name: self._fill(name, variables) for name in self._templates}
            options = shape(self._options | filled, self._class)
        except Invalid as error:
            if not isinstance(error, MissingVariable):
                raise error.about(self.kind) from None
            if self._options.get("if_present"):
                return None
            raise Invalid(f"{self.kind}: {error} To skip such cases, add if_present: true to the check.") from None
        self.was_used = self.was_used or not self._terms or options["value"] != self._fixed_terms
        return build_valid(Spec(self.kind, options), self._workspace)

    def _fill(self, name: str, variables: Variables) -> Any:
        if name != "value" or not self._terms:
            filled, written = self._templates[name].fill(variables), self._options[name]
            return _spread(written, filled) if isinstance(written, list) and name in self._class.lists else filled
        terms, missing = [], None
        for template in self._terms:
            try:
                value = template.fill(variables)
            except MissingVariable as error:
                missing = error
                continue
            if isinstance(value, str) and not template.is_constant and self.kind in _TAKE_LISTS:
                value = split_list(value)
            terms += value if isinstance(value, list) else [value]
        if missing and not (terms and self._options.get("if_present")):
            raise missing
        return terms


def _spread(written: list[Any], filled: list[Any]) -> list[Any]:
    """A template that stands in a list of names may give a list, or a cell in which one is typed."""
    items = []
    for template, value in zip(written, filled, strict=True):
        if isinstance(value, str) and value != template:
            value = parse_json(value) if value.lstrip().startswith(("[", "{")) else split_list(value)
        items += value if isinstance(value, list) else [value]
    return items


class Checklist:
    def __init__(self, suite_checks: Sequence[Spec], workspace: Workspace) -> None:
        self._suite_checks = [SuiteCheck(spec, workspace) for spec in suite_checks]

    def steps_for(self, case: Case) -> list[Step]:
        steps = [Step(i, spec.kind, CHECKS.build(spec), case) for i, spec in enumerate(case.checks)]
        for suite_check in self._suite_checks:
            if (check := suite_check.for_case(case)) is not None:
                steps.append(Step(len(steps), suite_check.kind, check, case))
        return steps
