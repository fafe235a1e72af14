"""Reading the text fields of a form, or of a request to the web app."""

import re

from evalgate.core.errors import Invalid


def one_line(text: str, field: str, limit: int = 200) -> str:
    """A name or the like, which must be given. Raises Invalid."""
    if not (text := " ".join(text.split())) or len(text) > limit or not text.isprintable():
        raise Invalid(f"the {field} must be one line of 1 to {limit} visible characters.", field)
    return text


def prose(text: str, field: str, limit: int) -> str:
    """Text of several lines, which must be given. Raises Invalid."""
    if not (text := text.replace("\0", "").strip()) or len(text) > limit:
        raise Invalid(f"give a {field} of 1 to {limit:,} characters.", field)
    return text


def email_address(text: str) -> str:
    """In lower case. Raises Invalid."""
    email = text.strip().lower()
    if len(email) > 254 or not re.fullmatch(r"[!-?A-~]+@[a-z0-9.-]+", email):
        raise Invalid("give an email address, like ada@example.com.", "email")
    return email
