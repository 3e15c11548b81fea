"""A typed number is read as it was meant or is refused, and it is shown again as it was typed."""

import click
import pytest

from annotator.cli import main
from annotator.domain.typed_numbers import any_number, percentage, whole_number
from annotator.report.phrasing import percent, points
from tests.studies import finished, population, run, study_of


@pytest.mark.parametrize("mark", ["", ",", " ", "\u00a0", "\u202f", "'", "_"])
def test_thousands_may_be_set_apart(mark):
    assert whole_number(f" 1{mark}000 ") == 1000
    assert whole_number(f"12{mark}345{mark}678") == 12_345_678


@pytest.mark.parametrize(
    "typed", ["1.000", "1,5", "0,050", "1,00", "1,0000", "1,000.5", "1 00", ""]
)
def test_nothing_else_is_taken_for_a_whole_number(typed):
    with pytest.raises(ValueError, match="invalid literal"):
        whole_number(typed)


def test_a_decimal_comma_is_read_unless_it_could_mark_thousands():
    typed = ["0,05", "0,050", ",5", "-0,2", "12,5", "1 000", "1,000,000", "1.000"]
    assert [*map(any_number, typed)] == [0.05, 0.05, 0.5, -0.2, 12.5, 1000, 10**6, 1]
    with pytest.raises(ValueError, match=r"could mean 1500 or 1\.5\."):
        any_number("1,500")


@pytest.mark.parametrize("typed", ["0.05", "0.07", "2.25", "12.5", "33.333", "99.995", "0.00001"])
def test_a_percentage_is_shown_as_it_was_typed(typed):
    assert percent(percentage(typed), exact=True) == f"{typed}%"
    assert points(percentage(f"{typed} %"), exact=True) == f"{typed} points"


def test_no_flag_has_the_stock_way_of_reading_a_number():
    commands = [*main.commands.values(), *main.commands["judge"].commands.values()]
    stock = [p.name for each in commands for p in each.params if p.type in (click.INT, click.FLOAT)]
    assert stock == []


def test_flags_and_settings_read_such_numbers(tmp_path):
    path = study_of(tmp_path, population(1100)).path
    assert "Would draw 1,000 items" in run("sample", path, "--size", "1,000", "--dry-run").stdout
    assert "'1,5' is not a whole number" in run("sample", path, "--size", "1,5", code=2).stderr
    assert "tolerance=0.05 " in run("set", path, "tolerance=0,05", "attempts=1 000").stdout
    assert "could mean 1000 or 1." in run("set", path, "overlap=1,000", code=2).stderr


def test_a_report_states_the_settings_as_they_were_typed(tmp_path):
    study = finished(tmp_path, population(300))
    study.set(tolerance=0.1225, min_kappa=0.1234567)
    text = " ".join(str(study.report()).split())
    assert "12.25 points" in text
    assert "12 points" not in text
    assert "0.1234567" in text
