"""What each column of a case file means."""

import re
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple, get_args

from evalgate.checks import CHECKS
from evalgate.checks.terms import KEYWORDS
from evalgate.core.errors import Invalid, nearest, unknown
from evalgate.core.lists import split_list
from evalgate.core.policy import Metric
from evalgate.core.text import plain_name
from evalgate.files.json import parse_json
from evalgate.files.yaml import parse_yaml
from evalgate.suite.format import SPLIT, CaseFile, WrittenCase

FIELDS = WrittenCase.__struct_fields__
# Checks that a column gives by its name alone. "Number", "Length" and "Cost" are too often plain data.
CHECK_COLUMNS = (
    *("contains", "not_contains", "contains_any", "equals", "starts_with", "regex", "refusal"),
    *("rubric", "required_claims", "forbidden_claims"),
)
KNOWN_FAILURE = ("known_failure_reason", "known_failure_until")
KNOWN = (*FIELDS, *CHECK_COLUMNS, *KNOWN_FAILURE)

# Columns that give a check unless a template reads them, with its kind and option. They stay columns too.
AGENT_COLUMNS = {
    "expected_tools": ("tools", "expected"),
    "expected_tool_calls": ("tools", "expected"),
    "forbidden_tools": ("tools", "forbidden"),
    "required_sources": ("sources", "value"),
    "expected_sources": ("sources", "value"),
}

_LISTS = (*SPLIT, "contains", "not_contains", "contains_any", "tools", "sources", "evidence", "required_files")
_CLAIMS = ("required_claims", "forbidden_claims")  # sentences, which a comma does not end
_TERMS = r"(key_?words?|terms|words|phrases)"
_FORBIDS = re.compile(
    rf"forbid|banned|prohibit|disallow|blocklist|must_not|(unexpected|bad|blocked)_{_TERMS}"
    r"|(not|never|dont|don_t)_(say|contain|mention|include)"
)
_REQUIRES = re.compile(
    rf"(must|should)_(say|contain|mention|include|match)|^assert|^rubric|^(required_|expected_|key_)?{_TERMS}$"
    r"|^max_(latency|cost)"
)
_NOT_MISSPELT = re.compile(r"un|sub|.id$|contents?$|container|constraint|message$")  # words near one of ours
_OFTEN_MISSPELT = [name for name in KNOWN if name not in ("turns", "expected_failures")]  # not returns, expected_value
# Checks whose names are often just data.
_DATA_IN_TABLES = ("number", "length", "latency", "python", "file_text", "required_files", "output_contract")
_ALWAYS_DATA = (
    *("cost", "tools", "sources", "citations", "evidence", "build", "boundaries", "cardinality", "unresolved"),
    *("metrics", "claims", "panel", "similar", *get_args(Metric)),
)


class Role(NamedTuple):
    kind: Literal["field", "check", "known_failure", "variable", "column"]
    name: str


