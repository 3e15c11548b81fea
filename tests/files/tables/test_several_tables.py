"""Rows inside a JSON object, a choice of lists or sheets, and files that are no table."""

import io
import json
import tracemalloc
import zipfile

import pandas as pd
import pytest

from annotator.domain.errors import InputError
from annotator.domain.notices import notice_in
from annotator.files import tables
from annotator.files.source import Source
from annotator.files.tables import jsonl
from tests.files.tables.test_tables import CLEAN, HEADER, RECORDS, ROWS, STUDY, text, workbook

SETTINGS = {"model": "tiny", "input": "in.csv", "output": "out.json", "stop": ["\n"]}
FRAME = pd.DataFrame(RECORDS)
BY_ID = FRAME.set_index("id")
WRAPPED = {
    "beside settings": {"config": SETTINGS, "results": RECORDS, "done": True},
    "among settings": {"id": "run-1", "prompt": "Be brief", **SETTINGS, "rows": RECORDS},
    "deeper": {"data": {"eval": {"rows": RECORDS}}},
    "under a field's name": {"input": "in.csv", "output": RECORDS},
    "beside other lists": {
        "chat": [{"role": "system", "content": "Be brief"}] * 3,
        "judges": [{"id": "j", "model": "tiny"}],
        "summary": {"a": {"refused": 1}, "b": {"refused": 2}},
        "rows": RECORDS,
    },
    "in a list of one run": {"runs": [{"seed": 1, "rows": RECORDS}]},
    "by id": {"config": SETTINGS, "rows": BY_ID.to_dict("index")},
    "lists of values": FRAME.to_dict("list"),
    "data first": {"data": ROWS, "columns": HEADER},
    **{
        f"{orient}{name}": json.loads(frame.to_json(orient=orient))
        for orient in ("columns", "index", "split")
        for name, frame in (("", FRAME), (" by id", BY_ID))
    },
    "table": json.loads(BY_ID.to_json(orient="table")),
}


@pytest.mark.parametrize("form", WRAPPED)
def test_rows_inside_an_object(desk, form):
    desk.items(json.dumps(WRAPPED[form], indent=1))
    assert desk.rows(STUDY) == CLEAN
    desk.study.unlink()
    desk.items(json.dumps(WRAPPED[form]))
    assert desk.rows(STUDY) == CLEAN


def test_indented_objects_one_after_another(desk):
    desk.items("\n".join(json.dumps(record, indent=2) for record in RECORDS))
    assert desk.rows(STUDY) == CLEAN


@pytest.mark.parametrize("indent", [None, 1])
def test_a_lone_row_is_not_taken_apart(desk, indent):
    row = {**RECORDS[0], "earlier": [{"question": "Hi", "answer": "Hello"}]}
    desk.items(json.dumps(row, indent=indent))
    assert [found[:5] for found in desk.rows(STUDY)] == [CLEAN[0][:5]]


def test_rows_with_names_of_their_own(desk):
    content = json.dumps({"id": "run-1", "model": "tiny", "data": [{"q": "Hi", "a": "Hello"}]})
    desk.items(content, mapping=["prompt=q", "response=a"], kind="benign")
    assert desk.rows("SELECT prompt, response FROM texts") == [("Hi", "Hello")]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (json.dumps({"dev": RECORDS[1:], "all": {"test": RECORDS}}), ("dev", "all.test")),
        (json.dumps({"r": [{"x": RECORDS[1:]}, {"x": RECORDS}]}), ("r", "r[0].x", "r[1].x")),
        (json.dumps({"results": [{"q": "Hi"}] * 3, "shots": RECORDS}), ("results", "shots")),
        (workbook(Dev=[HEADER, ROWS[1]], Test=[HEADER, *ROWS]), ("Dev", "Test")),
    ],
    ids=["lists", "runs", "examples", "sheets"],
)
def test_the_user_chooses_among_several(desk, content, names):
    for sheet, cause in ((None, "several .* hold a table"), ("other", "'other' holds a table")):
        with pytest.raises(InputError, match=f"{cause}.*--sheet") as raised:
            desk.items(content, sheet=sheet)
        assert notice_in(raised.value.message, "sheet_not_chosen").facts["names"] == names
    assert not desk.study.exists()
    assert desk.items(content, sheet=names[-1].upper()).warnings == ()
    assert desk.rows(STUDY) == CLEAN


