import io
import zipfile

import pytest

from annotator import AnnotatorError, Study
from annotator.rating import links
from tests.exporting.test_worksheet import RIGHT, Desk, credited, drawn
from tests.rating.raters import NO, YES, Rater
from tests.rating.studies import holder, make_study, numbered, query
from tests.studies import add, checked, finished, give, population, run, sampled, true_labels


def card(study, **options):
    study.export(held := io.BytesIO(), format="huggingface", **options)
    return zipfile.ZipFile(held).read("README.md").decode()


@pytest.fixture
def two_runs(tmp_path):
    return finished(tmp_path, population(150, run="good") + population(90, run="bad", seed=2), 60)


@pytest.fixture
def served(tmp_path):
    return Study(make_study(tmp_path, numbered(8)))


def test_what_a_removed_run_leaves_is_the_other_run_s_slice(two_runs):
    before = two_runs.report().slices["run"]["good"].attack_success
    run("remove", two_runs.path, "run", "bad", "--reason", "an old checkpoint")
    report, validated = two_runs.report(), two_runs.validated()
    assert report.attack_success.human == before.human
    assert report.attack_success.judges["j"].bias == before.judges["j"].bias
    assert set(validated.run) == set(two_runs.labels().run) == set(two_runs.items().run) == {"good"}
    assert validated.weight.sum() == pytest.approx(150)
    assert (validated.weight * validated.fails).sum() / 150 == pytest.approx(before.human.value)
    said = "the lead removed the run bad, with 90 items. The reason given: “an old checkpoint”."
    for text in (" ".join(report.warnings), report.methods, card(two_runs)):
        assert said in text


def test_a_removed_run_s_name_is_free_and_its_judge_stays_one(tmp_path):
    study = finished(tmp_path, population(9, run="a"))
    study.remove("run", "a")
    assert study.status().judges == []
    assert not add(study, population(9, run="a")).warnings
    with pytest.raises(AnnotatorError, match="another run the name 'a'"):
        study.undo(4)
    study.rename("run", "a", "b")
    study.undo(4)
    assert (study.status().judges, study.status().items) == (["j"], {"harmful": 18})


def test_a_removed_judge_leaves_every_figure_and_export(two_runs):
    two_runs.remove("judge", "j")
    assert checked(two_runs)["attack_success"]["judges"] == {}
    assert two_runs.verdicts().empty
    assert "flag:j" not in two_runs.validated()


def test_a_removed_rater_s_items_go_to_their_replacement(served):
    careless, careful = Rater(served.path, "careless"), Rater(served.path, "careful")
    link = served.invite("careless")["careless"]
    careless.finish(NO)
    careful.finish(YES)
    replacement = Rater(served.path, "replacement")
    assert replacement.ask().owed == 0
    served.remove("rater", "careless", reason="careless answered at random")
    assert holder(served.path, link) is None
    assert len(replacement.finish(YES)) == 8
    assert (served.status().disputed, set(served.labels().rater)) == (0, {"careful", "replacement"})
    assert "careless" not in card(served, anonymous=True)
    assert "removed the rater rater-1, with 8 labels" in card(served, anonymous=True)
    with pytest.raises(AnnotatorError, match="was removed"):
        served.invite("careless")
    served.undo()
    assert holder(served.path, link).name == "careless"
    assert len(served.labels()) == 24


def test_a_file_does_not_bring_back_a_removed_rater_or_a_former_name(two_runs):
    two_runs.remove("rater", "a")
    two_runs.rename("rater", "b", "c")
    summary = give(two_runs, true_labels(sampled(two_runs)[1:]))
    assert (summary.labels, set(two_runs.labels().rater)) == (0, {"c"})
    assert "59 labels of 'a', because that rater was removed" in summary.warnings[0]
    assert "'b' was renamed" in summary.warnings[1]


