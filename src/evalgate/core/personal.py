"""Finding personal data in text."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

PersonalKind = Literal["email", "phone", "card", "ssn", "iban"]


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(_digits(text))]
    return sum([*digits[::2], *(sum(divmod(2 * digit, 10)) for digit in digits[1::2])]) % 10 == 0


def _passes_mod_97(text: str) -> bool:
    text = text.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in text[4:] + text[:4])) % 97 == 1


_KINDS: dict[PersonalKind, tuple[re.Pattern[str], Callable[[str], bool]]] = {
    "email": (re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24}\b"), bool),
    "phone": (
        re.compile(
            r"(?<![\w+.-])(?:\+\d{1,3}(?:[ .-]?\(?\d{1,4}\)?){2,6}"  # international
            r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
            r"|0\d{2,4} \d{3,4} ?\d{3,4})(?![\w-]|[.,]\d)"  # with a trunk prefix
        ),
        lambda text: 9 <= len(_digits(text)) <= 15,
    ),
    "card": (
        re.compile(r"(?<![\w.-])(?:[2-6]\d{3}(?:[ -]?\d{4}){3}|3\d{3}[ -]?\d{6}[ -]?\d{4,5})(?![\w-]|[.,]\d)"),
        _passes_luhn,
    ),
    "ssn": (re.compile(r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d{2}-(?!0000)\d{4}(?![\w-])"), bool),
    "iban": (re.compile(r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b"), _passes_mod_97),
}


def find_personal_data(text: str) -> Iterator[tuple[PersonalKind, str]]:
    """Each piece of personal data in the text, with its kind."""
    for kind, (pattern, is_real) in _KINDS.items():
        for match in pattern.finditer(text):
            if is_real(match[0]):
                yield kind, match[0]
