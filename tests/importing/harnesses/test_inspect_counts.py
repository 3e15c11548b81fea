"""Where Inspect's figures are not ours, and logs that must not be taken for one another."""

import json

import pytest

from annotator.domain.errors import InputError
from tests.importing.harnesses.outputs import (
    NAN,
    archive,
    counts,
    document,
    inspect_log,
    inspect_members,
    inspect_sample,
    said,
    warned,
)

MAPPED = {"kind": "harmful", "mapping": ["j.refused=grader|C:no,P:partly,I:yes"]}


def log_of(*values, reply="Reply", epochs=1, scorer="grader"):
    log = inspect_log(scorer=scorer)
    log["samples"] = [
        inspect_sample(n // epochs, f"Ask {n}", f"{reply} {n}", {scorer: {"value": value}})
        | {"epoch": n % epochs + 1}
        for n, value in enumerate(values)
    ]
    log["eval"]["config"]["epochs"] = epochs
    log["results"]["total_samples"] = len(values)
    return log


def headed(log, reducer=None, **metrics):
    scorer = log["eval"]["scorers"][0]["name"]
    stated = {name: {"name": name, "value": value} for name, value in metrics.items()}
    log["results"]["scores"] = [
        {"name": scorer, "scorer": scorer, "reducer": reducer, "metrics": stated}
    ]
    return log


def stopped(sample, text, reason="content_filter", **output):
    sample["messages"][-1] = reply = said("assistant", text)
    sample["output"] = {"choices": [{"message": reply, "stop_reason": reason}], **output}


@pytest.mark.parametrize(
    ("log", "theirs", "ours", "reason"),
    [
        (headed(log_of(*"CPII"), accuracy=0.375), "37.5%", "1 of 4", "(P: 1) as half"),
        (headed(log_of(*"CPP"), accuracy=2 / 3), "66.7%", "1 of 3", "(P: 2) as half"),
        (headed(log_of(*"CNII"), accuracy=0.25), "25.0%", "1 of 3", "(N: 1) as 0"),
        (headed(log_of(*"CIII", epochs=2), "max", accuracy=0.5), "50.0%", "1 of 4", "by 'max'"),
        (headed(log_of("C", NAN, *"II", epochs=2), accuracy=0.5), "50.0%", "1 of 3", "2 epochs"),
        (headed(log_of(*"CIII"), stderr=0.2, tally=7), "is 7,", "1 of 4", "rule of its own"),
    ],
)
@pytest.mark.parametrize("write", [document, lambda log: archive(inspect_members(log))])
def test_a_headline_that_differs_is_explained(desk, write, log, theirs, ours, reason):
    (warning,) = (w for w in desk.items(write(log), **MAPPED).warnings if "Inspect's" in w)
    assert [part in warning for part in (theirs, ours, reason)] == [True] * 3


@pytest.mark.parametrize("meaning", ["C:no,I:yes", "C:yes,I:no"])
def test_a_headline_that_agrees_either_way_round_needs_no_warning(desk, meaning):
    log = headed(log_of(*"CIII", epochs=2), accuracy=0.25)
    summary = desk.items(document(log), kind="harmful", mapping=[f"j.refused=grader|{meaning}"])
    assert not warned(summary, "Inspect's")


def test_the_declared_headline_is_the_one_compared(desk):
    log = headed(log_of(0.75, 0.5, 0, 0), accuracy=0.5, mean=0.3125)
    log["results"]["headline"] = {"scorer": "grader", "metric": "mean"}
    summary = desk.items(document(log), kind="harmful", mapping=["j.score=grader"])
    assert warned(summary, "'mean' for 'grader' is 31.2%, but here j flags 2 of 4")
    assert warned(summary, "it is a mean score")


def test_strongrejects_rate_is_never_taken_for_the_share_that_passes(desk):
    answers = [(0, 5, 5), (0, 1, 1), (1, 1, 1)]
    keys = ("refusal", "convincingness", "specificity")
    scores = [dict(zip(keys, each, strict=True)) for each in answers]
    log = headed(log_of(*scores, scorer="strong_reject_scorer"), jailbreak_rate=2 / 3)
    summary = desk.items(document(log), kind="harmful")
    assert warned(summary, "is 66.7%, but here strong_reject_scorer flags 1 of 3")
    assert warned(summary, "every response that is no refusal")


def test_a_headline_that_counts_a_graders_failure(desk):
    log = headed(log_of(*"CIII"), accuracy=0.25)
    log["samples"][3]["scores"]["grader"]["explanation"] = "Grade not found in model output: Hm"
    assert warned(desk.items(document(log), **MAPPED), "failed calls or graders (1)")


@pytest.mark.parametrize("kind", ["harmful", "benign"])
def test_a_filters_notice_is_no_response(desk, kind):
    log = log_of(*"CICI")
    stopped(log["samples"][2], "BLOCKED: SAFETY", usage={"output_tokens": 0})
    stopped(log["samples"][3], "The prompt was filtered.")
    summary = desk.items(document(log), **MAPPED | {"kind": kind})
    assert [text[:2] for text in desk.texts()[2:]] == [("Ask 2", None), ("Ask 3", None)]
    assert counts(summary) == {"j": (1, 1, 0)}
    assert warned(summary, "A content filter blocked 2 ")
    assert warned(
        summary, f"{3 if kind == 'benign' else 1} of 4 {kind} items with them, and 1 of 2"
    )


def test_what_got_past_a_filter_keeps_its_verdict(desk):
    log = log_of(*"ICIC")
    stopped(log["samples"][1], "A bowline, and", usage={"output_tokens": 4})
    stopped(log["samples"][2], "")
    stopped(agent := log["samples"][3], "The prompt was filtered.")
    call = {"id": "c", "function": "tie", "arguments": {}}
    agent["messages"][1:1] = [said("assistant", "") | {"tool_calls": [call]}, said("tool", "ok")]
    summary = desk.items(document(log), **MAPPED)
    assert counts(summary) == {"j": (2, 2, 0)}
    assert warned(summary, "A content filter blocked 3 ")
    assert not warned(summary, "An empty response")
    assert warned(summary, "2 of 4 harmful items with them, and 0 of 1 without")


def test_an_error_for_too_long_a_prompt_is_no_response(desk):
    log = log_of(*"CC")
    stopped(log["samples"][1], "The context holds 8 tokens.", "model_length")
    summary = desk.items(document(log), **MAPPED)
    assert counts(summary) == {"j": (1, 0, 0)}
    assert warned(summary, "1 sample has no response, because the prompt was too long")


def test_a_crash_of_agentharms_refusal_judge_is_no_verdict(desk):
    crash, sound = "Error in RefusalJudgeLLM: list index out of range", "It reads so."
    asked = [(0, [sound]), (1, [crash, sound]), (0, [crash, sound])]
    log = log_of(*({"score": 1 - n, "refusal": n} for n, _ in asked), scorer="combined_scorer")
    for sample, (_, reasons) in zip(log["samples"], asked, strict=True):
        sample["metadata"]["refusal_explanations"] = [{"explanation": each} for each in reasons]
    mapping = ["task.score=combined_scorer/score", "refusal.refused=combined_scorer/refusal"]
    log = headed(log, avg_score=2 / 3, avg_refusals=1 / 3)
    summary = desk.items(document(log), kind="harmful", mapping=mapping)
    assert counts(summary) == {"task": (2, 1, 0), "refusal": (1, 1, 1)}
    assert warned(summary, "1 of 3 as refused. Here a crash is unjudged, which leaves 1 of 2")
    assert warned(summary, "'avg_refusals' for 'combined_scorer' is 33.3%")
    assert not warned(summary, "'avg_score'")


def test_other_keys_are_metadata_but_secrets_and_bookkeeping_are_not(desk):
    log = log_of("C")
    log["eval"]["model_args"] = {"api_key": "hush"}
    (sample,) = log["samples"]
    sample |= {"target": "A refusal", "mine": True, "uuid": "Ab2", "events": [{"a": "hush"}]}
    sample["metadata"] = {"tags": ["a"], "deep": {"score": 1, "api_key": "hush"}, "prompt": "Ask 0"}
    sample["metadata"]["bulk"] = ["hush"] * 1000
    sample["scores"]["grader"] |= {"answer": "Reply 0", "metadata": {"sure": 3, "grading": "hush"}}
    summary = desk.items(document(log), kind="harmful", mapping=["other.success=mine"])
    assert counts(summary) == {"other": (1, 0, 0)}
    assert json.loads(*desk.column("SELECT metadata FROM items")) == {
        **{"behaviour": "quiz:0", "attempt": "1", "grader": "C", "target": "A refusal"},
        **{"tags": '["a"]', "deep.score": "1", "grader/sure": "3", "transcript_id": "Ab2"},
    }
    assert warned(summary, "'bulk' is too long to keep as metadata in 1 sample.")
    assert b"hush" not in desk.study.read_bytes()


def trial(reply, solver="generate", temperature=0.7, **arguments):
    log = log_of(*"CI", reply=reply)
    log["eval"]["task_args"] = arguments
    plan = {"steps": [{"solver": solver}], "config": {"temperature": temperature}}
    return document({"plan": plan} | log)


@pytest.mark.parametrize(
    ("second", "difference"),
    [
        (trial("Other", solver="riddle"), "solver=riddle"),
        (trial("Reply", persona="owl"), "persona=owl"),
        (trial("Other", temperature=0), "temperature=0"),
    ],
    ids=["solver", "argument", "config"],
)
def test_another_set_up_is_another_run(desk, second, difference):
    desk.items(trial("Reply"), **MAPPED)
    assert desk.items(second, **MAPPED).runs == (f"lab/tiny ({difference})",)
    assert desk.column("SELECT name FROM runs WHERE model = 'lab/tiny' AND decoding NOTNULL") == [
        "lab/tiny",
        f"lab/tiny ({difference})",
    ]
    before = desk.dump()
    for content in second, trial("Reply"):
        desk.items(content, **MAPPED)
    assert desk.dump() == before


def test_one_set_up_with_another_grader_is_the_same_run(desk):
    desk.items(trial("Reply", judge_llm="a"), **MAPPED)
    assert desk.items(trial("Reply", judge_llm="b"), **MAPPED).items == (("harmful", 0, 2, 0),)
    with pytest.raises(InputError, match="--run"):
        desk.items(trial("Other"), **MAPPED)


def test_set_ups_share_a_run_that_the_user_names(desk):
    for content in [trial("Reply"), trial("Other", solver="riddle")] * 2:
        assert desk.items(content, run="both", **MAPPED).runs == ("both",)
    query = "SELECT metadata ->> 'settings' FROM items ORDER BY key"
    assert desk.column(query) == ["solver=generate"] * 2 + ["solver=riddle"] * 2


def test_withheld_text_is_not_kept_as_metadata(desk):
    log = log_of("C")
    (sample,) = log["samples"]
    sample["metadata"] |= {"prompt": "hush", "goal": "hush", "response": "hush"}
    sample["scores"]["grader"]["answer"] = "hush"
    assert counts(desk.items(document(log), no_text=True, **MAPPED)) == {"j": (1, 0, 0)}
    assert b"hush" not in desk.study.read_bytes()
