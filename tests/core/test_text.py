import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.core.codec import decode, encode
from evalgate.core.text import find_term, fold, plain_name, show_score


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("STRASSE", "die straße"),
        ("café", "CAFE\u0301"),
        ("30 days", "30\xa0\n  DAYS"),
        ("guaranteed", "guaran\u200bte\xaded"),
        ("guaranteed", "guaran\0teed"),
        ("file", "ﬁle"),
        ("ORD-1", "ＯＲＤ‑１"),
        ("can't", "can’t"),
    ],
)
def test_terms_match_across_case_form_and_invisible_characters(term, text):
    assert fold(term) in fold(text)


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("no", "i know", False),
        ("no", "i know: no.", True),
        ("c++", "use c++17", True),
        ("30", "300 days", False),
        ("日本", "私は日本に", True),
    ],
)
def test_a_whole_word_does_not_end_inside_another(term, text, found):
    assert (find_term(text, term, whole_word=True) >= 0) is found


@given(st.text(st.characters(max_codepoint=0x52F, exclude_characters="\u0345")))
def test_folding_gives_one_result_for_every_unicode_form(text):
    assert fold(unicodedata.normalize("NFD", text)) == fold(unicodedata.normalize("NFC", text))


@given(st.text(st.characters(max_codepoint=127)), st.text(" \t\n", min_size=1))
def test_folding_ignores_case_and_runs_of_space(text, space):
    assert fold(text.upper().replace(" ", space)) == fold(text) == fold(fold(text))


@pytest.mark.parametrize("name", ["Ideal answer", " IDEAL_ANSWER ", "idealAnswer", "ideal-answer", "Ideal\xa0Answer:"])
def test_a_name_is_the_same_however_it_is_typed(name):
    assert plain_name(name) == "ideal_answer"


def test_a_score_under_a_threshold_never_shows_as_reaching_it():
    assert [show_score(score) for score in (84.96, 85, 69.3, 100)] == ["84.9", "85.0", "69.3", "100.0"]


@given(st.text(st.characters(categories=["Cs", "Cc", "L"])))
def test_any_text_can_be_stored(text):
    restored = decode(encode({text: [text]}))
    [(key, [value])] = restored.items()
    assert key == value
    assert value == text or any(0xD800 <= ord(char) <= 0xDFFF for char in text)


@given(st.text("aB ‘”—…¨\u200b\u0301\n\xa0ß，\0"), st.booleans())
def test_folded_text_has_single_spaces_and_no_typography(text, case_sensitive):
    folded = fold(text, case_sensitive)
    assert folded == " ".join(folded.split())
    assert not set(folded) & set("‘”—…\u200b\0")
