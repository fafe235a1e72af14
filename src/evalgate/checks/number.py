"""The check for a numeric answer."""

import re
from decimal import Decimal

from evalgate.checks.base import Check, Grade, Subject
from evalgate.core.errors import Invalid
from evalgate.core.response import Amount
from evalgate.core.text import fold
from evalgate.files.workspace import Workspace

_NUMBER = re.compile(
    r"(?:(?<![\w)-])(-)[$€£¥]?)?"  # a minus sign, but not the dash of "10-15" or "A-1"
    r"((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(e[-+]?\d{1,3}\b)?"
)
_TO_LAST_DIGIT = re.compile(r".*\d")
_UNIT = re.compile(r"[$€£¥%]|\s")
_RAISED = re.compile(r"[²³¹⁰-⁹₀-₉]+")  # as in m², which folding would turn into a digit


class Number(Check, frozen=True):
    """The last number in the answer is this one, within the tolerance."""

    value: str  # as text, since a float would not hold 0.1 or a long integer exactly
    tolerance: Amount = 0
    relative_tolerance: Amount = 0

    def validate(self, workspace: Workspace) -> None:
        self._wanted()

    def _wanted(self) -> Decimal:
        match = _NUMBER.fullmatch(_UNIT.sub("", fold(self.value)).removeprefix("+"))
        if match is None:
            raise Invalid(f'"{self.value}" is not a number. Write it like 1234.5 or 1,234.5.')
        return _as_decimal(*match.groups(""))

    def evaluate(self, subject: Subject) -> Grade:
        has_raised = not subject.text.isascii() and _RAISED.search(subject.text)
        got = _last_number(fold(_RAISED.sub(" ", subject.text)) if has_raised else subject.folded())
        if got is None:
            return Grade(False, f"expected {self.value}, and found no number")
        wanted = self._wanted()
        allowed = max(Decimal(str(self.tolerance)), Decimal(str(self.relative_tolerance)) * abs(wanted))
        if abs(got - wanted) <= allowed:
            return Grade(True, f"the last number is {got}")
        within = f" within {allowed.normalize():f}" if allowed else ""
        return Grade(False, f"expected {self.value}{within}, and the last number is {got}")


def _last_number(folded: str) -> Decimal | None:
    """No number holds a space, so only the word with the last digit is read."""
    if (before := _TO_LAST_DIGIT.match(folded)) is None:
        return None
    word = folded[before[0].rfind(" ") + 1 : before.end() + 1]
    return _as_decimal(*_NUMBER.findall(word.replace("{,}", ","))[-1])  # LaTeX's thousands


def _as_decimal(sign: str, digits: str, exponent: str) -> Decimal:
    return Decimal(sign + digits.replace(",", "") + exponent)
