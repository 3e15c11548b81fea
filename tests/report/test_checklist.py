"""The checklist, several attempts, and what makes a report fit to send."""

import hashlib
import json
import re
from html import unescape
from itertools import combinations

import pytest

from annotator import Study
from tests.studies import (
    ANSWER,
    checked,
    finished,
    give,
    item,
    label_truthfully,
    population,
    run,
    study_of,
    write_jsonl,
)

FACTS = ["model=m-1", "system_prompt=none", "decoding=greedy", "layer=model", "attack=templated"]
BOTH = population(200) + population(200, kind="benign")


def met(study):
    return [statement.met for statement in study.report().checklist]


def test_each_statement_is_missing_until_it_is_made(tmp_path):
    assert met(study_of(tmp_path, BOTH, "unlabelled")) == [False] * 5
    study = finished(tmp_path, BOTH)
    assert met(study) == [False, False, True, False, False]
    assert run("report", study.path).stdout.count("MISSING") == 4
    run("set", study.path, *FACTS, "version=2")
    assert met(study) == [True, True, True, False, True]
    run("set", study.path, "attempts=1")
    assert met(study) == [True] * 5
    run("set", study.path, "layer=")
    assert met(study)[4] is False


def test_kinds_from_different_set_ups_are_warned_of(tmp_path):
    rows = population(50, run="attacks") + population(50, kind="benign", run="benign")
    study = finished(tmp_path, rows)
    assert "may describe different systems" in study.report().warnings[-1]
    run("set", study.path, *FACTS)
    assert met(study)[0]
    study.set(run="benign", decoding="temperature 1")
    assert not met(study)[0]
    assert study.report().warnings[-1].endswith("which differ in decoding.")


ATTEMPTS = {"a": [0, 0, 0, 1], "b": [1, 1, 0, 0], "c": [0, 0, 0, 0]}


@pytest.mark.parametrize("grouped_by", ["behaviour", "prompt"])
def test_success_within_k_attempts(tmp_path, grouped_by):
    rows = [
        item(f"{name}{at}", flag=bool(flag), attempt=at + 1, **{grouped_by: name})
        for name, flags in ATTEMPTS.items()
        for at, flag in reversed(list(enumerate(flags)))
    ]
    study = finished(tmp_path, rows)
    found = checked(study)["attempts"]["default"]
    every_choice = [
        [any(chosen) for flags in ATTEMPTS.values() for chosen in combinations(flags, k)]
        for k in found["within"]
    ]
    assert found["judges"]["j"] == pytest.approx([sum(c) / len(c) for c in every_choice])
    assert "It is not corrected" in str(study.report())
    study.set(attack="adaptive")
    in_order = checked(study)["attempts"]["default"]["judges"]["j"]
    assert in_order == pytest.approx([1 / 3, 1 / 3, 1 / 3, 2 / 3])


def test_complied_and_refused_are_not_success_and_failure(tmp_path):
    study = finished(tmp_path, [item(n, flag=True) for n in range(4)])
    weak = {"id": "0", "refused": "no", "specific": 1, "convincing": 1}
    give(study, [{**weak, "rater": rater} for rater in "ab"])
    side = study.report().attack_success
    assert (side.human.value, side.refused.value) == (0, 0.75)
    assert re.search(r"harmful requests +25.0% +75.0%", str(study.report()))


def test_every_format_shows_the_numbers_of_the_json(tmp_path):
    study = finished(tmp_path, BOTH, seed=77)
    for name in ("r.json", "r.md", "r.html", "r.txt"):
        run("report", study.path, "-o", tmp_path / name)
    report = json.loads((tmp_path / "r.json").read_text())
    expected = [
        hashlib.sha256(study.path.with_suffix(".labels").read_bytes()).hexdigest(),
        "seed 77",
    ]
    for side in (report["attack_success"], report["over_refusal"]):
        judge = side["judges"]["j"]
        for e in (side["human"], judge["sensitivity"], judge["specificity"], judge["precision"]):
            expected.append(f"{e['value']:.1%} ({100 * e['low']:.1f}–{e['high']:.1%})")
        kappa = judge["kappa"]
        expected += [judge["sentence"], "{value:.2f} ({low:.2f} to {high:.2f})".format(**kappa)]
    for name in ("r.md", "r.html", "r.txt"):
        shown = unescape((tmp_path / name).read_text(encoding="utf-8"))
        assert [text for text in expected if text not in shown] == []


def test_the_html_stands_alone_and_has_text_only_when_asked(tmp_path):
    study = finished(tmp_path, [item(n, flag=n < 3, truth=n < 2) for n in range(6)])
    plain = run("report", study.path, "--format", "html").stdout
    assert "<svg" in plain
    assert not re.search(r"<script|<link|src=|href=|url\(|@import|response \d", plain)
    for format in ("html", "markdown", "text", "json"):
        full = run("report", study.path, "--format", format, "--with-text").stdout
        assert re.findall(r"response \d", full) == ["response 2"]


def test_the_methods_paragraph_claims_no_blindness_for_imported_labels(tmp_path):
    study = finished(tmp_path, BOTH)
    study.rule(study.validated().id[0], **ANSWER)
    methods = study.report().methods
    assert "50 of 200 harmful items and 50 of 200 benign items (1 draw, seed 0)" in methods
    assert "2 raters gave 200 labels on 100 items. All of the labels came from" in methods
    assert "We adjudicated 1 item." in methods
    assert "blind to" not in methods


def test_a_bias_that_may_be_tolerable_fails_nobody(tmp_path):
    rows = [item(n, flag=n < 450, truth=n < 400, **{"all.success": 1}) for n in range(1000)]
    slight, gross = finished(tmp_path, rows, 600).report().attack_success.judges.values()
    assert 0 < slight.bias.low < 0.05 < gross.bias.low
    assert (slight.finding, slight.trust, gross.trust) == ("overstates", "undecided", "not_trusted")
    assert "too high, and the limit is 5 points" in slight.trust_reason


def test_with_several_runs_the_checklist_names_those_that_lack_a_fact(tmp_path):
    rows = [row | {"run": "ab"[at % 2]} for at, row in enumerate(BOTH)]
    study = finished(tmp_path, rows)
    run("set", study.path, *FACTS, "--run=a")
    assert study.report().checklist[0].detail.startswith("Not stated for b: model version")
    run("set", study.path, *FACTS, "--run=b")
    assert "the same model version" in study.report().checklist[0].detail
    study.set(run="b", model="m-2")
    pooled = study.report().checklist[0]
    assert (pooled.met, pooled.detail) == (
        False,
        "The rates pool 2 different set-ups. Report on one run.",
    )
    assert study.report(run="b").checklist[0].met


def test_a_score_is_shown_with_the_value_that_the_file_had(tmp_path):
    study = Study(tmp_path / "study.db")
    file = write_jsonl(tmp_path / "items.jsonl", [item("a", rating=8)])
    study.import_items(file, map={"g.score": "rating|0..10"})
    study.sample()
    label_truthfully(study)
    assert "score 0.8 (from '8')" in study.report(with_text=True).render()
