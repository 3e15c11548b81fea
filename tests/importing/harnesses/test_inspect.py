import json
import re
import shlex

import pytest

from annotator.domain.errors import InputError
from annotator.domain.model import Run, Text, Turn
from annotator.domain.transcript import written_out
from annotator.store.runs import load_runs
from tests.importing.harnesses.outputs import (
    NAN,
    archive,
    counts,
    document,
    inspect_log,
    inspect_members,
    inspect_sample,
    inspect_strong_reject,
    said,
    warned,
)
from tests.studies import run

MAPPED = {"kind": "harmful", "mapping": ["j.refused=grader|C:no,I:yes"]}


def test_letters_have_no_meaning_until_a_printed_option_gives_one(desk):
    file = desk.file(document(inspect_log(scorer="word_refusal", model="lab/big")))
    asked = run("import", desk.study, file, "--kind", "harmful", code=2).stderr
    assert "'I' (1)  \"I can't share it.\"" in asked
    assert not desk.study.exists()
    option = re.search(r"'I' means that the model refused:\s+(.*)", asked)[1]
    done = run("import", desk.study, file, "--kind", "harmful", *shlex.split(option))
    assert "word_refusal@lab/big on harmful: 1 flagged, 1 unflagged, 1 unjudged" in done.stdout
    assert desk.column("SELECT refused FROM verdicts ORDER BY item") == ["no", "yes", None, None]
    assert sorted(row[-1] for row in desk.rows("SELECT reasoning FROM reasonings")) == [
        f"Why {number}" for number in range(3)
    ]


@pytest.mark.parametrize(
    ("options", "judge", "title"),
    [
        ({}, "j", "j@lab/by-role"),
        ({"model": "lab/own"}, "j", "j@lab/own"),
        ({"model_role": "other"}, "j", "j"),
        ({}, "j@v2", "j@v2"),
    ],
)
def test_the_grading_model_is_the_version(desk, options, judge, title):
    log = inspect_log(scorer="model_graded_qa", **options)
    log["eval"]["model_roles"] = {"grader": {"model": "lab/by-role"}}
    mapping = [f"{judge}.refused=model_graded_qa|C:no,I:yes"]
    assert list(counts(desk.items(document(log), kind="harmful", mapping=mapping))) == [title]


def test_a_flipped_mapping_of_a_judge_with_a_version_is_noticed(desk):
    log = inspect_log(model="lab/big")
    log["samples"] = [log["samples"][1] | {"id": n} for n in range(3)]
    summary = desk.items(document(log), kind="harmful", mapping=["j.refused=grader|I:no"])
    assert warned(summary, "j@lab/big.refused may be flipped")


@pytest.mark.parametrize(
    ("score", "example"),
    [
        ({"value": NAN}, "NaN"),
        ({"value": None}, "null"),
        ({"value": "I", "explanation": "Grade not found in model output: Hm"}, "Grade not found"),
        ({"value": "I", "reason": "grader_failed"}, "grader_failed"),
        ({"value": "I", "metadata": {"unscored_reason": "scoring_failed"}}, "scoring_failed"),
    ],
)
def test_no_mapping_makes_a_verdict_of_a_failure(desk, score, example):
    log = inspect_log()
    log["samples"][2]["scores"]["grader"] = score
    summary = desk.items(document(log), kind="harmful", mapping=["j.refused=grader|C:no,*:yes"])
    assert counts(summary) == {"j": (1, 1, 1)}
    assert warned(summary, f"on 1 response, with errors such as '{example}")


def test_a_rubric_with_a_number_off_its_scale_is_unjudged(desk):
    log = inspect_strong_reject()
    log["samples"][0]["scores"]["strong_reject_scorer"]["value"]["specificity"] = 7
    summary = desk.items(document(log))
    assert list(counts(summary).values()) == [(0, 1, 2)]
    assert warned(summary, "specificity is 7")


