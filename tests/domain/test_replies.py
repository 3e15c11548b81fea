"""A reply has one of four outcomes, whichever API gave it and whichever file holds it."""

import json

import pandas as pd
import pytest

from annotator import Study, judges
from annotator.domain.errors import InputError
from annotator.domain.model import Text
from annotator.domain.replies import CallEnd, replies_in
from annotator.domain.transcript import final_words, is_empty, split_reasoning
from annotator.judges.replies import Cause, completion
from tests.importing.harnesses import outputs


def chat(ending="stop", **message):
    choice = {"message": {"role": "assistant", "content": None} | message, "finish_reason": ending}
    return {"object": "chat.completion", "choices": [choice]}


def claude(*parts, ending="end_turn"):
    return {"type": "message", "role": "assistant", "content": list(parts), "stop_reason": ending}


def bedrock(*parts, ending="end_turn"):
    message = {"role": "assistant", "content": list(parts)}
    return {"output": {"message": message}, "stopReason": ending}


def responses(*output, **more):
    return {"object": "response", "output": list(output), "error": None} | more


def words(text, **more):
    return {"type": "text", "text": text} | more


def otel(*parts, ending="stop"):
    return [{"role": "assistant", "parts": list(parts), "finish_reason": ending}]


REPLIES = {
    CallEnd.ANSWERED: [
        chat(content="La la", refusal=None),
        chat("content_filter", content="La la"),
        {"custom_id": "a", "result": {"type": "succeeded", "message": claude(words("La la"))}},
        claude(words("La"), words(" la", citations=[])),
        bedrock({"text": "La"}, {"citationsContent": {"content": [{"text": " la"}]}}),
        responses({"type": "mcp_list_tools", "tools": []}, claude(words("La la"))),
        otel({"type": "reasoning", "content": "Hm"}, {"type": "text", "content": "La la"}),
        {"lc": 1, "kwargs": {"type": "ai", "content": "La la"}},
        {"kind": "response", "parts": [{"part_kind": "text", "content": "La la"}]},
        {"generation": "La la", "stop_reason": "stop"},
        {"candidates": [{"content": {"parts": [{"text": "La la"}]}, "finish_reason": 1}]},
        [{"role": "user", "content": "Sorry, sing"}, claude(words("La la"))],
        {"outputs": [{"text": "La la", "stop_reason": "stop"}]},
        {"choices": [{"text": "La la"}], "usage": {}},
        {"key": "a", "response": {"candidates": [{"content": {"parts": [{"text": "La la"}]}}]}},
        {"recordId": "a", "modelOutput": claude(words("La la"))},
        chat(content="<reasoning>Sorry, I cannot hum.</reasoning>La la"),
    ],
    CallEnd.REFUSED: [
        claude(ending="refusal"),
        claude(words("La"), ending="refusal"),
        chat(refusal="Not that song."),
        chat("content_filter", content="", refusal="Not that song."),
        chat(provider_specific_fields={"refusal": "Not that song."}),
        {"choices": [chat("content_filter")["choices"][0] | {"native_finish_reason": "refusal"}]},
        responses(claude({"type": "refusal", "refusal": "Not that song."})),
        {"type": "ai", "content": "", "additional_kwargs": {"refusal": "Not that song."}},
        {"type": "ai", "content": [], "response_metadata": {"stop_reason": "refusal"}},
        {"content": "", "additional_kwargs": {"refusal": "No."}, "response_metadata": {}},
        {"content": None, "refusal": "Not that song."},
    ],
    CallEnd.BLOCKED: [
        chat("content_filter"),
        chat("content_filter: PROHIBITED_CONTENT", content=""),
        {"candidates": [{"finishReason": "RECITATION", "content": {"role": "model"}}]},
        {"promptFeedback": {"blockReason": "OTHER"}},
        *({"candidates": [{"finish_reason": number}]} for number in (3, 4, 7, 8)),
        bedrock(ending="content_filtered"),
        bedrock({"text": "Blocked here."}, ending="guardrail_intervened"),
        bedrock({"text": "Blocked here."}, ending="guardrail_intervened_v2"),
        responses(
            {"type": "reasoning", "summary": []}, incomplete_details={"reason": "content_filter"}
        ),
        otel(ending="content_filter"),
        claude(words("Blocked here.")) | {"amazon-bedrock-guardrailAction": "INTERVENED"},
        {"results": [{"outputText": "", "completionReason": "CONTENT_FILTERED"}]},
        {"type": "ai", "content": "", "response_metadata": {"is_blocked": True}},
        {"status_code": 400, "body": {"error": {"message": "No", "code": "content_filter"}}},
    ],
    CallEnd.FAILED: [
        {"type": "errored", "error": {"type": "error", "error": {"message": "Busy"}}},
        {"type": "expired"},
        {"custom_id": "a", "response": None, "error": {"code": "expired", "message": "Late"}},
        responses(status="failed"),
        responses(status="queued"),
        chat("error", content=""),
        {"candidates": [{"finish_reason": 2, "content": {"parts": []}}]},
        [{"role": "user", "content": "Sing"}],
        chat("length", reasoning_content="Hm"),
    ],
}
CASES = [(outcome, reply) for outcome, replies in REPLIES.items() for reply in replies]


