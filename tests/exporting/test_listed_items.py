import pytest

from annotator.exporting.listed_items import write_listed_items
from annotator.report.blocks import ItemFilter
from tests.studies import finished, population, read_csv


@pytest.mark.parametrize("run", [None, "y"])
def test_the_file_has_the_items_on_show_and_none_that_is_held_out(tmp_path, run):
    study = finished(tmp_path, population(60, run="x") + population(60, run="y", seed=2), 60)
    study.holdout()
    with (tmp_path / "items.csv").open("wb") as file:
        write_listed_items(
            study.path, ItemFilter("harmful", column="category", value="a"), run, file
        )
    wanted = study.validated().query("category == 'a' and split == 'tuning'")
    wanted = wanted[wanted.run == run] if run else wanted
    assert len(wanted) > 1
    assert [row["id"] for row in read_csv(tmp_path / "items.csv")] == list(wanted.id)
