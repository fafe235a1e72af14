"""The checks that apply to a case: its own, then the suite's."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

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
        # Each item of a list is filled in alone, since one may give several, or be left out.
        lists = ("value",) if issubclass(self._class, Terms) else self._class.lists
        self._items = {
            name: [(item, Template(item)) for item in options[name]]
            for name in self._templates
            if name in lists and isinstance(options[name], list)
        }
        self.variables: set[str] = set().union(*(template.names for template in templates.values()))
        self._fixed = None if self._templates else build_valid(Spec(self.kind, options), workspace)
        self.was_used = not self._templates

    def for_case(self, case: Case) -> Check | None:
        if self._fixed is not None:
            return self._fixed
        given = {name: value for name, value in (case.columns | case.vars).items() if value not in (None, "", [])}
        variables = Variables.of(given, id=case.id, input=case.input, context=list(case.context))
        try:
            if (options := self._filled(variables)) is None:
                return None
            options = shape(options, self._class)
        except MissingVariable as error:
            raise Invalid(f"{self.kind}: {error} To skip such cases, add if_present: true to the check.") from None
        except Invalid as error:
            raise error.about(self.kind) from None
        return build_valid(Spec(self.kind, options), self._workspace)

    def _filled(self, variables: Variables) -> dict[str, Any] | None:
        options, absent = dict(self._options), set()
        for name, template in self._templates.items():
            if name in self._items:
                filled = [self._fill(item, variables) for _, item in self._items[name]]
                parts = [
                    self._as_items(w, v) for (w, _), v in zip(self._items[name], filled, strict=True) if v is not UNSET
                ]
                options[name] = [item for part in parts for item in part] if parts else UNSET
            else:
                options[name] = self._fill(template, variables)
            if options[name] is UNSET:
                absent.add(name)
        return self._class.without(options, absent) if absent else options

    def _fill(self, template: Template, variables: Variables) -> Any:
        """UNSET for what `if_present` leaves out."""
        try:
            value = template.fill(variables)
        except MissingVariable:
            if self._options.get("if_present"):
                return UNSET
            raise
        self.was_used |= not template.is_constant
        return value

    def _as_items(self, written: Any, value: Any) -> list[Any]:
        """A template that stands in a list may give a list, or a cell in which one is typed."""
        if isinstance(value, str) and value != written:
            if self._class.lists and value.lstrip().startswith(("[", "{")):
                value = parse_json(value)
            elif self._class.lists or self.kind in _TAKE_LISTS:
                value = split_list(value)
        return value if isinstance(value, list) else [value]


class Checklist:
    def __init__(self, suite_checks: Sequence[Spec], workspace: Workspace) -> None:
        self._suite_checks = [SuiteCheck(spec, workspace) for spec in suite_checks]

    def steps_for(self, case: Case) -> list[Step]:
        steps = [Step(i, spec.kind, CHECKS.build(spec), case) for i, spec in enumerate(case.checks)]
        for suite_check in self._suite_checks:
            if (check := suite_check.for_case(case)) is not None:
                steps.append(Step(len(steps), suite_check.kind, check, case))
        return steps
