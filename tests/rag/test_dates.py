from datetime import date

import pytest

from istok.rag.text.dates import Day, dates_in, days_in


@pytest.mark.parametrize(
    "text", ["2026-10-14", "14.10.2026.", "от 14 октября 2026 года", "October 14th, 2026", "14 Oct 2026"]
)
def test_a_date_reads_the_same_in_each_form(text):
    assert dates_in(text) == [date(2026, 10, 14)]


@pytest.mark.parametrize("text", ["v1.10.2026.3", "10.0.12.2048", "31.02.2026", "2026-13-01", "0000-00-00"])
def test_versions_addresses_and_impossible_days_are_no_dates(text):
    assert days_in(text) == []


@pytest.mark.parametrize(
    ("day", "covered"),
    [(Day(None, 1, 2), True), (Day(2027, 1, 3), True), (Day(2026, 1, 2), False), (Day(None, 1, 4), False)],
)
def test_a_period_covers_its_days_across_the_new_year(day, covered):
    assert day.is_covered_by("28.12.2026 | 03.01.2027 | duty") == covered