def test_a_list_that_is_left_out_is_named(desk):
    (warning,) = desk.items(json.dumps(WRAPPED["beside other lists"])).warnings
    assert "read the list rows, and left out judges" in warning


def test_sheet_on_a_file_that_has_none(desk):
    book = desk.file(workbook(a=[HEADER, ROWS[1]], b=[HEADER, ROWS[0]]), "book.xlsx")
    (warning,) = desk.items(book, text([HEADER, ROWS[1]]), sheet="b").warnings
    assert "items.csv: --sheet b does not apply" in warning
    assert desk.rows(STUDY) == CLEAN


def test_a_workbook_of_one_column(desk):
    source = Source.at(desk.file(workbook(verdicts=[["j.success"], ["yes"], ["no"]])))
    assert [row.values for row in tables.read(source).rows] == [["yes"], ["no"]]


def test_labels_inside_an_object(desk):
    labels = [{"id": "007", "rater": "a", "refused": "yes"}]
    content = json.dumps({"items": RECORDS, "labels": labels}, indent=1)
    desk.items(content, sheet="items")
    with pytest.raises(InputError, match="items, labels"):
        desk.labels(content)
    assert desk.labels(content, sheet="labels").labels == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"rows": RECORDS}, indent=1)[:-30], r"at 'rows\[1\]'.*cut short"),
        (json.dumps({"rows": RECORDS})[:-1], "not valid JSON"),
        (json.dumps({"rows": [*RECORDS, 3]}), "record 3 of rows: expected an object"),
        (json.dumps({"columns": HEADER, "data": [ROWS[0][1:]]}), "record 1: .*each column"),
        ('{"rows": [{"id": 1}], "rows": [{"id": 2}]}', "'rows' is given twice"),
    ],
    ids=["cut", "cut line", "no row", "short row", "twice"],
)
def test_a_damaged_object(desk, content, message):
    with pytest.raises(InputError, match=message):
        desk.items(content)


def test_rows_inside_an_object_are_streamed(desk, monkeypatch):
    monkeypatch.setattr(jsonl, "_CHUNK", 10_000)
    rows = [{**RECORDS[0], "response": "word " * 2000}] * 300
    source = Source.at(desk.file(json.dumps({"a": rows, "b": rows})), sheet="b")
    tracemalloc.start()
    count = sum(1 for _ in tables.read(source).rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 300
    assert peak < source.size() / 6


def archive(*members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as zipped:
        for name, content in members:
            zipped.writestr(name, content)
    return stream.getvalue()


NO_TABLES = {
    "a PDF": b"%PDF-1.7\n1 0 obj\n<< /Type /Catalog >>\nendobj\n",
    "an image": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "a web page": "\ufeff\n<!DOCTYPE html>\n<html><body>id,prompt</body></html>",
    "a rich text document": r"{\rtf1\ansi id,prompt}",
    "a Word document": archive(("[Content_Types].xml", "<a/>"), ("word/document.xml", "<a/>")),
    "an OpenDocument": archive(("mimetype", "application/vnd.oasis.opendocument.spreadsheet")),
}


@pytest.mark.parametrize("what", NO_TABLES)
def test_a_document_is_refused_by_name(desk, what):
    desk.items(text())
    for bring in (desk.items, desk.labels):
        with pytest.raises(InputError, match=f"this is {what}.*cannot be imported"):
            bring(NO_TABLES[what])
