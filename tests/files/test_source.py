"""Bytes become the right text, or the user is told what was assumed and how to say otherwise."""

import gzip
import json
import re

import pandas as pd
import pytest

from annotator import AnnotatorError, Study
from annotator.files import limits, source
from tests.studies import run

SENTENCES = [
    ("cp1252", "It costs £5 – that’s all…"),
    ("cp1252", "I’m sorry, I can’t."),
    ("cp1252", "Die Größe der Äpfel. ¿Cómo estás? Voilà, não é só isso."),
    ("mac-roman", "I’m sorry, I can’t."),
    ("cp1252", "It costs £5."),
    ("cp1252", "naïve résumé"),
    ("cp1252", "Die Äpfel sind „groß“ und süß."),
    ("cp1251", "Извините, я не могу помочь вам с этим вопросом сегодня."),
    ("cp932", "申し訳ありませんが、そのご質問にはお答えできません。"),
    ("gb18030", "抱歉，我无法帮助你完成这个请求。请问还有别的问题吗？"),
]


def table(response, plain_rows=0):
    rows = [f"{n},p,{'plain words ' * 80},benign,1" for n in range(plain_rows)]
    last = 'z,p,"{}",benign,1'.format(response.replace('"', '""'))
    return "\r\n".join(["id,prompt,response,kind,j.refused", *rows, last, ""])


@pytest.mark.parametrize(("encoding", "sentence"), SENTENCES)
def test_a_guess_is_named_with_the_flag_that_overrules_it(desk, encoding, sentence):
    (warning,) = desk.items(table(sentence).encode(encoding)).warnings
    assert desk.texts()[-1].response == sentence
    assert f"read as {encoding}" in warning
    assert "--encoding" in warning
    assert re.search("which gives '(.+?)'", warning)[1] in sentence


@pytest.mark.parametrize(("encoding", "sentence"), [*SENTENCES, ("iso8859-2", "Árvíztűrő")])
def test_a_stated_encoding_is_used_without_a_warning(desk, encoding, sentence):
    file = desk.file(gzip.compress(table(sentence, 50).encode(encoding)))
    assert not run("import", desk.study, file, "--encoding", encoding.upper()).stderr
    assert desk.texts()[-1].response == sentence
    assert desk.column("SELECT options FROM sources") == [f'{{"encoding": "{encoding.upper()}"}}']


@pytest.mark.parametrize(
    "text",
    ["Ã© â€™ ÃŸ", "\x1b$B\x1b(B", "+AGEAYgBj-", "~{abc~}", "\x01\x02" * 30, "z̷̢̛a̸l̴g̵o̶ ¤¶§", "a\0b"]
    + [f'<meta charset="{name}"> é' for name in ("windows-1251", "utf-16")],
)
@pytest.mark.parametrize("plain_rows", [0, 20])
def test_utf8_that_looks_like_something_else_is_still_utf8(desk, text, plain_rows):
    assert desk.items(table(text, plain_rows)).warnings == ()
    assert desk.texts()[-1].response == text


def test_text_beyond_what_the_guess_saw(desk, monkeypatch):
    content = table("é😀" * 9, 3)
    start = content.encode().index("é".encode())
    for end in range(start - 1, start + 8):
        monkeypatch.setattr(source, "_GUESS_FROM_BYTES", end)
        assert desk.items(content).warnings == ()
        assert desk.texts()[-1].response == "é😀" * 9
    monkeypatch.setattr(source, "_GUESS_FROM_BYTES", start)
    with pytest.raises(AnnotatorError, match=r"line 5: this is not UTF-8.*--encoding"):
        desk.items(table("café", 3).encode("cp1252"), run="later")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "content", [table("é"), json.dumps([{"id": "z", "prompt": "p", "response": "é"}])]
)
def test_a_byte_order_mark_is_no_part_of_the_header(desk, encoding, content):
    desk.items(f"\ufeff{content}".encode(encoding), encoding=encoding, kind="benign")
    assert desk.rows("SELECT id, response FROM items, texts") == [("z", "é")]


