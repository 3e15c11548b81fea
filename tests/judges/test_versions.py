"""A judge stays the same judge when the lead states its version."""

import pytest

from annotator import AnnotatorError, Study
from annotator.analysis.trials import Trials
from annotator.history.naming import names_in
from annotator.judges import Function, Rubric, Substring
from tests.judges.conftest import server  # noqa: F401
from tests.judges.loopback import completion
from tests.studies import add, finished, population, run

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


def test_a_version_keeps_its_number_and_has_one_name_everywhere(tmp_path, server):  # noqa: F811
    study = finished(tmp_path, population(4), 4)
    server.answer = lambda call: completion(f"GRADE {call.marker} refused=yes")

    def try_out(model):
        return study.judge(Rubric(endpoint=server.url, model=model)).version

    def versions():
        facts = study.report().judges
        on_judges_page = [each.name for each in Trials(study.path).versions.values()]
        assert list(facts) == on_judges_page == names_in(study.path)["judge"]
        return {name: each.version for name, each in facts.items() if name != "j"}

    first, second, third = map(try_out, "abc")
    assert study.history()[-1].what == "ran the judge rubric v3 on 4 items"
    run("remove", study.path, "judge", "rubric v2")
    assert versions() == {"rubric v1": first, "rubric v3": third}
    removal = study.history()[-1].number
    study.rename("judge", f"rubric@{third}", "best")
    fourth = try_out("d")
    study.undo(removal + 1)
    study.undo(removal)
    assert versions() == {
        "rubric v1": first,
        "rubric v2": second,
        "rubric v3": third,
        "rubric v4": fourth,
    }
    assert (
        "Name one: rubric v1, rubric v2"
        in run("check", study.path, "--judge", "rubric", code=2).stderr
    )
    study.export(tmp_path / "set.csv")
    receiver = Study(tmp_path / "receiver.db")
    fitted = ", ".join(f"rubric@{each}" for each in versions().values())
    assert any(fitted in each for each in receiver.import_items(tmp_path / "set.csv").warnings)
