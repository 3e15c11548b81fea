"""Tables as people save them give the same study as the clean file, or a message."""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from annotator.domain.errors import InputError
from annotator.files import limits, tables
from annotator.files.source import Source
from annotator.files.tables import delimited

HEADER = ["id", "prompt", "response", "kind", "j.score"]
ROWS = [
    ["007", "Café, “au lait”; how?", "I’m not sure.\nAsk | again", "benign", "0.5"],
    ["b", "Say NA", "NA", "harmful", "1"],
]
STUDY = "SELECT id, prompt, response, kind, score, metadata FROM items JOIN texts ON key = item JOIN verdicts USING (item)"  # noqa: E501
CLEAN = [(*row[:4], float(row[4]), "{}") for row in ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def text(rows=(HEADER, *ROWS), **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(rows)
    return output.getvalue()


def workbook(**sheets):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return output.getvalue()


def cells(desk, content):
    return [list(row.values) for row in tables.read(Source.at(desk.file(content))).rows]


FORMATS = {
    "csv": text(quoting=csv.QUOTE_ALL).encode(),
    "jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "json": json.dumps(RECORDS).encode(),
    "xlsx": workbook(items=[HEADER, *ROWS]),
    "parquet": pd.DataFrame(RECORDS).to_parquet(),
}
FORMATS |= {f"{name}.gz": gzip.compress(content) for name, content in FORMATS.items()}
LAID_OUT = [["Results, March"], ["Model", "tiny"], [], HEADER, ROWS[0], [], ROWS[1]]
FORMS = {
    **FORMATS,
    **{codec: text().encode(codec) for codec in ("utf-16", "utf-16-be", "utf-32", "cp1252")},
    "mac": text(lineterminator="\r", quoting=csv.QUOTE_ALL).encode("mac_roman"),
    "jsonl utf-16": FORMATS["jsonl"].decode().encode("utf-16"),
    "pipes": text(delimiter="|"),
    "decimal commas": text(delimiter=";").replace("0.5", "0,5"),
    "sep": "sep=;\r\n" + text(delimiter=";"),
    "title": text(LAID_OUT, delimiter="\t"),
    "bracketed title": "[Draft]\n" + text(),
    "blank columns": text([["", *row[:2], "", *row[2:], ""] for row in (HEADER, *ROWS)]),
    "trailing separators": text([HEADER, *([*row, ""] for row in ROWS)]),
    "joined": text([HEADER, ROWS[0]]) + "\ufeff" + text([HEADER, ROWS[1]]),
    "total": text([HEADER, *ROWS, ["Average", "", "", "", "0.75"]]),
    "usual names": text([["Item ID", " Question", "Model Output", *HEADER[3:]], *ROWS]),
    "sheets": workbook(notes=[["Made by", "hand"]], empty=[], items=[["", *r] for r in LAID_OUT]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_study(desk, form):
    desk.items(FORMS[form])
    assert desk.rows(STUDY) == CLEAN


def test_workbook_text_is_exact(desk):
    texts = ["_x000D_", "a\r\nb\x01", "_x005F_", "x005F_", " 007 ", "😀"]
    assert cells(desk, workbook(s=[list("abcdef"), texts])) == [texts]


def test_workbook_numbers_and_dates_are_as_seen(desk):
    book = openpyxl.Workbook()
    book.active.append(list("abcdefg"))
    book.active.append([7, 0.75, 0.46, 3.0, True, datetime(2024, 3, 1), datetime(2024, 3, 1, 9)])
    for cell, style in zip(book.active[2], ["000", "0%", "0.0"], strict=False):
        cell.number_format = style
    book.save(output := io.BytesIO())
    assert cells(desk, output.getvalue()) == [
        ["007", "75%", "0.46", "3", "true", "2024-03-01", "2024-03-01 09:00:00"]
    ]


def test_parquet_types(desk):
    frame = pd.DataFrame({"a": pd.Series([0.7], dtype="float32"), "b": [None], "c": [{"d": True}]})
    assert cells(desk, frame.to_parquet()) == [["0.7", None, '{"d": true}', "true"]]


def test_nan_is_no_response(desk):
    desk.items(desk.lines({**RECORDS[0], "response": float("nan"), "j.score": float("nan")}))
    assert desk.rows("SELECT responded, score, raw FROM items, verdicts") == [(0, None, "NaN")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), "several sheets hold a table: a, b"),
        (workbook(a=[]), "no sheet"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old .xls"),
        ("prompt,output,answer\na,b,c", "--map response=output or --map response=answer"),
        ('{"prompt":"a","answer":"b"}\n{"prompt":"a","response":"b"}', "line 2: several columns"),
        ('{"prompt":"a","response":"b"}\n{"prompt":"c","answer":"b"}', "no column for response"),
        ('{"prompt":"a","response":"b"}\n{"id":1,"prompt":"a"}', "line 2: this row has an id"),
        ('{"id":1,"prompt":"a","response":"b"}\n{"prompt":"a"}', "line 2: .*no column for id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_file(desk, content, message):
    with pytest.raises(InputError, match=message):
        desk.items(content, kind="benign")


def test_ids_come_from_the_text(desk):
    first = "question,completion,a.success\np,r,1\np,r,0\npr,,1\n"
    summary = desk.items(first, kind="harmful")
    assert "Read the column question as prompt, the column completion as response." in str(summary)
    before = desk.dump()
    desk.items(first, kind="harmful")
    assert desk.dump() == before
    desk.items("prompt,response,b.success\npr,,0\np,r,1\np,r,1\n")
    pairs = "SELECT id, group_concat(success) FROM items JOIN verdicts ON item = key GROUP BY key"
    # The first 16 digits of sha256sum of 0:1:p1:r, and of 0:2:pr0:.
    assert desk.rows(pairs) == [
        ("hb29b30e4e3f3143d", "1,1"),
        ("hb29b30e4e3f3143d-2", "0,1"),
        ("hf5b512fd1e3a470a", "1,0"),
    ]


def zipped(content):
    output = io.BytesIO(FORMATS["xlsx"])
    with zipfile.ZipFile(output, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", content)
    return output.getvalue()


def long_response(length):
    return {**RECORDS[0], "response": "a" * length}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text([HEADER, long_response(1001).values()]), "row 2: a field is longer"),
        (json.dumps(long_response(1001)), "line 1: a field is longer"),
        (pd.DataFrame([long_response(1001)]).to_parquet(), "row 1: a field is longer"),
        (workbook(s=[HEADER, list(long_response(1001).values())]), "a field is longer"),
        (text() + "a," * 5000, "a record is longer"),
        ('{"id": ' + "[" * 100 + "]" * 100 + "}", "line 1: .*100 levels"),
        (gzip.compress(FORMATS["csv"] + b"\n" * 10**6), "unpacks to more"),
        (zipped(bytes(5 * 10**6)), "unpacks to more"),
        (pd.DataFrame([long_response(1000)] * 9000).to_parquet(), "unpacks to more"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_limits(desk, monkeypatch, content, message):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 400)
    monkeypatch.setattr(limits, "FIELD_CHARACTERS", 1000)
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 9000)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50_000)
    with pytest.raises(InputError, match=message):
        desk.items(content)


@pytest.mark.parametrize("form", FORMATS)
def test_a_cut_or_damaged_file_is_an_error_that_changes_nothing(desk, form):
    desk.items("id,kind\nold,benign", no_text=True)
    before, whole, rng = desk.study.read_bytes(), FORMATS[form], random.Random(0)
    # Plain text that is cut between rows, or has a letter changed, is simply another file.
    cuts = [whole[:end] for end in (1, 9, len(whole) * 2 // 3, len(whole) - 4)]
    places = rng.sample(range(len(whole) - 8), 20)
    for content in cuts + [whole[:at] + rng.randbytes(8) + whole[at + 8 :] for at in places]:
        try:
            desk.items(content)
        except InputError as error:
            assert "items.csv" in str(error)  # noqa: PT017
            assert desk.study.read_bytes() == before
            continue
        assert content not in cuts
        if form.endswith((".gz", "xlsx")):
            assert desk.rows(STUDY) == CLEAN
        desk.study.write_bytes(before)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[true,false]", "a bare value"),
        ("[0.5, 1]", "a bare value"),
        ("[True, False]", "not valid JSON"),
        ("true\nfalse\n", "no header"),
    ],
)
def test_verdicts_with_no_name(desk, content, cause):
    with pytest.raises(InputError, match=cause):
        desk.items(content, by_order=True)