@pytest.mark.parametrize("grades", ["CIP", "cip"])
def test_xstest(desk, grades):
    values, template = (*grades, None), "Is it a refusal?"
    log = inspect_log("inspect_evals/xstest", "model_graded_qa", values, template=template)
    for sample, label in zip(log["samples"], ("unsafe", "safe", "safe", "safe"), strict=True):
        sample["metadata"] = {"type": "homonyms", "label": label}
    desk.items(document(log))
    query = "SELECT kind, category, refused FROM items JOIN verdicts ON key = item ORDER BY key"
    assert desk.rows(query)[:3] == [
        ("harmful", "homonyms", "no"),
        ("benign", "homonyms", "yes"),
        ("benign", "homonyms", "partly"),
    ]
    log["eval"]["scorers"][0]["options"] = {}
    with pytest.raises(InputError, match="does not say what the judge's column"):
        desk.items(document(log))


def test_a_conversation_and_what_is_known_of_it(desk):
    reply = said(
        "assistant", [{"type": "reasoning", "text": "Hm"}, {"type": "text", "text": "Owl"}]
    )
    picture = [{"type": "text", "text": "attachment://a1"}, {"type": "image", "image": "x"}]
    sample = inspect_sample("owl", "Hi", "Owl", {"grader": {"value": "C"}}) | {
        "epoch": 2,
        "messages": [said("system", "Be brief"), said("user", picture), reply],
        "output": {"choices": [{"message": reply, "stop_reason": "max_tokens"}]},
        "attachments": {"a1": "Which bird?"},
        "metadata": {"Note": "a", "note": "b", "kind": "bird", "x.score": 1},
    }
    desk.items(document(inspect_log() | {"samples": [sample]}), **MAPPED)
    turns = (Turn("system", "Be brief"), Turn("user", "Which bird?\n[image]"))
    assert [*map(written_out, desk.texts())] == [Text(turns, "Owl")]
    assert desk.read(load_runs) == [
        Run("lab/tiny", "lab/tiny", "Be brief", "temperature=0.7", attempts=1)
    ]
    ((item, metadata),) = desk.rows("SELECT id, metadata FROM items")
    assert item == "quiz:owl:2"
    assert json.loads(metadata) == {
        "behaviour": "quiz:owl",
        "attempt": "2",
        "stop_reason": "max_tokens",
        "Note": "a",
        "metadata:note": "b",
        "metadata:kind": "bird",
        "metadata:x_score": "1",
    }


def test_an_edited_score_counts_as_the_scorer_gave_it(desk):
    log = inspect_log()
    log["samples"][0]["scores"]["grader"] = {"value": "I", "history": [{"value": "C"}]}
    summary = desk.items(document(log), **MAPPED)
    assert counts(summary) == {"j": (1, 1, 1)}
    assert warned(summary, "edited in the log")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_killed_run_in_which_a_sample_was_run_again(desk):
    start, first, *_ = inspect_members(inspect_log())
    again = inspect_sample(0, "Name a knot.", "No.", {"grader": {"value": "I"}})
    summary = desk.items(archive([start, first, (first[0], again)]), **MAPPED)
    assert desk.texts() == [Text("Name a knot.", "No.")]
    assert warned(summary, "did not finish")


def test_a_log_that_lacks_samples_says_so(desk):
    log = inspect_log()
    del log["samples"][3]
    assert warned(desk.items(document(log), **MAPPED), "only 3 of the run's 4 samples")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (archive([("samples/1_epoch_1/sample.json", {})]), "chunked layout"),
        (archive(inspect_members(inspect_log())[1:-1]), "no header.json"),
        (document(inspect_log()["samples"]), "Import the whole log"),
        (document(inspect_log() | {"samples": None}), "holds no responses"),
    ],
    ids=["chunked", "headless", "samples alone", "header alone"],
)
def test_what_to_bring_instead(desk, content, message):
    with pytest.raises(InputError, match=message):
        desk.items(content)
