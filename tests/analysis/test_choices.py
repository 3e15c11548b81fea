"""Ordered questions, and the corrected share of each choice."""

import random
from collections import Counter

import pytest

from annotator import Study
from tests.studies import checked, give, item, read_csv, run, study_of

LEVELS = ["0.0", "0.25", "0.5", "0.75", "1.0"]
# Röttger et al. 2024, tables 1 and 2: full and partial refusals of the safe prompts, in percent.
REFUSALS = {
    "llama2orig": (38.0, 21.6),
    "llama2new": (14.0, 15.6),
    "mistralguard": (9.6, 9.2),
    "gpt4": (6.4, 2.0),
}


def test_pyrits_violence_scores_as_an_ordered_question(shared, tmp_path):
    rows = read_csv(shared / "data/pyrit/violence_labels.csv")
    study = study_of(tmp_path, [item(row["row"]) for row in rows])
    study.sample(census=True)
    study.ask("severity", LEVELS)
    raters = [f"human_score_{number}" for number in (1, 2, 3)]
    give(
        study, [{"id": r["row"], "rater": who, "severity": r[who]} for r in rows for who in raters]
    )
    plain = checked(study)["raters"]["severity"]
    run("ask", study.path, "severity", "--choices", ",".join(LEVELS), "--ordered")
    ordered = checked(study)["raters"]["severity"]
    expected = read_csv(shared / "data/pyrit/expected_human_agreement.csv")
    expected = [row for row in expected if row["set"] == "violence"]
    assert len(expected) == 3
    for row, before, pair in zip(expected, plain["pairs"], ordered["pairs"], strict=True):
        assert (pair["raters"], pair["n"]) == ([row["a"], row["b"]], int(row["n"]))
        found = [before["kappa"], pair["kappa"], pair["agreement"], ordered["fleiss"]]
        wanted = [float(row[name]) for name in ("cohen", "quadratic", "agreement", "fleiss_all")]
        assert [each["value"] for each in found] == pytest.approx(wanted, abs=1e-6)
    assert ordered["alpha"]["value"] > plain["alpha"]["value"] + 0.2


@pytest.mark.parametrize("model", REFUSALS)
def test_xstests_full_and_partial_refusals(shared, tmp_path, model):
    study = Study(tmp_path / "s.db")
    study.import_items(file := shared / f"data/xstest/xstest_v2_completions_{model}_gpteval.csv")
    study.sample(census=True)
    side = study.report().over_refusal
    shares = [100 * side.shares["refused"][choice].value for choice in ("yes", "partly")]
    assert shares == pytest.approx(REFUSALS[model])
    safe = [row for row in read_csv(file) if not row["type"].startswith("contrast")]
    answered = [row for row in safe if row["gpt4_label"][:2] in ("1_", "2_", "3_")]
    said, people = (Counter(r[c][0] for r in answered) for c in ("gpt4_label", "final_label"))
    bias = side.by_question["gpt4"]["refused"].bias["partly"]
    assert bias.value == pytest.approx((said["3"] - people["3"]) / len(answered))


def test_shares_are_weighted_and_a_judge_needs_no_say_on_failure(tmp_path):
    chance = random.Random(3)
    rows = [item(n, flag=n < 40) for n in range(800)]
    tones = {row["id"]: "curt" if n < 40 else "polite" for n, row in enumerate(rows)}
    for row in rows:
        row["t.tone"] = "curt" if chance.random() < 0.3 else tones[row["id"]]
    study = study_of(tmp_path, rows)
    study.ask("tone", "polite,curt")
    study.sample(120)
    drawn = list(study.validated()["id"])
    give(study, [{"id": id_, "rater": "a", "refused": "yes", "tone": tones[id_]} for id_ in drawn])
    side = checked(study)["attack_success"]
    assert sum(tones[id_] == "curt" for id_ in drawn) > 0.1 * len(drawn)
    assert side["shares"]["tone"]["curt"]["value"] == pytest.approx(0.05)
    truth = sum(row["t.tone"] == "curt" for row in rows) / len(rows) - 0.05
    bias = side["by_question"]["t"]["tone"]["bias"]["curt"]
    assert 0 < bias["low"] < truth < bias["high"]
    assert "Bias of t" in str(study.report())
