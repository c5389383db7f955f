import pytest

from evenscan.data.text import casefold_text, normalize_id, unify_spellings


def test_casefold_text_ignores_case_whitespace_and_accent_encoding():
    assert casefold_text("\ufeff Cafe\u0301  AU\tlait ") == "café au lait"


@pytest.mark.parametrize(
    ("text", "expected"), [("007", "7"), ("7.0", "7"), ("000", "0"), ("A07", "a07"), ("7.5", "7.5")]
)
def test_normalize_id_ignores_number_formatting(text, expected):
    assert normalize_id(text) == expected


def test_unify_spellings_prefers_most_frequent_then_capitalized():
    assert unify_spellings(["north", "north", "North"]) == ["north"] * 3
    assert unify_spellings(["south", "South"]) == ["South"] * 2


def test_unify_spellings_ignores_full_width_letters_and_a_trailing_period():
    full_width_text = "\uff2e\uff4f\uff52\uff54\uff48"
    assert unify_spellings(["North", "North", "North.", full_width_text]) == ["North"] * 4
    assert unify_spellings(["", "."]) == ["", "."]