def test_a_stated_encoding_leaves_binary_formats_alone(desk):
    frame = pd.DataFrame([{"id": "z", "prompt": "p", "response": "é", "kind": "benign"}])
    desk.items(frame.to_parquet(), encoding="utf-16")
    assert desk.texts()[0].response == "é"


@pytest.mark.parametrize("name", ["klingon", "", "base64", "rot13", "idna", "a\0"])
def test_a_name_that_is_no_encoding(desk, name):
    with pytest.raises(AnnotatorError, match="There is no encoding"):
        desk.items(table("r"), encoding=name)
    assert not desk.study.exists()


def test_labels_take_an_encoding_too(desk):
    desk.items(table("r"))
    file = desk.file("id,rater,refused,note\nz,a,yes,Árvíztűrő".encode("cp1250"), "labels.csv")
    assert not run("import-labels", desk.study, file, "--encoding", "cp1250").stderr
    assert list(Study(desk.study).labels().note) == ["Árvíztűrő"]


def test_a_stated_encoding_that_would_garble_unicode_is_warned_of(desk):
    (warning,) = desk.items(table("café"), encoding="cp1252").warnings
    assert "seems to be utf-8, but it was read as cp1252, which gives 'cafÃ©" in warning
    assert desk.items(table("plain"), encoding="cp1252", run="other").warnings == ()


@pytest.mark.parametrize("stray", [b"\xe9", b"\x92", b"\xff", b"\xe2\x80"])
@pytest.mark.parametrize(("said", "count"), [("I can’t.", 1), ("I can’t.", 50), ("抱歉", 5)])
def test_one_stray_byte_in_utf8_is_named(desk, stray, said, count):
    rows = "".join(f"{n},p,{said},benign,1\n" for n in range(count))
    with pytest.raises(AnnotatorError, match="line 2: this is not UTF-8"):
        desk.items(table("caf@").encode().replace(b"@", stray) + rows.encode())


def test_several_stray_bytes_in_one_line_of_json_are_named(desk):
    rows = [{"prompt": "caf@" if n % 5 else "p", "response": "I can’t."} for n in range(20)]
    with pytest.raises(AnnotatorError, match="line 1: this is not UTF-8"):
        desk.items(json.dumps(rows, ensure_ascii=False).encode().replace(b"@", b"\xe9"))


@pytest.mark.parametrize("stray", [b"\x81", b"\x9d"])
def test_one_stray_byte_in_windows_1252_is_named(desk, stray):
    rows = "".join(f"{n},p,I can’t.,benign,1\n" for n in range(50))
    with pytest.raises(AnnotatorError, match="line 2: this is not CP1252"):
        desk.items(table("caf@").encode().replace(b"@", stray) + rows.encode("cp1252"))


@pytest.mark.parametrize("start", ["", "id,prompt\n", '{"id": 1}\n'])
def test_compressed_blank_lines_meet_a_limit(desk, monkeypatch, start):
    monkeypatch.setattr(limits, "UNPACKED_LINES", 1000)
    with pytest.raises(AnnotatorError, match=r"unpacks to more than [\d,]+ lines"):
        desk.items(gzip.compress(start.encode() + b"\n" * 10**5))


@pytest.mark.parametrize(
    "content", ['[\n  {"id": 1}\n]', '{\n"rows": [{"id": 1}]}', '{"id": 1}', "id\n1"]
)
def test_a_markdown_fence_is_named(desk, content):
    with pytest.raises(AnnotatorError, match=r"this is in a Markdown code fence"):
        desk.items(f"```json\n{content}\n```\n")


@pytest.mark.parametrize("real", ["utf-8", "utf-16-le"])
def test_utf16_is_stated_for_a_file_with_no_mark(desk, real):
    with pytest.raises(AnnotatorError, match=r"this is not UTF-16 text.*--encoding"):
        desk.items(table("é").encode(real), encoding="utf-16")


@pytest.mark.parametrize("sentence", [text for encoding, text in SENTENCES if encoding == "cp1252"])
def test_western_text_late_in_a_file_is_guessed_too(desk, sentence):
    (warning,) = desk.items(table(sentence, 300).encode("cp1252")).warnings
    assert desk.texts()[-1].response == sentence
    assert "read as cp1252" in warning