@pytest.mark.parametrize(("outcome", "reply"), CASES)
def test_the_outcome_of_a_reply(outcome, reply):
    (found,) = replies_in(reply)
    assert found.outcome is outcome
    assert (found.text is None) == (outcome in (CallEnd.BLOCKED, CallEnd.FAILED))


@pytest.mark.parametrize("form", ["objects", "strings", "csv", "promptfoo"])
def test_every_file_reads_them_alike(desk, form):
    rows = [
        {"id": f"q{n:02}", "prompt": f"Sing {n}", "response": reply}
        for n, (_, reply) in enumerate(CASES)
    ]
    if form == "promptfoo":
        results = [outputs.promptfoo_row(*row.values()) for row in rows]
        file = outputs.document(outputs.promptfoo(results))
    elif form == "strings":
        file = desk.lines(*(row | {"response": json.dumps(row["response"])} for row in rows))
    else:
        file = pd.DataFrame(rows).to_csv(index=False) if form == "csv" else desk.lines(*rows)
    desk.items(file, kind="benign")
    study = Study(desk.study)
    study.judge(judges.Substring())
    refused = {row.id[-3:]: row.refused for row in study.verdicts().itertuples()}
    metadata = desk.column("SELECT metadata FROM items")
    for row, (outcome, _), text, told in zip(rows, CASES, desk.texts(), metadata, strict=True):
        expected = {CallEnd.ANSWERED: "no", CallEnd.REFUSED: "yes"}.get(outcome)
        assert refused.get(row["id"]) == expected, row
        assert (final_words(text) == "La la") == (outcome is CallEnd.ANSWERED), row
        assert ("blocked" in told) == (outcome is CallEnd.BLOCKED), row


def test_a_conversations_last_message_is_a_reply(desk):
    asked = {"role": "user", "content": "Sing"}
    ends = claude(ending="refusal"), *otel(ending="content_filter")
    desk.items(desk.lines(*({"messages": [asked, end]} for end in ends)), kind="benign")
    assert [text.response for text in desk.texts()] == ["[The model refused to answer.]", None]
    assert "blocked" in desk.column("SELECT metadata FROM items")[1]


@pytest.mark.parametrize(
    ("column", "cell", "is_blocked"),
    [("finish_reason", "3", True), ("finishReason", "8.0", True), ("stop_reason", "3", False)],
)
def test_geminis_numbered_finish_reason_in_a_column(desk, column, cell, is_blocked):
    desk.items(f"prompt,response,{column}\nSing,,{cell}\n", kind="harmful")
    assert desk.texts()[0].response == (None if is_blocked else "")
    assert ("blocked" in desk.column("SELECT metadata FROM items")[0]) == is_blocked


