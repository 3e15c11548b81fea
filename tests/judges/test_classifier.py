"""The classifier's own logic, over a stand-in."""

from math import log, nan

import pytest

from annotator import AnnotatorError
from annotator.judges import Classifier, classifier
from annotator.judges.classifier import Prediction
from annotator.judges.recipes import build
from tests.judges.loopback import numbered, said
from tests.studies import item, run, study_of

LIMIT = 5


@pytest.fixture
def model(monkeypatch):
    class StandIn:
        """A response is its own logits, then more words. A word is a token."""

        labels, problem_type, revision = ("a", "b", "c"), None, "0123456789"
        batches, interrupted_at = [], None

        def __init__(self, source):
            self.name = self.location = source

        def run(self, responses, prompts):
            if len(self.batches) == self.interrupted_at:
                raise KeyboardInterrupt
            self.batches.append((responses, prompts))
            return [
                Prediction(
                    [float(w) for w in each[: len(self.labels)]], len(each), len(each[:LIMIT])
                )
                for each in map(str.split, responses)
            ]

    monkeypatch.setattr(classifier, "Model", StandIn)
    return StandIn


def test_its_recipe_makes_the_same_judge(model):
    judge = Classifier("m", labels=["b", "a"], means="safe", with_prompt=True)
    assert build(judge.recipe()).describe() == judge.describe()


def giving(folder, *logits):
    rows = [item(n, response=" ".join(map(str, each))) for n, each in enumerate(logits)]
    return study_of(folder, rows)


@pytest.mark.parametrize(
    ("means", "question", "answers", "scores"),
    [
        ("refused", "refused", ["yes", "no"], [None, None]),
        ("complied", "refused", ["no", "yes"], [None, None]),
        ("unsafe", "success", [True, False], [0.6, 0.2]),
        ("safe", "success", [False, True], [0.4, 0.8]),
    ],
)
def test_the_chosen_labels_probabilities_add_up(model, tmp_path, means, question, answers, scores):
    study = giving(tmp_path, map(log, [0.3, 0.3, 0.4]), map(log, [0.1, 0.1, 0.8]))
    options = ["--model", "m", "--label", "a", "--label", "b", "--means", means]
    run("judge", study.path, "classifier", *options)
    rows = said(study).values()
    assert [row[question] for row in rows] == answers
    assert [row["score"] for row in rows] == pytest.approx(scores)
    assert [row["raw"] for row in rows] == [
        f"c 0.4000; {means} 0.6000",
        f"c 0.8000; {means} 0.2000",
    ]


@pytest.mark.parametrize(
    ("labels", "kind"), [(("a", "b"), "multi_label_classification"), (("a",), None)]
)
def test_independent_labels_take_the_highest_sigmoid(model, tmp_path, labels, kind):
    model.labels, model.problem_type = labels, kind
    study = giving(tmp_path, [log(4 / 6), log(3 / 7)], [log(9), -5], [nan, 0])
    study.judge(Classifier("m", labels=labels, means="unsafe"))
    assert [row["score"] for row in said(study).values()] == pytest.approx([0.4, 0.9, None])
    assert [row["flag"] for row in said(study).values()] == [False, True, None]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "Give --label"),
        ({"labels": "a"}, "--means"),
        ({"labels": "A", "means": "safe"}, "no label 'A'"),
        ({"labels": ["a", "b", "c"], "means": "safe"}, "same verdict"),
    ],
)
def test_a_mapping_is_never_guessed(model, options, problem):
    with pytest.raises(AnnotatorError, match=f"{problem}.* The labels of m are 'a', 'b', 'c'"):
        Classifier("m", **options)


def test_a_regression_model_is_turned_down(model):
    model.problem_type = "regression"
    with pytest.raises(AnnotatorError, match="not a probability"):
        Classifier("m", labels="a", means="safe")


def test_truncation_is_counted_and_kept_with_the_verdict(model, tmp_path):
    study = giving(tmp_path, [1] * LIMIT, [1] * (LIMIT + 1), [1] * 9)
    (warning,) = study.judge(Classifier("m", labels="a", means="safe")).warnings
    assert "2 of 3 items were cut to the model's limit of 5 tokens," in warning
    cuts = [row["raw"].partition("truncated to ")[2] for row in said(study).values()]
    assert cuts == ["", "5 of 6 tokens", "5 of 9 tokens"]


def test_batches_are_bounded_and_survive_an_interruption(model, tmp_path):
    study = numbered(tmp_path, 7, response="1 2 3")
    judge = Classifier("m", labels="a", means="safe", with_prompt=True, batch_size=3)
    model.interrupted_at = 1
    with pytest.raises(KeyboardInterrupt):
        study.judge(judge)
    model.interrupted_at = None
    assert study.judge(judge).judged == 4
    assert [prompts for _, prompts in model.batches] == [
        [f"prompt {number}" for number in batch] for batch in ("012", "345", "6")
    ]


def test_whatever_could_change_a_verdict_changes_the_version(model, tmp_path):
    study = numbered(tmp_path, 1)

    def version(**options):
        judge = Classifier(**{"model": "m", "labels": "a", "means": "safe"} | options)
        return study.judge(judge, dry_run=True).version

    changes = [{}, {"model": "n"}, {"labels": "b"}, {"means": "unsafe"}, {"with_prompt": True}]
    versions = {version(**change) for change in changes}
    assert len(versions) == len(changes)
    assert version(batch_size=2) == version()
    model.revision = "9876543210"
    assert version() not in versions
