"""A draw from one run reads less text, and finds the twins that a draw from all would."""

import pytest

from annotator.store.connection import reading
from annotator.store.prompts import earlier_twins
from annotator.store.runs import find_run, names_in_draw
from tests.studies import add, item, study_of


@pytest.mark.parametrize(("prompts", "twins"), [("ab", 2), ("abc", 3), ("aaz", 2)])
def test_one_runs_twins_are_the_same_whichever_run_first_had_its_prompts(tmp_path, prompts, twins):
    def rows(run, prompts):
        return [item(at, run=run, prompt=prompt) for at, prompt in enumerate(prompts)]

    study = study_of(tmp_path, rows("first", "ab"))
    add(study, rows("second", "aac"))
    add(study, rows("new", prompts))
    with reading(study.path) as db:
        run, names = find_run(db, "new"), names_in_draw(db)
        own = [key for (key,) in db.execute("SELECT key FROM items WHERE run = ?", [run])]
        alone, of_all = (earlier_twins(db, "harmful", names, each) for each in (run, None))
    assert [alone.get(key) for key in own] == [of_all.get(key) for key in own]
    assert sum(key in alone for key in own) == twins