class Columns:
    """Sorts a row's values into a case's fields, checks and variables."""

    def __init__(self, source: CaseFile, variables: Collection[str]) -> None:
        """`variables` are the names that the suite's templates read."""
        self._separator = source.list_separator
        self._variables = variables
        self._mapped = {plain_name(theirs): _mapped_role(ours) for ours, theirs in source.columns.items()}
        if len(self._mapped) < len(source.columns):
            raise Invalid("two names are mapped to one column.", "columns")
        self._roles: dict[str, Role] = {}
        self.mapped = {plain_name(theirs): theirs for theirs in source.columns.values()}
        self.known = {*KNOWN, *self._mapped, *variables}

    def role(self, key: str, in_table: bool) -> Role:
        """Raises Invalid, the first time only, for a name that looks like a misspelling."""
        if key not in self._roles:
            self._roles[key] = Role("column", plain_name(key) or key)
            self._roles[key] = self._find_role(key, in_table)
        return self._roles[key]

    def absent(self) -> list[str]:
        """The mapped columns that no row has had."""
        seen = set(map(plain_name, self._roles))
        return [theirs for name, theirs in self.mapped.items() if name not in seen]

    def _find_role(self, key: str, in_table: bool) -> Role:
        name = plain_name(key) or key
        if name in self._mapped:
            return self._mapped[name]
        if key.lower().startswith("vars."):
            return Role("variable", name.removeprefix("vars_"))
        if name in KNOWN and not (name in ("rubric", *_CLAIMS) and name in self._variables):
            role = _mapped_role(name)
            if role not in self._mapped.values():
                return role
            if role.kind == "check" or name in ("checks", *KEYWORDS):
                raise Invalid(f'"{key}" would not be checked, since another column is mapped to it. Merge them.', key)
        elif name not in self._variables and name not in AGENT_COLUMNS:
            _refuse_near_miss(key, name, in_table)
        return Role("column", name)

    def sort(self, row: dict[str, Any], in_table: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """The row as a case is written in place, and its other columns."""
        fields: dict[str, Any] = {}
        others: dict[str, dict[str, Any]] = {}
        for key, value in row.items():
            kind, name = self._roles.get(key) or self.role(key, in_table)
            if name == "turns" and (isinstance(value, int) or (isinstance(value, str) and value.isdigit())):
                kind = "column"  # a count
            elif kind == "column" and isinstance(value, dict) and _is_a_check(name, value):
                raise Invalid(f'"{key}" is a check, and nothing would check it here. Put it under "checks".', key)
            if kind in ("field", "check") and isinstance(value, str) and (in_table or name in SPLIT):
                value = self._read_cell(name, value)
            place = fields if kind == "field" else others.setdefault(kind, {})
            if name in place:
                raise Invalid(f'"{name}" is given twice.', key)
            place[name] = value
        if "variable" in others:
            given = fields.get("vars") or {}
            fields["vars"] = given | others["variable"] if isinstance(given, dict) else given
        if "known_failure" in others:
            fields["known_failure"] = others["known_failure"]
        columns = others.get("column", {})
        by_column = [{kind: value} for kind, value in others.get("check", {}).items() if value is not None]
        if columns:
            by_column += self._agent_checks(columns)
        if by_column:
            given = fields.get("checks") or []
            fields["checks"] = [*(given if isinstance(given, list) else [given]), *by_column]
        return fields, columns

    def _agent_checks(self, columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for name, (kind, option) in AGENT_COLUMNS.items():
            if (value := columns.get(name)) and name not in self._variables:
                yield {kind: {option: self._read_cell(kind, value) if isinstance(value, str) else value}}

    def _read_cell(self, name: str, cell: str) -> Any:
        try:
            if name in ("checks", "vars", "messages", "known_failure") or (name == "turns" and cell[:1] in "[-"):
                return parse_yaml(cell)
            if name == "turns" or (name in _CLAIMS and not cell.startswith("[")):
                return [line.strip() for line in cell.splitlines() if line.strip()]
            if name in (*_LISTS, *_CLAIMS, "context") and re.match(r"\[\s*[\"'{\]]", cell) and cell.endswith("]"):
                return parse_json(cell) if re.match(r'\[\s*"', cell) else parse_yaml(cell)
            return split_list(cell, self._separator) if name in _LISTS else cell
        except Invalid as error:
            raise error.about(name) from None


def _is_a_check(name: str, value: dict[str, Any]) -> bool:
    return (
        name in _ALWAYS_DATA and bool(value.keys() - {"name"}) and value.keys() <= set(CHECKS[name].__struct_fields__)
    )


def _refuse_near_miss(key: str, name: str, in_table: bool) -> None:
    is_data = name in _ALWAYS_DATA or (in_table and name in _DATA_IN_TABLES)
    is_check = name in CHECKS.built_in and not is_data
    guess = None if is_check or _NOT_MISSPELT.match(name) else nearest(name, _OFTEN_MISSPELT, cutoff=0.8)
    if re.match(r"expect\w*_fail", name):
        guess = "expected_failures"
    if guess or is_check or _FORBIDS.search(name) or _REQUIRES.search(name):
        likely = guess or (name if is_check else "forbidden_keywords" if _FORBIDS.search(name) else "FIELD_OR_CHECK")
        advice = f'Did you mean "{guess}"?' if guess else "It reads like a check, and nothing would check it."
        raise Invalid(
            f'unknown {"column" if in_table else "key"} "{key}". {advice} Say what it is, with '
            f"columns: {{{likely}: {key}}} or, for plain data, columns: {{vars.{name}: {key}}}.",
            key,
        )


def _mapped_role(ours: str) -> Role:
    name = plain_name(ours)
    if ours.lower().startswith("vars."):
        return Role("variable", name.removeprefix("vars_"))
    if name in FIELDS:
        return Role("field", name)
    if name in KNOWN_FAILURE:
        return Role("known_failure", name.removeprefix("known_failure_"))
    if name in CHECKS.built_in or name in CHECKS.plugins:
        return Role("check", name)
    raise Invalid(f"{unknown('case field', ours, KNOWN)} Our name goes on the left.", "columns", ours)
