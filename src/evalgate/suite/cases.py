"""From a case as it was written to a valid Case."""

from typing import Any

from evalgate.checks import CHECKS
from evalgate.checks.checklist import build_valid
from evalgate.checks.terms import KEYWORDS
from evalgate.core.case import Case, Message, Spec
from evalgate.core.codec import digest, encode
from evalgate.core.convert import construct, plain, require_mapping, shape
from evalgate.core.errors import Invalid
from evalgate.core.lists import split_list
from evalgate.core.text import fold
from evalgate.files.workspace import Workspace
from evalgate.files.yaml import Mapping
from evalgate.suite.format import SPLIT, WrittenCase
from evalgate.suite.sources import Entry

MAX_ID = 200
RECENT_CHECKS = 1000


class CaseReader:
    def __init__(self, workspace: Workspace, needs_input: bool, takes_variables: bool) -> None:
        self._workspace = workspace
        self._needs_input, self._takes_variables = needs_input, takes_variables
        self._places: dict[str, tuple[str, int | None]] = {}  # where each id was first seen
        self._recent_checks: dict[str, Spec] = {}  # by how they were written, since cases repeat them
        self._copies: dict[str, int] = {}  # how many cases have had each derived id

    def read(self, entry: Entry) -> Case | None:
        """None for an archived case. Raises Invalid, with all of the case's mistakes."""
        require_mapping("a case", entry.fields)
        fields = dict(entry.fields)
        errors: list[Invalid] = []
        if isinstance(entry.fields, Mapping):
            _read_typed_lists(fields, errors)
        checks = self._checks(fields.pop("checks", None), errors)
        try:
            written = construct(shape(fields, WrittenCase), WrittenCase)
        except Invalid as error:
            raise Invalid.all_of([error, *errors]) from None
        if written.archived:
            return None
        if written.checks:
            errors.append(Invalid('write "checks" in lower case.'))
        keywords = [
            self._check({kind: terms}, errors, ())
            for kind, terms in zip(KEYWORDS, (written.expected_keywords, written.forbidden_keywords), strict=True)
            if terms
        ]
        try:
            history, text = self._conversation(written, entry)
            case_id = self._id(written, entry, text)
        except Invalid as error:
            raise Invalid.all_of([error, *errors]) from None
        if errors:
            raise Invalid.all_of(errors)
        return Case(
            case_id,
            text,
            history,
            written.vars,
            plain(entry.columns) if entry.columns else entry.columns,
            written.context,
            written.category,
            written.priority,
            written.tags,
            written.description,
            (*keywords, *checks),
            written.known_failure,
        )

    def _checks(self, written: Any, errors: list[Invalid]) -> list[Spec]:
        if isinstance(written, list):
            return [self._check(item, errors, ("checks", index)) for index, item in enumerate(written)]
        return [] if written is None else [self._check(written, errors, ("checks",))]

    def _check(self, written: Any, errors: list[Invalid], path: tuple[str | int, ...]) -> Spec:
        key = repr(written)
        if spec := self._recent_checks.get(key):
            return spec
        try:
            spec = read_check(written, self._workspace)
            build_valid(spec, self._workspace)
        except Invalid as error:
            errors.append(error.under(*path))
            return Spec("", {})
        if len(self._recent_checks) == RECENT_CHECKS:
            self._recent_checks.clear()
        self._recent_checks[key] = spec
        return spec

    def _conversation(self, written: WrittenCase, entry: Entry) -> tuple[tuple[Message, ...], str]:
        """The history and the input. Without an input, the last message is it."""
        history = written.messages
        for index, message in enumerate(history):
            if not isinstance(message.get("role"), str) or not message.keys() & {"content", "tool_calls"}:
                raise Invalid("a message needs a role and content.", "messages", index)
            if isinstance(message.get("content"), int | float):
                raise Invalid("put quotes around content that is a number.", "messages", index)
        if written.input is not None:
            return history, written.input
        if history and history[-1]["role"] == "user" and isinstance(history[-1].get("content"), str):
            return history[:-1], history[-1]["content"]
        only_variables = self._takes_variables and written.vars and not (entry.columns or entry.in_table)
        if history or (self._needs_input and not only_variables):
            advice = " Its last message must be the user's text." if history else ""
            if entry.columns and not entry.in_table:
                advice = f" Name its key, as in columns: {{input: {next(iter(entry.columns))}}}."
            raise Invalid(f"the case has no input.{advice}")
        return (), ""

    def _id(self, written: WrittenCase, entry: Entry, text: str) -> str:
        case_id = (written.id or "").strip() or self._derived_id(written, entry, text)
        if len(case_id) > MAX_ID or not case_id.isprintable():
            raise Invalid(f"an id is one line of at most {MAX_ID} visible characters.", "id")
        if first := self._places.get(case_id):
            raise Invalid(f'the id "{case_id}" is already used at {first[0]}:{first[1]}.', "id")
        self._places[case_id] = entry.file, entry.line
        return case_id

    def _derived_id(self, written: WrittenCase, entry: Entry, text: str) -> str:
        """From what is asked, so that it outlives a move, a new note or a corrected expectation."""
        asked = [fold(text, True), written.messages, sorted(written.vars.items()), written.context]
        case_id = f"case-{digest(encode(asked))[:12]}"
        if not text or case_id in self._places:
            case_id = f"case-{digest(encode([asked, sorted(plain(entry.columns).items())]))[:12]}"
        stem, copy = case_id, self._copies.get(case_id, 1)
        while case_id in self._places:
            copy += 1
            case_id = f"{stem}-{copy}"
            self._copies[stem] = copy
        return case_id


def _read_typed_lists(fields: dict[str, Any], errors: list[Invalid]) -> None:
    for name in SPLIT:
        try:
            if isinstance(fields.get(name), str):
                fields[name] = split_list(fields[name])
            elif name in KEYWORDS and fields.get(name, ()) is None:
                raise Invalid(f'{name} is empty. Put quotes around a term that starts with "#".')
        except Invalid as error:
            errors.append(error.under(name))


def read_check(written: Any, workspace: Workspace) -> Spec:
    spec = CHECKS.read(written)
    options = CHECKS[spec.kind].inline(spec.options, workspace)
    return spec if options is spec.options else Spec(spec.kind, options)
