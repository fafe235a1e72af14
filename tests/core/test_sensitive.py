import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalgate.core.personal import find_personal_data
from evalgate.core.secrets import _KINDS, MASK, Masker, find_secrets, names_a_secret

# Put together here, so that no scanner takes this file for a leak.
SECRETS = [
    "sk-proj-" + "a1B2" * 8,
    "AKIA" + "A1B2" * 4,
    "ghp_" + "a1B2" * 9,
    "xoxb-" + "1234-" * 4,
    "AIza" + "a1B2c" * 7,
    "eyJ" + "a1B2" * 3 + ".b1B2c3D4e5.c1B2c3D4e5",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIabc\n-----END RSA PRIVATE KEY-----",
]


@given(st.sampled_from(SECRETS), st.text("ab ,.\n"), st.text("ab ,.\n"))
def test_a_secret_is_found_and_masked_wherever_it_stands(secret, before, after):
    text = f"{before} {secret} {after}"
    assert Masker().may_see_one_in(text)
    assert Masker().mask(text) == f"{before} {MASK} {after}"


@pytest.mark.parametrize(
    "text",
    ["The password is hunter2222", 'api_key="abcd1234efgh"', "postgres://app:s3cr3t@db/x", "Bearer abc123def456ghi789"],
)
def test_a_labelled_secret_is_found(text):
    assert find_secrets(text)


@pytest.mark.parametrize(
    "text",
    [
        "task-1 disk-io pkg@1.2",
        "a risk-adjusted-return-on-capital-model",
        "Your password is required to log in.",
        "api_key=YOUR_API_KEY",
        "the bearer of responsibilities",
        "postgres://app:${PASSWORD}@db/x",
    ],
)
def test_ordinary_text_holds_no_secret(text):
    assert find_secrets(text) == []
    assert list(find_personal_data(text)) == []


def test_names_of_secrets_are_told_from_names_that_only_resemble_them():
    assert all(map(names_a_secret, ["OPENAI_API_KEY", "Authorization", "x-api-key", "--token", "PGPASSWORD"]))
    assert not any(map(names_a_secret, ["max_tokens", "PWD", "keywords", "author", "monkey"]))


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("write to ana.b+x@mail.example.com.", ["email"]),
        ("call (415) 555-0132 or +44 20 7946 0958", ["phone", "phone"]),
        ("card 4111 1111 1111 1111", ["card"]),
        ("tracking 4111 1111 1111 1112", []),
        ("ssn 123-45-6789", ["ssn"]),
        ("GB82 WEST 1234 5698 7654 32", ["iban"]),
        ("Pay BE68539007547034 BIC GEBABEBB", ["iban"]),
        ("Bob,4111111111111111,12/27; Visa 2024 4111 1111 1111 1111", ["card", "card"]),
        ("Tel.555-123-4567 or _bob@x.com_", ["email", "phone"]),
        ("on 2027-01-02, order 1234567890 cost 1,234.50", []),
    ],
)
def test_personal_data_is_found_by_its_form_and_check_digits(text, kinds):
    assert [kind for kind, _ in find_personal_data(text)] == kinds


PIECES = ["password", "API key", "Token", "secret", "auth_token", " is", ":", "=", " ", '"', "**", "abcdefg", "İ", "7"]
PIECES += ["sk-", "AKIA", "ASIA", "A1B2C3D4" * 2, "eyJ", ".", "Bearer ", "Authorization", "Basic ", "://", "@", "_"]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_the_hints_that_spare_a_pattern_hide_no_secret(text):
    by_patterns = [(kind, found[1]) for kind, (_, pattern) in _KINDS.items() for found in re.finditer(pattern, text)]
    assert find_secrets(text) == by_patterns


@pytest.mark.parametrize("text", ["ri" + "sk-A1" * 8, "EURASIA" + "A1B2" * 4, "keyJ" + "abcdefgh." * 3])
def test_the_start_of_a_key_inside_a_word_is_no_secret(text):
    assert find_secrets(text) == []
