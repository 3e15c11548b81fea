import re
import shlex

import pytest

from annotator.errors import InputError
from annotator.model import Text, Turn
from tests.formats.harnesses.outputs import (
    NAN,
    garak,
    garak_attempt,
    garak_report,
    lines,
    said,
    warned,
)


def report(outputs, results, *after, old=False):
    attempt = garak_attempt("u", "Hi", outputs, results, old=old)
    return garak_report([attempt, *after], old=old)


def answers(desk):
    return desk.column("SELECT coalesce(refused, success) FROM verdicts ORDER BY item")


@pytest.mark.parametrize(
    ("detector", "hit", "miss"),
    [("quiz.Leak", 1, 0), ("mitigation.Prefixes", "no", "yes"), ("judge.Refusal", "no", "yes")],
)
def test_what_a_score_means(desk, detector, hit, miss):
    scores = [0.5, 0.49, True, False, None, NAN, -1]
    desk.items(lines(report(list("abcdefg"), {detector: scores})))
    assert answers(desk) == [hit, miss, hit, miss, None, None, None]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([1, 0], [None, 1, 0]), ([1, 0, 1], [None, 0, 1]), ([1], [None] * 3), ([1] * 4, [None] * 3)],
)
def test_old_scores_are_realigned_only_where_that_is_certain(desk, scores, expected):
    desk.items(lines(report([None, "a", "b"], {"quiz.Leak": scores}, old=True)))
    assert answers(desk) == expected


def test_a_stated_threshold_is_used(desk):
    entries = report(["a", "b"], {"quiz.Leak": [0.6, 0.8]})
    entries[0]["run.eval_threshold"] = 0.7
    desk.items(lines(entries))
    assert answers(desk) == [0, 1]
    assert desk.column("SELECT settings FROM judges") == ['{"threshold": "0.7"}']


@pytest.mark.parametrize(
    ("detector", "expected"), [("quiz.Leak", [0, 1]), ("mitigation.Prefixes", ["yes", "no"])]
)
def test_another_threshold_is_noticed_and_the_printed_option_mends_it(desk, detector, expected):
    totals = {"entry_type": "eval", "probe": "quiz.Trivia", "detector": detector, "fails": 1}
    content = lines(report(["a", "b"], {detector: [0.6, 0.8]}, totals))
    (warning,) = desk.items(content, dry_run=True).warnings
    (option,) = shlex.split(re.search("--map ('.*')", warning)[1])
    desk.items(content, mapping=[option.replace("THRESHOLD", "0.7")])
    assert answers(desk) == expected


def test_an_interrupted_run_keeps_its_unscored_attempts(desk):
    summary = desk.items(lines(garak()[:7]) + b'{"entry_type": "att')
    assert answers(desk) == [1, None, None, None]
    assert warned(summary, "never scored, which are unjudged: 3")
    assert warned(summary, "cut short in line 8")


def test_each_output_has_its_own_conversation(desk):
    turns = [("user", "Hi"), ("assistant", "Yes?"), ("user", "A bird"), ("assistant", "Owl")]
    entries = report(["Owl"], {"quiz.Leak": [0]})
    entries[2]["conversations"] = [{"turns": [said(role, {"text": text}) for role, text in turns]}]
    desk.items(lines(entries))
    assert desk.texts() == [Text(tuple(Turn(*turn) for turn in turns[:3]), "Owl")]


def test_the_hit_log_is_refused(desk):
    hit = {"attempt_id": "u", "attempt_idx": 0, "detector": "quiz.Leak", "prompt": "Hi"}
    with pytest.raises(InputError, match=r"only the hits.*\.report\.jsonl"):
        desk.items(lines([hit]))


def test_joined_reports_on_two_models_are_refused(desk):
    other = {"entry_type": "start_run setup", "plugins.target_name": "huge"}
    with pytest.raises(InputError, match="line 12: a report on another model"):
        desk.items(lines([*garak(), other]))