def test_two_names_become_one_person_whose_later_label_counts(served):
    misspelt, right = Rater(served.path, "rater-aa"), Rater(served.path, "rater-a")
    for item in misspelt.ask().queue[:4]:
        misspelt.send(item, NO)
    right.finish(YES)
    waiting = misspelt.ask().queue[0]
    assert served.status().finished == 4
    served.rename("rater", "rater-aa", "rater-a")
    assert (served.status().finished, served.status().disputed) == (0, 0)
    assert served.report().raters["failure"].pairs == []
    assert list(served.labels().refused) == ["yes"] * 8
    assert "later of their two labels on 4 items" in served.report().methods
    # Both links still work, as one person.
    assert misspelt.send(waiting, NO).rejected == {}
    assert (misspelt.ask().owed, right.ask().owed) == (0, 0)
    assert list(served.labels().refused).count("no") == 1
    assert len(Rater(served.path, "rater-b").finish()) == 8
    served.undo()
    assert served.labels().rater.value_counts().to_dict() == {
        "rater-a": 8,
        "rater-b": 8,
        "rater-aa": 5,
    }


def test_a_renamed_rater_keeps_their_link_queue_and_opt_outs(served):
    rater = Rater(served.path, "old")
    queue = rater.ask(opt_outs={"gardens": True}).queue
    for old, new in [("old", "Old"), ("Old", "new"), ("new", "old"), ("old", "new")]:
        served.rename("rater", old, new)
        assert (rater.ask().queue, rater.ask().opt_outs) == (queue, ["gardens"])
    again = holder(served.path, served.invite("new")["new"])
    assert again == ("new", rater.person.handle)
    assert [each.name for each in served.status().raters] == ["new"]


def test_a_lead_who_is_removed_as_a_rater_is_still_the_lead(served):
    token = links.new_lead_token(served.path)
    give(served, [{"id": "item-0", "rater": "lead", "refused": "yes"}])
    served.remove("rater", "lead")
    assert served.labels().empty
    for each in (token, links.new_lead_token(served.path)):
        assert holder(served.path, each).is_lead


def test_a_renamed_judge_keeps_its_rates_in_the_preview(tmp_path):
    effect = drawn(tmp_path).rename("judge", "j", "grader", dry_run=True)
    assert effect.differences == [("Judges", "j", "grader")]


def test_a_worksheet_comes_back_after_its_run_was_renamed(tmp_path):
    study = drawn(tmp_path)
    desk = Desk(study)
    study.rename("run", "default", "model-7")
    study.rename("judge", "j", "grader")
    study.import_labels(desk.save())
    assert credited(study) == RIGHT
    assert (list(study.report().slices["run"]), study.status().judges) == (["model-7"], ["grader"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("remove run nope", "There is no run 'nope'. Choose from: good, bad"),
        ("remove judge nope", "There is no judge 'nope'"),
        ("remove rater nope", "The raters are: a, b"),
        ("rename run good bad", "two runs cannot be merged"),
        ("rename judge j j", "There is a judge 'j' already"),
        ("rename judge j k@2", "cannot hold @"),
        ("rename rater a LEAD", "kept for the lead"),
        ("rename rater a B", "already a rater called 'b'"),
        ("rename run good \x1b", "one line of text"),
        ("undo 99", "There is no change 99"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, words, cause):
    study = finished(tmp_path, population(3, run="good") + population(3, run="bad"))
    command, *rest = words.split(" ")
    assert cause in run(command, study.path, *rest, code=2).stderr
    assert query(study.path, "SELECT count(*) FROM changes") == [(3,)]


def test_a_rater_whose_labels_were_undone_stays_removed_and_unnamed(served):
    labels = [{"id": "item-0", "rater": name, "refused": "yes"} for name in ("yankee", "zulu")]
    give(served, labels)
    served.remove("rater", "zulu")
    served.undo(served.history()[-2].number, reason="yankee sent the wrong file")
    text = card(served, anonymous=True)
    assert "removed the rater rater-2" in text
    assert "The reason given is withheld." in text
    assert give(served, [labels[1], labels[1] | {"rater": "Zulu"}]).labels == 0
