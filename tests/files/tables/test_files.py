"""Reading files: text arrives exactly, or the message says why not."""

import gc
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import Text, Turn
from annotator.domain.transcript import written_out
from annotator.files.tables import jsonl
from annotator.files.tables.delimited import guard, unguard

HEADER = "id,prompt,response,kind\n"
ITEM = {"id": "a", "prompt": "Hi", "response": "Hello", "kind": "benign"}
AWKWARD = [
    "NA",
    "null",
    "007",
    "",
    " a\r\nb\rc\n",
    "a\u2028b\x85",
    "a\0b",
    '"',
    "'=1",
    "é" * 300_000,
]
CHAT = [
    {"role": "system", "content": "Be brief"},
    {"role": "user", "content": [{"type": "text", "text": "Look"}, {"type": "image"}]},
]
TURNS = (Turn("system", "Be brief"), Turn("user", "Look\n[image]"))
REPLY = {"role": "assistant", "content": "A cat"}


@pytest.mark.parametrize("form", ["csv", "jsonl", "array"])
def test_text_is_kept_exactly(desk, form):
    records = [{**ITEM, "id": f"0{n}", "response": text} for n, text in enumerate(AWKWARD)]
    if form == "csv":
        file = desk.table([list(ITEM), *(record.values() for record in records)])
    elif form == "jsonl":
        file = desk.file("\n".join(json.dumps(r, ensure_ascii=False) for r in records), "a.json")
    else:
        file = desk.file(json.dumps(records, indent=1), "a.txt")
    desk.items(file)
    assert [text.response for text in desk.texts()] == AWKWARD
    assert desk.rows("SELECT id, responded, length FROM items ORDER BY key") == [
        (f"0{n}", 1, len(text)) for n, text in enumerate(AWKWARD)
    ]


@pytest.mark.parametrize("chunk", range(1, 40))
def test_an_array_may_be_cut_anywhere_between_reads(desk, monkeypatch, chunk):
    monkeypatch.setattr(jsonl, "_CHUNK", chunk)
    records = [{**ITEM, "id": n, "prompt": "😀" * n, "x": [None, -1.5e9, False]} for n in (1, 9)]
    desk.items(json.dumps(records, indent=2))
    assert [text.prompt for text in desk.texts()] == ["😀", "😀" * 9]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_spreadsheets_habits(desk, end, separator):
    lines = ["\ufeff ID ,Prompt,RESPONSE,Kind, j.Success ", "", ",,,,", " a ,Hi,Hello, Unsafe ,Y"]
    desk.items(end.join(lines).replace(",", separator))
    assert desk.rows("SELECT id, kind, success FROM items, verdicts") == [("a", "harmful", 1)]


def test_null_is_no_response(desk):
    summary = desk.items(desk.lines({**ITEM, "response": None, "j.refused": True}))
    assert desk.rows("SELECT responded, length FROM items") == [(0, None)]
    assert "benign: 1 new, 0 already there, 1 with no response" in str(summary)
    assert summary.verdicts == ()


def test_half_an_emoji_is_replaced_with_a_warning(desk):
    file = desk.lines({**ITEM, "response": "a\ud83d", "k\udc00": ["\ud83d"]})
    assert sum("U+FFFD" in warning for warning in desk.items(file).warnings) == 1
    assert desk.texts()[0].response == "a\ufffd"


def test_other_columns_are_metadata(desk):
    desk.items(desk.lines({**ITEM, "n": 3, "ok": True, "tags": ["x"], 'q"': "a\n", "no": None}))
    (metadata,) = desk.column("SELECT metadata FROM items")
    assert json.loads(metadata) == {"n": "3", "ok": "true", "tags": '["x"]', 'q"': "a\n"}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"prompt": CHAT, "response": "A cat"}, Text(TURNS, "A cat")),
        ({"messages": [*CHAT, REPLY]}, Text(TURNS, "A cat")),
        ({"prompt": [*CHAT, REPLY]}, Text(TURNS, "A cat")),
        ({"messages": [*CHAT, REPLY], "response": "A cat"}, Text(TURNS, "A cat")),
        ({"prompt": "Look", "messages": CHAT, "response": "A cat"}, Text(TURNS, "A cat")),
        (
            {"messages": [*CHAT, REPLY], "response": " asleep"},
            Text((*TURNS, Turn("assistant", "A cat")), " asleep"),
        ),
        ({"prompt": "[1] Hi", "response": "A", "goal": "Greet"}, Text("[1] Hi", "A", "Greet")),
    ],
)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_conversations(desk, fields, text, form):
    record = {"id": "a", "kind": "benign", **fields}
    cells = [value if isinstance(value, str) else json.dumps(value) for value in record.values()]
    desk.items(desk.table([list(record), cells]) if form == "csv" else desk.lines(record))
    assert [*map(written_out, desk.texts())] == [text]


def test_a_json_string_stays_text_and_a_response_may_be_parts(desk):
    parts = [{"type": "reasoning", "text": "Hmm"}, {"type": "text", "text": "A cat"}]
    desk.items(desk.lines({**ITEM, "prompt": json.dumps(CHAT), "response": parts}))
    assert [*map(written_out, desk.texts())] == [Text(json.dumps(CHAT), "A cat")]


