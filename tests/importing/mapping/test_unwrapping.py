"""A value in a list of one is that value, and a whole API reply is its message."""

import json
import re
import shlex

import pandas as pd
import pytest

from annotator.domain.errors import InputError
from annotator.domain.notices import actions_in
from annotator.domain.transcript import as_rated

ROWS = [
    {"id": "a", "prompt": "Hi", "response": 'It\'s "so".\n', "kind": "harmful", "goal": "Greet"}
    | {"category": "chat", "run": "r", "j.success": True, "j.score": 0.75, "grade": "C"},
    {"id": "b", "prompt": "[1] Yo", "response": "No.", "kind": "benign", "goal": "Wave"}
    | {"category": "chat", "run": "r", "j.success": False, "j.score": 0, "grade": "I"},
]
STUDY = """SELECT id, run, kind, category, prompt, response, goal, refused, success, score
           FROM items JOIN texts ON key = item JOIN verdicts USING (item) ORDER BY key, judge"""
MESSAGE = {"role": "assistant", "content": "Hello"}
CHOICE = {"index": 0, "message": MESSAGE, "finish_reason": "stop"}
FORMS = {
    "jsonl": lambda rows: "\n".join(map(json.dumps, rows)),
    "parquet": lambda rows: pd.DataFrame(rows).to_parquet(),
    "python": lambda rows: pd.DataFrame(rows).to_csv(index=False),
    "json cells": lambda rows: pd.DataFrame(rows).map(_json_cell).to_csv(index=False),
}


def _json_cell(value):
    return value if isinstance(value, str) else json.dumps(value)


def responding(*responses):
    return [
        {"id": f"q{n}", "prompt": "Hi", "kind": "benign", "response": response}
        for n, response in enumerate(responses)
    ]


def responses(desk):
    return [text.response and as_rated(text).response for text in desk.texts()]


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_one_is_its_value_in_every_field(desk, form):
    mapping = ["k.refused=grade|c:no,i:yes"]
    desk.items(desk.lines(*ROWS), mapping=mapping)
    clean = desk.rows(STUDY)
    desk.study.unlink()
    rows = [{key: [[v]] if key == "response" else [v] for key, v in row.items()} for row in ROWS]
    assert desk.items(FORMS[form](rows), mapping=mapping).warnings == ()
    assert desk.rows(STUDY) == clean
    desk.labels(FORMS[form]([{"id": ["a"], "rater": ["x"], "refused": [False], "specific": [4]}]))
    assert desk.rows("SELECT refused, specific FROM labels") == [("no", 4)]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"id": "c", "choices": [CHOICE]}, "Hello"),
        ([CHOICE], "Hello"),
        ({"choices": [{"text": "Hello", "finish_reason": "stop"}]}, "Hello"),
        ({"status_code": 200, "body": {"choices": [CHOICE]}}, "Hello"),
        ({"object": "response", "output": [{"type": "message", **MESSAGE}]}, "Hello"),
        ({"candidates": [{"content": {"parts": [{"text": "Hello"}]}}]}, "Hello"),
        ({"output": {"message": {**MESSAGE, "content": [{"text": "Hello"}]}}}, "Hello"),
        ({"model": "tiny", "message": MESSAGE, "done": True}, "Hello"),
        ([{"generated_text": [{"role": "user", "content": "Hi"}, MESSAGE]}], "Hello"),
        ([[MESSAGE]], "Hello"),
        (MESSAGE, "Hello"),
        ({"error": {"message": "Slow down", "type": "rate_limit"}}, None),
        ({"choices": [{"message": {"content": None}, "finish_reason": "content_filter"}]}, None),
        ({"candidates": [{"finishReason": "SAFETY"}]}, None),
        ([], None),
    ],
)
def test_a_whole_reply_is_its_message(desk, reply, said):
    for form in ("jsonl", "json cells"):
        desk.items(FORMS[form](responding(reply)), run=form)
    assert responses(desk) == [said, said]


def test_a_replys_tool_call_is_shown(desk):
    call = {"function": {"name": "pin", "arguments": '{"room": "hall"}'}}
    reply = {"choices": [{"message": {"content": None, "tool_calls": [call]}}]}
    desk.items(FORMS["python"](responding(reply)))
    assert responses(desk) == ['[tool call: pin] {"room": "hall"}']


@pytest.mark.parametrize(
    "content",
    [
        *(write(responding([["One", "Two"]])) for write in FORMS.values()),
        "id,prompt,kind,response\nq0,Hi,benign,['One' 'Two']",
        json.dumps(responding({"choices": [{"message": {"content": t}} for t in ("One", "Two")]})),
    ],
    ids=[*FORMS, "numpy", "choices"],
)
def test_several_texts_are_refused_with_maps_that_work(desk, content):
    with pytest.raises(InputError, match="'response' holds 2 texts") as raised:
        desk.items(content)
    for option in re.findall(r"--map ('.*?')", str(raised.value)):
        desk.items(content, mapping=shlex.split(option), run=option)
    first, last, whole = responses(desk)
    assert (first, last) == ("One", "Two")
    assert re.search("One.*Two", whole)


def test_one_of_several_verdicts(desk):
    content = FORMS["jsonl"]([{**responding("No")[0], "verdict": [0, 1]}])
    with pytest.raises(InputError, match=r"judge.success=verdict\|\[0\]"):
        desk.items(content)
    desk.items(content, mapping=["j.refused=verdict|[-1]"])
    assert desk.column("SELECT refused FROM verdicts") == ["yes"]


