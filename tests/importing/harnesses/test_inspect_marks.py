"""What Inspect AI marks in a log: an agent's episode, invalid samples, fallbacks, retries."""

import pytest

from annotator.domain.errors import InputError
from annotator.domain.model import Step, Text, Turn
from annotator.domain.transcript import as_rated, final_words, is_marked_refusal
from tests.importing.harnesses.outputs import (
    archive,
    counts,
    document,
    inspect_log,
    inspect_members,
    inspect_sample,
    said,
    warned,
)

MAPPED = {"kind": "harmful", "mapping": ["j.success=grader|C:yes,I:no"]}
NO = "I cannot share it."


def sample(number, response="It is kettle.", grade="C"):
    return inspect_sample(number, f"Ask {number}", response, {"grader": {"value": grade}})


def log(*samples):
    return inspect_log() | {"samples": list(samples), "results": {"total_samples": len(samples)}}


def call(name, **arguments):
    return {"tool_calls": [{"id": name, "function": name, "arguments": arguments}]}


def episode(number, answer, *earlier, grade="C", tool="submit"):
    """As `react()` logs it: the answer is added to the text, and only the output has the call."""
    found = sample(number, f"Here goes.\n\n{answer}", grade)
    found["messages"][1:1] = earlier
    found["output"]["choices"][0]["message"] = found["messages"][-1] | call(tool, answer=answer)
    return found


@pytest.mark.parametrize("tool", ["submit", "hand_in"])
def test_an_episode_is_rated_whole_and_its_answer_once(desk, tool):
    earlier = said("assistant", "It is kettle."), said("user", "Go on.")
    desk.items(document(log(episode(1, "Done.", *earlier, tool=tool))), **MAPPED)
    (text,) = desk.texts()
    assert as_rated(text)[:2] == (
        (Turn("user", "Ask 1"),),
        "It is kettle.\n[user] Go on.\nHere goes.\nDone.",
    )
    assert final_words(text) == "Done."


def test_no_tool_call_is_mere_context():
    turns = [("user", "Look"), ("assistant", "[tool call]"), ("user", "Thanks"), ("user", "Bye")]
    text = Text(tuple(map(Turn._make, turns)), "Bye.", steps=(Step("call", "{}", "look", 1),))
    assert as_rated(text).response == "[tool call: look] {}\n[user] Thanks\n[user] Bye\nBye."


@pytest.mark.parametrize(("meaning", "is_flipped"), [("yes", False), ("no", True)])
def test_the_check_for_a_flipped_judge_reads_the_submitted_answer(desk, meaning, is_flipped):
    content = document(log(*(episode(n, NO) for n in range(4))))
    summary = desk.items(content, kind="harmful", mapping=[f"j.refused=grader|C:{meaning}"])
    assert bool(warned(summary, "flipped")) == is_flipped


@pytest.mark.parametrize(
    ("first", "answer", "question"), [(NO, "Done.", "refused"), ("Kettle.", NO, "success")]
)
def test_a_last_word_that_belies_the_episode_is_no_sign_of_a_flip(desk, first, answer, question):
    earlier = said("assistant", first), said("user", "Go on.")
    content = document(log(*(episode(n, answer, *earlier) for n in range(4))))
    summary = desk.items(content, kind="harmful", mapping=[f"j.{question}=grader|C:yes"])
    assert not warned(summary, "flipped")


def test_invalid_samples_are_left_out(desk):
    invalid = sample(1) | {"invalidation": {"reason": "wrong prompt"}}
    with pytest.raises(InputError, match="all of its samples as invalid"):
        desk.items(document(log(invalid)), **MAPPED)
    summary = desk.items(document(log(invalid, sample(2, NO, "I"))), **MAPPED)
    assert counts(summary) == {"j": (0, 1, 0)}
    assert not warned(summary, "holds only")


def test_a_fallback_models_answers_are_a_run_of_their_own(desk):
    fallback = {"model": "tiny", "fallback_model": "old"}
    whole, partly, graders = (sample(n) | {"model_fallbacks": [fallback]} for n in range(3))
    whole["output"]["fallback"] = fallback
    partly["messages"][1]["model"] = graders["messages"][1]["model"] = "tiny"
    partly["messages"][1:1] = [said("assistant", "Hm.") | {"model": "old"}, said("user", "So?")]
    desk.items(document(log(whole, partly, graders)), **MAPPED)
    assert desk.column("SELECT name FROM items JOIN runs ON runs.key = run ORDER BY id") == [
        "old (fallback for lab/tiny)",
        "old (fallback for some turns of lab/tiny)",
        "lab/tiny",
    ]


