"""What a rater did in the pilot shows wherever their progress does."""

import re

from annotator import Study
from tests.rating.raters import team
from tests.rating.studies import make_study, numbered


def row(shown, start):
    """Return the cells of the first row of a table in text that starts with these words."""
    lines = (line.strip() for line in str(shown).splitlines())
    return re.split(r"\s{2,}", next(line for line in lines if line.startswith(start)))


def test_labels_and_skips_in_the_pilot_are_shown(tmp_path):
    study = Study(make_study(tmp_path, numbered(12)))
    study.pilot(4)
    first, second, _ = team(study.path, "abc")
    second.send(second.ask().queue[0], skip="Not my language")
    for _ in range(4):
        first.send(first.ask().queue[0])
    status, results = study.status(), study.pilot_results()
    assert row(status, "rater-a")[2:4] == ["4", "0"]
    assert row(status, "rater-b")[2:4] == ["0", "1"]
    assert "The counts include the pilot of 4 items." in str(status)
    assert row(results, "rater-b")[1:3] == ["0 of 4", "1"]
    _, table = results.answers_blocks()
    assert sorted(cells[3] for cells in table.rows) == [
        *["not yet"] * 3,
        "skipped (Not my language)",
    ]
