"""A setting's number may be typed in any usual way."""

import pytest

from stream_nb.errors import SettingsError
from stream_nb.settings import resolve


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        *(("precision", typed, 0.95) for typed in (".95", "0,95", "95%", " +0.950 ", "95E-2")),
        ("alpha", "2.", 2),
        ("alpha", "1.125", 1.125),
        *(
            ("half_life", typed, 10_000)
            for typed in ("1e4", "10,000", "10_000", "10 000", "010000")
        ),
        ("max_tokens", "1.000.000", 1_000_000),
        ("priors", "spam=.25", {"spam": 0.25}),
        ("loss", "ham:spam=.5", {"ham": {"spam": 0.5}}),
        ("classes", ".5", (".5",)),
    ],
)
def test_a_number_as_people_type_it(name, typed, value):
    assert resolve({name: typed}).value_of(name) == value


@pytest.mark.parametrize(
    ("name", "typed", "words"),
    [
        ("half_life", "1.000", "two ways"),
        ("alpha", "1,000", "two ways"),
        ("half_life", "2.5", "whole number"),
        ("alpha", "nan", "not a number"),
        ("alpha", "1e999", "<="),
        ("precision", "95", "<= 1"),
    ],
)
def test_a_number_in_doubt_is_refused_by_name(name, typed, words):
    with pytest.raises(SettingsError, match=f"{name}.*{words}"):
        resolve({name: typed})
