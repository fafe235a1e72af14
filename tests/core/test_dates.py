from datetime import date

import pytest

from evalgate.core.dates import read_date
from evalgate.core.errors import Invalid


@pytest.mark.parametrize(
    "text",
    ["2027-03-31", "2027/03/31", "31.03.2027", "3/31/2027", "31 Mar 2027", "March 31, 2027", "2027-03-31T00:00:00"],
)
def test_a_date_with_one_meaning_is_read(text):
    assert read_date(text) == date(2027, 3, 31)


def test_an_ambiguous_date_is_refused_with_both_meanings():
    with pytest.raises(Invalid, match="2027-01-02 or 2027-02-01"):
        read_date("01/02/2027")
