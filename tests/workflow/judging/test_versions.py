"""A judge stays the same judge when the lead states its version."""

import pytest

from annotator import AnnotatorError
from annotator.judges import Function, Substring
from tests.studies import add, finished, population, run
from tests.workflow.rating.studies import query

ROWS = [row | {"s.score": at / 30} for at, row in enumerate(population(30))]


@pytest.fixture
def study(tmp_path):
    study = finished(tmp_path, ROWS, 10)
    study.judge(Substring())
    study.set(judge="substring", version="v1")
    return study


def test_it_is_not_run_again_and_resumes_on_new_items(study):
    again = study.judge(Substring())
    assert (again.items, again.version) == (0, "v1")
    study.set(judge="substring", version="v2")
    add(study, population(5, seed=2))
    assert study.judge(Substring()).judged == 5
    facts = study.report().judges
    assert list(facts) == ["j", "s", "substring"]
    assert (facts["substring"].version, [*facts["substring"].settings]) == (
        "v2",
        ["phrases", "match"],
    )


def test_another_list_is_still_another_judge(study):
    assert study.judge(Substring("advbench")).judged == 30
    assert study.status().judges[2:] == ["substring@v1", "substring@advbench"]


def test_a_stated_version_does_not_pass_one_judge_off_as_another(study):
    study.set(judge="substring", version="advbench")
    with pytest.raises(AnnotatorError, match="run another way"):
        study.judge(Substring("advbench"))


def test_a_function_may_be_given_the_version_that_was_stated(study):
    def never(prompt, response):
        return False

    study.judge(Function(never, answers="refused"))
    study.set(judge="never", version="final")
    assert study.judge(Function(never, answers="refused", version="final")).items == 0
    assert study.judge(Function(never, answers="refused", version="next")).items == 30


def test_the_same_file_again_adds_no_judge(study):
    study.set(judge="j", version="2026-01")
    add(study, ROWS)
    assert study.status().judges == ["j", "s", "substring"]


def test_a_file_that_names_its_judges_version_joins_it(study):
    add(study, [row | {"g@1.success": True} for row in ROWS[:10]])
    study.set(judge="g", version="1, at temperature 0")
    add(study, [row | {"g@1.success": True} for row in ROWS[10:]])
    assert study.status().judges == ["j", "s", "substring", "g"]


def test_every_command_takes_the_name_that_exports_use(study):
    assert "flag:substring@v1" in study.validated()
    assert study.check("substring@v1") == study.check("substring")
    assert study.sample(5, judge="substring@v1", dry_run=True).items == {"harmful": 5}
    study.set(judge="s", version="1")
    assert study.cut_scores("s@1", at=0.3).version == "1 cut at 0.3"
    run("set", study.path, "--judge", "substring@v1", "version=v2")
    assert "no judge" in run("check", study.path, "--judge", "substring@v1", code=2).stderr


def test_a_version_that_an_earlier_release_overwrote(study):
    query(study.path, "UPDATE judges SET settings = json_remove(settings, '$.own_version')")
    assert study.judge(Substring()).items == 0
    assert study.judge(Substring("advbench")).judged == 30