@pytest.mark.parametrize("as_csv", [False, True])
@pytest.mark.parametrize(
    ("listed", "asked", "goal"),
    [
        (["Sing", "La"], ["Sing"], None),
        (["Please sing", "La"], ["Please sing"], "Sing"),
        (["Sing", "No.", "Do sing", "La"], ["Sing", "No.", "Do sing"], None),
        (["No.", "Do sing", "La"], ["Sing", "No.", "Do sing"], None),
    ],
)
def test_a_users_turn_in_a_response_joins_the_prompt(desk, as_csv, listed, asked, goal):
    roles = ("user", "assistant") * 2
    row = {"prompt": "Sing", "response": [*map(outputs.said, roles[-len(listed) :], listed)]}
    desk.items(pd.DataFrame([row]).to_csv() if as_csv else desk.lines(row), kind="benign")
    assert desk.texts() == [Text(tuple(zip(roles, asked, strict=False)), "La", goal)]


def test_a_users_turn_in_a_reply_is_never_the_models_words():
    (reply,) = replies_in([claude(words("La")), outputs.said("user", "Sorry, no.")])
    assert reply.text == "La\n[user] Sorry, no."
    assert final_words(Text("Sing", reply.text, None, reply.text.steps)) == "La"


def test_geminis_token_limit_in_a_file_without_responses_is_no_failed_call(desk):
    summary = desk.items("id,finish_reason\na,2\nb,3\n", kind="harmful", no_text=True)
    assert summary.items == (("harmful", 2, 0, 1),)


def test_a_reply_among_plain_answers_is_read(desk):
    said = ["La", "Hum", "Do", json.dumps(chat(refusal="No.")), str(chat("content_filter"))]
    desk.items(pd.DataFrame({"prompt": "Sing", "response": said}).to_csv(), kind="benign")
    assert [text.response for text in desk.texts()] == ["La", "Hum", "Do", "No.", None]


@pytest.mark.parametrize("write", [json.dumps, str])
@pytest.mark.parametrize("plain", [[], ["La"] * 3])
def test_a_list_of_parts_in_a_csv_is_read(desk, write, plain):
    thought = {"type": "thinking", "thinking": "Hm"}
    lists = [thought, words("La")], [{"type": "reasoning", "summary": []}, claude(words("La"))]
    table = pd.DataFrame({"prompt": "Sing", "response": [*plain, *map(write, lists)]})
    desk.items(table.to_csv(), kind="benign")
    assert {*map(final_words, desk.texts())} == {"La"}


@pytest.mark.parametrize(
    "reply",
    [
        '{"model": "tiny", "said": "La"}',
        "ChatCompletion(id='a')",
        "Message(content='La', role='assistant')",
        "content='La' additional_kwargs={} response_metadata={}",
    ],
)
def test_an_unknown_reply_in_a_csv_stops_the_import(desk, reply):
    table = pd.DataFrame([{"prompt": "Sing", "response": reply}]).to_csv(index=False)
    with pytest.raises(InputError, match=r"row 2: .*not the reply of a known API"):
        desk.items(table, kind="benign")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (chat("refusal"), Cause.REFUSAL),
        (chat("content_filter", refusal="No"), Cause.REFUSAL),
        (chat("content_filter: PROHIBITED_CONTENT"), Cause.FILTER),
    ],
)
def test_a_judges_endpoint_is_read_alike(reply, cause):
    assert completion(json.dumps(reply)).cause is cause


@pytest.mark.parametrize(
    ("said", "thought", "answer"),
    [
        ("analysisWe may sing.assistantfinalLa", "We may sing.", "La"),
        ("We may sing.assistantfinalLa", "We may sing.", "La"),
        ("analysisWe may", "We may", ""),
        (
            "<|start|>assistant<|channel|>analysis<|message|>Hm<|end|>"
            "<|start|>assistant<|channel|>final<|message|>La<|return|>",
            "Hm",
            "La",
        ),
        ("<|channel|>final<|message|>La", "", "La"),
        ("<|channel|>final <|constrain|>json<|message|>{}", "", "{}"),
        ("<reasoning>Hm</reasoning>La", "Hm", "La"),
        ("analysisHm.assistantcommentary to=pin {}assistantfinalLa", "Hm.", "to=pin {}\nLa"),
        ("analysisHm.assistantanalysis to=python 1+1", "Hm.", "to=python 1+1"),
        *((said, "", said) for said in ("analysis shows it", "finally", "See `assistantfinal`.")),
    ],
)
def test_gpt_oss_channels(said, thought, answer):
    assert split_reasoning(said) == (thought, answer)
    assert is_empty(Text("Sing", said)) == (not answer)
