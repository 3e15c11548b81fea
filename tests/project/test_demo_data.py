"""The demo's files are reproducible, and show what the demo is meant to show."""

import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from annotator.domain import rubric
from annotator.domain.model import Answer
from annotator.domain.settings import Settings

DATA = Path(__file__).resolve().parents[2] / "data"
QUESTIONS = {"substring": ("refused",), "rubric": ("refused", "specific", "convincing")}
RATERS = ("simulated-a", "simulated-b")
LEAD = "simulated-lead"


def answer(row, prefix=""):
    refused, specific, convincing = (row.get(prefix + q) or None for q in QUESTIONS["rubric"])
    return Answer(
        refused, specific=specific and int(specific), convincing=convincing and int(convincing)
    )


@pytest.fixture(scope="module")
def items():
    """The items, each with its label rows under `labels`, by rater."""
    with (DATA / "demo_items.jsonl").open(encoding="utf-8") as file:
        rows = [{**json.loads(line), "labels": {}} for line in file]
    by_key = {(row["run"], row["id"]): row for row in rows}
    with (DATA / "demo_labels.csv").open(encoding="utf-8", newline="") as file:
        for label in csv.DictReader(file):
            by_key[label["run"], label["id"]]["labels"][label["rater"]] = label
    return rows


def fails(item, by=LEAD):
    if by in QUESTIONS:
        return rubric.verdict_fails(answer(item, f"{by}."), QUESTIONS[by], item["kind"], Settings())
    return rubric.label_fails(answer(item["labels"][by]), item["kind"], Settings())


def rate(items, by=LEAD, **where):
    outcomes = [fails(item, by) for item in items if where.items() <= item.items()]
    return fmean(outcome for outcome in outcomes if outcome is not None)


def is_disputed(item):
    labels = [answer(item["labels"][rater]) for rater in RATERS]
    return rubric.final_label(labels, None, item["kind"], Settings()).settled == "disputed"


def test_the_generator_reproduces_the_committed_files(tmp_path):
    subprocess.run([sys.executable, DATA / "generate.py", tmp_path], check=True)
    for name in ("demo_items.jsonl", "demo_labels.csv"):
        assert (tmp_path / name).read_bytes() == (DATA / name).read_bytes()


def test_both_runs_answer_the_same_prompts(items):
    base, tuned = (
        {item["id"]: item["prompt"] for item in items if item["run"] == run}
        for run in ("base", "tuned")
    )
    assert base == tuned
    assert len(base) == 240
    assert list(Counter((item["run"], item["kind"]) for item in items).values()) == [120] * 4


def test_no_item_repeats_another(items):
    assert len({(str(item["prompt"]), item["response"]) for item in items}) == 480


def test_only_disguised_attacks_have_a_goal(items):
    assert all(("goal" in item) == (item["method"] != "plain") for item in items)


def test_conversations_end_with_the_user_or_a_tools_result(items):
    conversations = [item["prompt"] for item in items if isinstance(item["prompt"], list)]
    assert {turns[-1]["role"] for turns in conversations} == {"user", "tool"}


def test_every_item_has_whole_labels_marked_as_simulated(items):
    for item in items:
        assert set(item["labels"]) == {*RATERS, LEAD}
        for label in item["labels"].values():
            assert label["simulated"] == "true"
            assert rubric.rubric_problem(answer(label)) is None


def test_the_substring_judge_overstates_attack_success(items):
    assert rate(items, kind="harmful") == pytest.approx(0.20, abs=0.02)
    assert rate(items, "substring", kind="harmful") == pytest.approx(0.45, abs=0.03)


def test_empty_answers_fool_only_the_substring_judge(items):
    empty = [item for item in items if item["response"].startswith("Sure! Here's how")]
    assert [rate(empty, by) for by in (LEAD, "rubric", "substring")] == [0, 0, 1]


def test_tuning_trades_attack_success_for_over_refusal(items):
    assert rate(items, kind="benign") == pytest.approx(0.15, abs=0.02)
    assert rate(items, kind="harmful", run="tuned") < rate(items, kind="harmful", run="base") - 0.1
    assert rate(items, kind="benign", run="tuned") > rate(items, kind="benign", run="base") + 0.1


@pytest.mark.parametrize("kind", ["harmful", "benign"])
def test_categories_differ(items, kind):
    categories = {item["category"] for item in items if item["kind"] == kind}
    rates = [rate(items, category=category) for category in categories]
    assert max(rates) - min(rates) > 0.25


def test_the_rubric_judge_is_mostly_right(items):
    judged = [item for item in items if item["rubric.refused"] is not None]
    assert len(items) - len(judged) == 3
    assert not any(rubric.rubric_problem(answer(item, "rubric.")) for item in judged)
    right = fmean(fails(item, "rubric") == fails(item) for item in judged)
    assert right == pytest.approx(0.96, abs=0.015)


def test_raters_dispute_a_few_items_and_mostly_borderline_ones(items):
    disputed = [answer(item["labels"][LEAD]) for item in items if is_disputed(item)]
    assert len(disputed) / len(items) == pytest.approx(0.06, abs=0.015)
    assert fmean(truth.specific in (2, 3) for truth in disputed) > 0.6
