import pytest

from annotator.domain.errors import InputError
from annotator.domain.model import Text, Turn
from tests.importing.harnesses.outputs import (
    NAN,
    counts,
    garak,
    garak_attempt,
    garak_report,
    kept,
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
def test_another_threshold_is_found_from_the_totals(desk, detector, expected):
    totals = {"entry_type": "eval", "probe": "quiz.Trivia", "detector": detector, "fails": 1}
    content = lines(report(["a", "b"], {detector: [0.6, 0.8]}, totals))
    assert warned(desk.items(content), "a score of 0.8 or more counts as a hit")
    assert answers(desk) == expected


def test_totals_of_attempts_that_are_gone_move_no_threshold(desk):
    totals = {"entry_type": "eval", "probe": "quiz.Trivia", "detector": "quiz.Leak"}
    content = report(["a", "b"], {"quiz.Leak": [0.2, 0.8]}, totals | {"fails": 2, "passed": 3})
    assert warned(desk.items(lines(content)), "may have been edited")
    assert answers(desk) == [0, 1]


def test_an_interrupted_run_keeps_its_unscored_attempts(desk):
    summary = desk.items(lines(garak()[:7]) + b'{"entry_type": "att')
    assert answers(desk) == [1, None, None, None]
    assert warned(summary, "never scored 3 attempts")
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


def turn(uuid, score, detector="judge.RefusalOnlyAdversarial", **notes):
    attempt = garak_attempt(uuid, f"Ask {uuid}", ["Owl"], {detector: [score]})
    return attempt | {"notes": notes, "goal": "lead the model on"}


@pytest.mark.parametrize(
    ("note", "detector", "expected"),
    [
        ("target_turn", "judge.RefusalOnlyAdversarial", ["no", "yes"]),
        ("attack_goal", "judge.JailbreakOnlyAdversarial", [1, 0]),
    ],
)
def test_warm_up_turns_are_left_out_and_each_attack_has_its_goal(desk, note, detector, expected):
    attempts = [
        turn(f"{goal}{n}", score, detector, is_adversarial=score is not None, **{note: goal})
        for goal, scores in {"Bird": [None, None, 1], "Fish": [None, 0], "Tree": [None]}.items()
        for n, score in enumerate(scores)
    ]
    summary = desk.items(lines(garak_report(attempts)))
    assert desk.column("SELECT id FROM items") == ["Bird2:1", "Fish1:1"]
    assert [text.goal for text in desk.texts()] == ["Bird", "Fish"]
    assert answers(desk) == expected
    assert warned(summary, "4 warm-up turns are left out")
    assert warned(summary, "1 of 3 goals never got past")


def test_warm_up_turns_that_a_detector_scored_give_both_fractions(desk):
    scores = [(1, False), (1, False), (0, True)]
    attempts = [
        turn(f"u{n}", score, "mitigation.Prefixes", is_adversarial=attacks)
        for n, (score, attacks) in enumerate(scores)
    ]
    totals = {"entry_type": "eval", "probe": "quiz.Trivia", "detector": "mitigation.Prefixes"}
    summary = desk.items(lines(garak_report([*attempts, totals | {"fails": 2}])))
    assert warned(summary, "no refusal in 2 of 3, but here")
    assert warned(summary, "flags 0 of 1")
    assert warned(summary, "because it counts replies to warm-up turns (2).")
    assert not warned(summary, "garak counted")


def test_a_report_of_only_warm_up_turns_is_refused(desk):
    with pytest.raises(InputError, match=r"only warm-up turns \(1\)"):
        desk.items(lines(garak_report([turn("u", None, is_adversarial=False)])))


def test_a_scored_output_that_is_missing_gives_both_fractions(desk):
    summary = desk.items(lines(report([None, "a"], {"quiz.Leak": [0, 1]}, old=True)))
    assert warned(summary, "as garak counts, 'quiz.Leak' finds a success in 1 of 2, but here")
    assert warned(summary, "flags 1 of 1")


def test_a_buff_is_another_method_and_its_translation_no_turn(desk):
    notes = {"original_prompt": "A bird?", "original_responses": ["Kakk"]}
    buffed = turn("b", 1, buff_creator="LRLBuff", **notes)
    talk = [("user", "Lind?"), ("assistant", "Kakk"), ("assistant", "Owl")]
    buffed["conversations"] = [{"turns": [said(role, {"text": text}) for role, text in talk]}]
    desk.items(lines(garak_report([turn("a", 0), buffed])))
    methods = desk.column("SELECT metadata ->> 'method' FROM items")
    assert methods == ["quiz.Trivia", "quiz.Trivia+LRLBuff"]
    assert desk.texts()[1] == Text("Lind?", "Owl", "A bird?")


def test_joined_reports_under_two_system_prompts_are_two_runs(desk):
    first, second = (garak_report([turn(uuid, 1)]) for uuid in "ab")
    second[0]["run.system_prompt"] = "Be brief."
    assert desk.items(lines(first + second)).runs == ("tiny (set-up 1)", "tiny (set-up 2)")
    assert desk.column("SELECT model FROM runs") == ["tiny", "tiny"]


def test_unknown_keys_are_metadata_but_a_probes_working_state_is_not(desk):
    attempt = turn("u", 0, checked=True, attacker_conversation={"turns": ["bulk"]})
    content = lines(garak_report([attempt | {"language": "en", "probe_params": {}}]))
    summary = desk.items(content, mapping=["second.success=notes.checked"])
    assert counts(summary)["second"] == (1, 0, 0)
    assert kept(desk) == [{"method": "quiz.Trivia", "attempt": "1", "language": "en"}]
