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
    return int("".join(str(int(char, 36)) for char in text[4:] + text[:4])) % 97 == 1


def _holds_an_iban(text: str) -> bool:
    """The word after one can look like its last group."""
    groups = text.split(" ")
    return any(_passes_mod_97(iban) for end in range(len(groups)) if len(iban := "".join(groups[: end + 1])) >= 15)


_START = r"(?<![^\W_])(?<![^\W_]-)(?<!\d\.)"  # not inside a word, a code or a decimal
_END = r"(?![^\W_]|-[^\W_]|\.\d)"
_KINDS: dict[PersonalKind, tuple[str, Callable[[str], bool]]] = {
    "email": (r"(?<![^\W_]|[.+-])[^\W_][\w.+-]{0,63}@(?:[^\W_][\w-]{0,62}\.){1,8}[A-Za-z]{2,24}", bool),
    "phone": (
        rf"{_START}(?:\+\d{{1,3}}(?:[ .-]?\(?\d{{1,4}}\)?){{2,6}}"  # international
        r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
        rf"|0\d{{2,4}} \d{{3,4}} ?\d{{3,4}}){_END}",  # with a trunk prefix
        lambda text: 9 <= len(_digits(text)) <= 15,
    ),
    "card": (rf"{_START}(?:[2-6]\d{{3}}(?:[ -]?\d{{4}}){{3}}|3\d{{3}}[ -]?\d{{6}}[ -]?\d{{4,5}}){_END}", _passes_luhn),
    "ssn": (rf"{_START}(?!000|666|9)\d{{3}}-(?!00)\d{{2}}-(?!0000)\d{{4}}{_END}", bool),
    "iban": (r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _holds_an_iban),
}
_PATTERNS = [(kind, re.compile(pattern), is_real) for kind, (pattern, is_real) in _KINDS.items()]
_LONG_NUMBER = re.compile(r"\d[\d ().-]{8}|\d\d(?: ?[A-Z0-9]{4}){2}")  # spares most texts four slow patterns


def without_personal_data(text: str) -> str:
    for kind, datum in sorted(set(find_personal_data(text)), key=lambda found: -len(found[1])):
        text = text.replace(datum, f"[{kind}]")
    return text


def find_personal_data(text: str) -> Iterator[tuple[PersonalKind, str]]:
    """Each piece of personal data in the text, with its kind."""
    has_number = _LONG_NUMBER.search(text)
    for kind, pattern, is_real in _PATTERNS:
        if not ("@" in text if kind == "email" else has_number):
            continue
        at = 0
        while match := pattern.search(text, at):
            at = match.start() + 1  # a real one may start inside a false one
            if is_real(match[0]):
                at = match.end()
                yield kind, match[0]
