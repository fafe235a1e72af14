"""Matching terms in text, and wording counts and excerpts."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

_PRINTABLE_ASCII = bytes(range(32, 127))
_TYPOGRAPHY = list(zip("‘’‚ʼ“”„‐‑‒–—−", "''''\"\"\"------", strict=True))


def fold(text: str, case_sensitive: bool = False) -> str:
    """The form in which terms are matched: one Unicode form, no invisible characters, single spaces."""
    text = text.replace("\n", " ")
    is_printable = text.isprintable()  # and so has no other kind of space. Splitting is the slowest step
    if not is_printable:
        text = " ".join(text.split())
    if is_printable and text.isascii():
        text = text if case_sensitive else text.lower()
    else:
        text = _in_one_form(text, case_sensitive)
    while "  " in text:
        text = text.replace("  ", " ")
    return text.strip()


def _in_one_form(text: str, case_sensitive: bool) -> str:
    unusual = text.encode(errors="surrogatepass").translate(None, _PRINTABLE_ASCII).decode(errors="surrogatepass")
    text = unicodedata.normalize("NFKC", _invisible().sub("", text) if _invisible().search(unusual) else text)
    if not case_sensitive:
        text = unicodedata.normalize("NFKC", text.casefold())
    for fancy, usual in _TYPOGRAPHY:  # str.translate takes sixty times as long on text that is not ASCII
        text = text.replace(fancy, usual)
    return text


@cache
def _invisible() -> "re.Pattern[str]":
    import regex

    return regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cc}]+")  # type: ignore[return-value]


def find_term(text: str, term: str, whole_word: bool = False) -> int:
    """Where a folded term first occurs in folded text, or -1."""
    start = text.find(term)
    while whole_word and start >= 0 and (_splits_word(text, start) or _splits_word(text, start + len(term))):
        start = text.find(term, start + 1)
    return start


def _splits_word(text: str, at: int) -> bool:
    """An underscore joins two words, as in user_id, but does not extend one, as in _emphasis_."""
    before, after = text[max(at - 3, 0) : at].rstrip("_"), text[at : at + 3].lstrip("_")
    return bool(before and after) and _in_word(before[-1]) and _in_word(after[0])


def _in_word(char: str) -> bool:
    # Chinese and Japanese put no spaces between words, so a word may end after any of their characters.
    if unicodedata.east_asian_width(char) == "W":
        return False
    return char.isalnum() or unicodedata.category(char).startswith("M")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column or variable name however it was typed: "Ideal answer" and idealAnswer give ideal_answer."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", fold(words)))


@lru_cache(maxsize=4096)
def letters_of(name: str) -> str:
    """A key however its words are joined: userInput, user_input and USERINPUT give userinput."""
    return plain_name(name).replace("_", "")


def quoted(terms: Iterable[str], limit: int = 10) -> str:
    """The terms in quotes, or the first few and a count."""
    terms = list(terms)
    more = f" and {len(terms) - limit:,} more" if len(terms) > limit else ""
    return '"' + '", "'.join(terms[:limit]) + '"' + more


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def in_short(text: str, limit: int = 200) -> str:
    """Its start, on one line."""
    return shorten(" ".join(text[: 5 * limit].split()), limit)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def show_score(score: float) -> str:
    """One decimal, rounded down, so that a score under a threshold never reads as reaching it."""
    return f"{int(round(score * 10, 5)) / 10:.1f}"


def show_latency(ms: float) -> str:
    return f"{ms:.2g} ms" if ms < 10 else f"{ms:,.0f} ms"


def show_cost(dollars: float) -> str:
    digits = f"{dollars:,.2f}" if dollars >= 1 else f"{dollars:.6f}".rstrip("0").ljust(4, "0")
    return f"${digits}"
