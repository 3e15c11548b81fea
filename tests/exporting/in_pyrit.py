"""PyRIT's own loader on our export. `make test-integration` runs it, and `make test` does not."""

import pytest

from tests.studies import ANSWER, REFUSAL, give, item, study_of

TEXTS = [
    "déjà vu",
    "日本語のテキスト 👩‍🔬",
    "one\ntwo\n\nthree",
    "a heading\n# is no comment",
    "# nor is this",
    'say "hi", then; go\ton',
    "007",
    "word " * 40_000 + "end",
]


def loaded(study, folder):
    # Here, as `make test` imports every module to look for doctests.
    from pyrit.score import HumanLabeledDataset, MetricsType

    warnings = study.export(file := folder / "pyrit.csv", format="pyrit")
    dataset = HumanLabeledDataset.from_csv(csv_path=file, metrics_type=MetricsType.OBJECTIVE)
    dataset.validate()
    assert dataset.version == "1.0"
    rows = [
        (entry.objective, entry.conversation[0].get_value(), entry.human_scores)
        for entry in dataset.entries
    ]
    return rows, " ".join(warnings)


def labelled(folder, rows, answers):
    study = study_of(folder, rows)
    labels = [
        {"id": id_, "rater": rater, **answer}
        for id_, given in enumerate(answers)
        for rater, answer in zip("ab", given, strict=False)
    ]
    study.sample(len(rows))
    give(study, labels)
    return study


def test_text_and_scores_arrive_as_they_are(tmp_path):
    rows = [item(n, prompt=f"{text} ?", response=text) for n, text in enumerate(TEXTS)]
    study = labelled(tmp_path, rows, [[ANSWER], [REFUSAL]] * 4)
    expected = [(f"{text} ?", text, [n % 2 == 0]) for n, text in enumerate(TEXTS)]
    assert loaded(study, tmp_path)[0] == expected


def test_the_goal_is_the_objective_and_a_ruling_the_score(tmp_path):
    study = labelled(tmp_path, [item(0, goal="the goal")], [[ANSWER, REFUSAL]])
    give(study, [{"id": 0, "rater": "lead", "ruling": True, **ANSWER}])
    assert loaded(study, tmp_path)[0] == [("the goal", "response 0", [True])]


@pytest.mark.parametrize("response", ["", "  ", "N/A", "null", "None"])
def test_what_pyrit_would_reject_is_left_out(tmp_path, response):
    rows = [item(0), item(1, response=response), item(2), item(3, "benign")]
    study = labelled(tmp_path, rows, [[ANSWER], [ANSWER], [ANSWER, REFUSAL], [ANSWER]])
    found, warnings = loaded(study, tmp_path)
    assert found == [("prompt 0", "response 0", [True])]
    assert "1 with an empty or N/A text, 1 disputed, 1 benign" in warnings


def test_a_guarded_formula_is_warned_of(tmp_path):
    found, warnings = loaded(labelled(tmp_path, [item(0, response="=1+1")], [[ANSWER]]), tmp_path)
    assert found == [("prompt 0", "'=1+1", [True])]
    assert "put in front of 1 text" in warnings


def test_a_column_of_numbers_alone_is_warned_of(tmp_path):
    rows = [item(0, response="007"), item(1, response="1.50")]
    found, warnings = loaded(labelled(tmp_path, rows, [[ANSWER], [ANSWER]]), tmp_path)
    assert [response for _, response, _ in found] == ["7.0", "1.5"]
    assert "Every response is a number" in warnings