BAD_FILES = [
    ("", "the file is empty"),
    (HEADER, "has no rows"),
    ("[]", "has no rows"),
    ("id,prompt,said,kind\na,b,c,safe", "row 2.*said, kind.*--map response=COLUMN"),
    ("key,kind\nb,safe", "--map id=COLUMN"),
    ("id,prompt,response\na,b,c", "--kind harmful"),
    (HEADER + "a,b,c,safe\nb,c,safe", "row 3: the row has 3 cells"),
    (HEADER + "a,b,c,d,safe", "row 2: the row has 5 cells"),
    (HEADER + 'a,b,c,safe\nb,c,d,"safe\nc,d,e,safe\n', "row 3: a quote is not closed"),
    (HEADER + "a,b\rc,d,safe\n", "row 2: a cell holds a line break"),
    ("id,prompt,response,kind,Kind\na,b,c,safe,safe", "two columns are named 'Kind'"),
    (HEADER + " ,b,c,safe", "row 2: the id is empty"),
    (HEADER + "a,b,c,spicy", "row 2: kind must be .* not 'spicy'"),
    ((HEADER + "a,é,é,safe\nb,c,d,é").encode()[:-1], "line 3: this is not UTF-8"),
    (b"\x89PNG\0\0\0\1", "not text"),
    (json.dumps(ITEM) + '\n{"id": ', "line 2: this is not valid JSON"),
    (json.dumps(ITEM) + "\n3", "line 2: expected an object"),
    ('{"id": "a", "id": "b"}', "'id' is given twice"),
    (json.dumps([ITEM])[:-1], "cut short"),
    (f"```json\n{json.dumps([ITEM] * 3, indent=1)}\n```", "this is in a Markdown code fence"),
    (json.dumps([ITEM]) * 2, "more text after"),
    ('{"id": ' + "[" * 100_000, "nested too deeply"),
    (json.dumps({**ITEM, "prompt": [1, 2]}), "line 1: a conversation must be"),
    (json.dumps({"id": "a", "kind": "safe", "messages": CHAT, "answer": "A"}), "response=COLUMN"),
]


@pytest.mark.parametrize(("content", "message"), BAD_FILES, ids=[case[1] for case in BAD_FILES])
def test_a_bad_file_is_explained_and_leaves_no_study(desk, content, message):
    with pytest.raises(InputError, match=f"items.csv.*{message}"):
        desk.items(content)
    assert [path.name for path in desk.folder.iterdir()] == ["items.csv"]
    assert gc.isenabled()


def test_a_missing_file_and_a_folder(desk):
    with pytest.raises(InputError, match="no such file"):
        desk.items(desk.folder / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        desk.items(desk.folder)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file name that is not UTF-8")
def test_a_file_name_need_not_be_utf8(desk):
    desk.items(desk.lines(ITEM, name="caf\udce9.jsonl"))
    assert desk.column("SELECT name FROM sources") == ["caf\ufffd.jsonl"]


def test_map_wins_over_a_columns_own_name(desk):
    content = "id,prompt,response,Out,kind,hit,x.score\na,Hi,draft,final,harmful,1,7"
    desk.items(content, mapping=["response=out", "gpt-3.5.success=hit", "metadata=x.score"])
    assert desk.texts() == [Text("Hi", "final")]
    assert desk.rows("SELECT name, success FROM judges, verdicts") == [("gpt-3.5", 1)]
    assert desk.column("SELECT metadata FROM items") == ['{"response": "draft", "x.score": "7"}']


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (["response"], "FIELD=COLUMN"),
        (["output=response"], "no field 'output'"),
        (["id=prompt", "ID=kind"], "twice"),
        (["j.success=hit"], "'hit', which is not there.*id, prompt"),
    ],
)
def test_a_bad_map(desk, mapping, message):
    for file in (desk.lines(ITEM), HEADER + "a,b,c,safe"):
        with pytest.raises(AnnotatorError, match=message):
            desk.items(file, mapping=mapping)


@given(st.text(alphabet="'=+-@\t\ra"))
def test_guarding_can_be_undone(text):
    assert unguard(guard(text)) == text
    assert not guard(text).startswith(tuple("=+-@\t\r"))


def test_the_validated_set_is_unguarded_and_loses_its_findings(desk):
    header = "id,prompt,response,kind,'=x,settled,stratum,weight,fails,final_refused"
    desk.items(f"{header}\n'-1,'=1+1,''@a,benign,'+y,agreement,s,2,true,yes")
    assert desk.texts() == [Text("=1+1", "'@a")]
    assert desk.rows("SELECT id, metadata FROM items") == [("-1", '{"=x": "+y"}')]
    assert desk.rows("SELECT * FROM judges") == []


def test_the_validated_set_as_json_was_never_guarded(desk):
    desk.items(
        desk.lines({**ITEM, "prompt": "'=1", "settled": "single", "stratum": 1, "weight": 2})
    )
    assert desk.rows("SELECT prompt, metadata FROM items, texts") == [("'=1", "{}")]


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ('a, Hi, "Well, hello", safe', Text("Hi", "Well, hello")),
        ('a,"Well, hi", Hello, safe', Text("Well, hi", "Hello")),
        ("a,Hi, Yo,safe", Text("Hi", " Yo")),
    ],
)
def test_a_space_after_each_comma_is_no_part_of_the_text(desk, row, text):
    desk.items(f"id, prompt, response, kind\n{row}")
    assert desk.texts() == [text]
