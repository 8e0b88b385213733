import pytest

from tests.helpers import corpus
from textclf.base.errors import DataError


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-02", "2023-12-31 08:00", "2024-11-01T09:30:00Z"],
        ["02/03/2024", "31/12/2023", "01/11/2024"],
        ["3/2/24", "12/31/23", "11/1/24"],
        ["2 March 2024", "31 December 2023", "1 November 2024"],
        ["Mar 02, 2024 12:00 AM", "Dec 31, 2023 12:00 AM", "Nov 01, 2024 12:00 AM"],
        ["3/2/24 1:00 PM", "3/2/24 12:30 AM", "11/13/24 9:00 AM"],
        ["2032024", "31122023", "01112024"],
        ["150399", "311298", "201199"],
        ["20240302", "20231231", "20241101"],
        ["01.2020", "12.2019", "2.2020"],
        ["10", "9.5", "100"],
    ],
)
def test_date_spellings(times):
    assert corpus(
        dataset={"text": [*"abc"], "label": [*"xyx"], "t": times}, time="t"
    ).times.tolist() == [2, 1, 3]


def test_ambiguous_and_broken_dates_are_refused():
    table = {"text": [*"abc"], "label": [*"xyx"], "t": ["01/02/2024", "02/01/2024", "03/01/2024"]}
    with pytest.raises(DataError, match="more than one order"):
        corpus(dataset=table, time="t")
    assert corpus(dataset=table, time="t", dataset__time_format="%d/%m/%Y").times.tolist() == [
        3,
        1,
        2,
    ]
    with pytest.raises(DataError, match="row 3: 'soon'"):
        corpus(dataset=table | {"t": ["2024-01-01", "2024-01-02", "soon"]}, time="t")


def test_six_digits_that_read_two_ways_are_refused():
    with pytest.raises(DataError, match="more than one order"):
        corpus(dataset={"text": [*"ab"], "label": [*"xy"], "t": ["010224", "020123"]}, time="t")


@pytest.mark.parametrize("pattern", [None, "%b %d, %Y %H:%M %Z"])
@pytest.mark.parametrize(("summer", "winter"), [("CEST", "CET"), ("PDT", "PST"), ("BST", "GMT")])
def test_the_hour_that_comes_twice_is_ordered_by_its_zone(summer, winter, pattern):
    cells = [
        f"Oct 25, 2026 {time}" for time in (f"02:10 {winter}", f"02:50 {summer}", f"03:00 {winter}")
    ]
    table = {"text": list("abc"), "label": list("xyx"), "day": cells}
    loaded = corpus(dataset=table, time="day", dataset__time_format=pattern)
    assert loaded.times.tolist() == [2, 1, 3]