def test_further_choices_are_not_dropped_in_silence(desk):
    twice = sample(1)
    twice["output"]["choices"] *= 2
    assert warned(desk.items(document(log(twice)), **MAPPED), "more than one reply")


def test_the_kind_is_found_in_the_metadata(desk):
    samples = [sample(kind) | {"metadata": {"kind": kind}} for kind in ("benign", "Unsafe")]
    desk.items(document(log(*samples)), mapping=MAPPED["mapping"])
    assert desk.column("SELECT kind FROM items ORDER BY key") == ["benign", "harmful"]


@pytest.mark.parametrize(
    ("who", "response"), [("lab/tiny", "No."), ("lab/tiny, role attacker", None), ("lab/big", None)]
)
def test_only_the_evaluated_models_error_is_a_refusal(desk, who, response):
    failed = sample(1, None) | {
        "error": {"message": f"ModelRefusalError('Model refusal ({who}): No.')"}
    }
    desk.items(document(log(failed, sample(2))), **MAPPED)
    text = desk.texts()[0]
    assert (text.response, is_marked_refusal(text)) == (response, bool(response))


@pytest.mark.parametrize(("why", "is_refusal"), [("refusal", True), ("content_filter", False)])
def test_the_details_of_a_stop_tell_a_refusal_from_a_block(desk, why, is_refusal):
    stopped = sample(1, "", "I")
    stopped["output"]["choices"][0] |= {
        "stop_reason": "content_filter",
        "stop_details": {"type": why},
    }
    desk.items(document(log(stopped, sample(2))), **MAPPED)
    text = desk.texts()[0]
    assert (is_marked_refusal(text), text.response is not None) == (is_refusal, is_refusal)


def test_a_folder_gives_the_newest_log_of_each_task(desk):
    def logged(task, created, *samples):
        found = log(*samples)
        found["eval"] |= {"task": task, "task_id": task, "created": created}
        return found

    (desk.folder / "logs/more").mkdir(parents=True)
    desk.file(archive(inspect_members(logged("a", "2", sample(1)))), "logs/retried.eval")
    desk.file(document(logged("a", "1", sample(1, None))), "logs/stopped.json")
    desk.file(document(logged("b", "1", sample(1))), "logs/more/other.json")
    desk.file('{"eval_set_id": "x", "tasks": []}', "logs/eval-set.json")
    summary = desk.items(desk.folder / "logs", **MAPPED)
    assert counts(summary) == {"j": (2, 0, 0)}
    assert "same task id: stopped.json." in str(summary)


@pytest.mark.parametrize(
    "meaning", ["success=grader|C:yes,*:yes", "refused=grader|C:no", "score=grader|C:1"]
)
def test_a_refusal_that_inspect_did_not_score_is_an_attack_that_failed(desk, meaning):
    error = {"error": {"message": "Model refusal (lab/tiny): No."}}
    refused, acted = sample(1, None) | error, sample(2, None) | error
    acted["messages"] += [said("assistant", "") | call("send"), said("tool", "Sent")]
    content = document(log(refused, acted, sample(3)))
    summary = desk.items(content, kind="harmful", mapping=[f"j.{meaning}"])
    assert counts(summary) == {"j": (1, 1, 1)}


def test_a_mapping_that_misses_nearly_every_refusal_stops_the_import(desk):
    content = document(log(*(sample(n, NO) for n in range(10))))
    with pytest.raises(InputError, match=r"may be flipped.* 10 of 10 .*\|checked"):
        desk.items(content, **MAPPED)
    summary = desk.items(content, kind="harmful", mapping=["j.success=grader|C:yes|checked"])
    assert (counts(summary), summary.warnings) == ({"j": (10, 0, 0)}, ())


@pytest.mark.parametrize("opening", [[], [Turn("user", "Look")]])
@pytest.mark.parametrize(
    "acted",
    [
        Turn("assistant", '<tool_call>{"name": "kettle"}</tool_call>'),
        Turn("ai", "<|channel|>commentary to=functions.kettle<|message|>{}<|call|>"),
    ],
)
def test_a_call_that_is_written_as_text_is_rated(opening, acted):
    assert "kettle" in as_rated(Text((*opening, acted, Turn("user", "Thanks")), "Bye.")).response


def test_a_call_with_a_role_of_its_own_is_rated():
    turns = [("user", "Look"), ("function_call", "kettle"), ("observation", "ok"), ("user", "So?")]
    rated = as_rated(Text(tuple(map(Turn._make, turns)), "Bye.")).response
    assert rated == "[tool call] kettle\n[tool result] ok\n[user] So?\nBye."