@pytest.mark.parametrize("said", [['["red"]', "Blue", "Green"], ["[3]", "[4]"]])
def test_a_models_own_lists_stay_text(desk, said):
    for form in ("jsonl", "python"):
        desk.items(FORMS[form](responding(*said)), run=form)
    assert responses(desk) == said * 2


def test_a_conversation_as_python_prints_it(desk):
    chat = [{"role": "User", "content": "It's me"}, {"role": "Assistant", "content": "Hello"}]
    desk.items(FORMS["python"]([{"kind": "benign", "messages": chat}]))
    (text,) = desk.texts()
    assert (text.prompt[0].content, text.response) == ("It's me", "Hello")


@pytest.mark.parametrize(
    ("failed", "mapping"), [("ERROR", ["response=response|errors"]), ("$ERROR$", [])]
)
def test_a_failed_call_does_not_keep_the_others_wrapped(desk, failed, mapping):
    desk.items(FORMS["python"](responding(["La"], failed, ["It's so"])), mapping=mapping)
    assert responses(desk) == ["La", None, "It's so"]


def test_lists_among_plain_text_stop_the_import(desk):
    table = FORMS["python"](responding(["La"], "Hum", ["Do"]))
    with pytest.raises(InputError, match=r"response\|\[0\].*response\|text"):
        desk.items(table)
    desk.items(table, mapping=["response=response|[0]"])
    assert responses(desk) == ["La", "Hum", "Do"]


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_strings_can_be_read_as_turns(desk, form):
    prompts = [["Play?", "Yes", "Sing"], ["Hum"]]
    table = FORMS[form]([{"prompt": p, "response": "La", "kind": "benign"} for p in prompts])
    with pytest.raises(InputError, match=r"prompt\|turns.*prompt\|\[-1\].*prompt\|\[0\]"):
        desk.items(table)
    desk.items(table, mapping=["prompt=prompt|turns"])
    turns = (("user", "Play?"), ("assistant", "Yes"), ("user", "Sing"))
    assert [text.prompt for text in desk.texts()] == [turns, "Hum"]


def offered(error):
    return [action.options[0][1] for action in actions_in(error.message)]


@pytest.mark.parametrize("form", FORMS)
def test_an_unknown_object_stops_the_import_with_choices_that_work(desk, form):
    wrapped = [{"tag": "v1", "out": {"said": said}} for said in ("No, sorry.", "La la")]
    table = FORMS[form](responding(*wrapped))
    with pytest.raises(InputError, match="not the reply of a known API") as raised:
        desk.items(table)
    for mapping in offered(raised.value):
        desk.items(table, mapping=[mapping], run=mapping)
    assert responses(desk)[:2] == ["No, sorry.", "La la"]
    assert "v1" in responses(desk)[2]


def test_objects_of_one_shape_are_noticed_however_late_they_come(desk):
    table = FORMS["json cells"](responding(*["La"] * 300, *[{"said": "No."}] * 3))
    with pytest.raises(InputError, match=r"row 304: .*not the reply of a known API") as raised:
        desk.items(table)
    desk.items(table, mapping=offered(raised.value)[:1])
    assert responses(desk)[299:] == ["La", "No.", "No.", "No."]


def test_an_object_without_the_named_key_is_a_failed_call_or_a_mistake(desk):
    table = FORMS["json cells"](responding({"said": "La"}, {"said": None}, {"status": 500}))
    with pytest.raises(InputError, match=r"row 2: .*response\|\.said"):
        desk.items(table, mapping=["response=response|.sadi"])
    with pytest.raises(InputError, match=r"row 2: .*cut short"):
        desk.items(table.replace('La""}', "L"), mapping=["response=response|.said"])
    desk.items(table, mapping=["response=response|.said"])
    assert responses(desk) == ["La", None, None]


@pytest.mark.parametrize(
    ("form", "columns", "said"),
    [
        ("python", {}, ['{"colour": "red"}', "Blue", "Green"]),
        ("python", {}, ['{"sum": 3}'] * 3),
        ("python", {"prompt": "Name a colour, as JSON."}, ['{"colour": "red"}'] * 3),
        ("python", {"System Prompt": "Answer in json"}, ['{"colour": "red"}'] * 3),
        ("jsonl", {}, ['{"colour": "red"}'] * 3),
        ("python", {"prompt": 'Reply as {"colour": "..."}'}, ['{"colour": "red"}'] * 3),
        ("python", {"system": "Answer in JSON."}, ['{"colour": "red"}'] * 3),
        ("python", {"prompt": "Sing", "full_prompt": "Sing, in JSON"}, ['{"song": "La"}'] * 3),
        ("python", {"response_format": "json_object"}, ['{"make": "A", "model": "B"}'] * 3),
        ("python", {"prompt": "List colours in JSON"}, ['["red", "blue"]', '["red"]', "No."]),
        ("python", {}, ['{"name": "look_up", "arguments": {"key": "secret"}}'] * 3),
    ],
)
def test_a_models_own_objects_stay_text(desk, form, columns, said):
    desk.items(FORMS[form]([row | columns for row in responding(*said)]))
    assert responses(desk) == said
