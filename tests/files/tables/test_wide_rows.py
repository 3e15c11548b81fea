"""A row past the limit on cells is refused by name, and before the slow work on it."""

import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from annotator.domain.errors import InputError
from annotator.files import limits

MOST = 20
REFUSAL = f"a row has more than the limit of {MOST} cells or keys"
ITEM = {"prompt": "Hi", "response": "Hello", "kind": "benign"}
KEYS = {f"c{number}": "x" for number in range(MOST)}
FULL = dict([*(ITEM | KEYS).items()][:MOST])
ROW, WIDE, NESTED = map(json.dumps, (ITEM, FULL | {"more": 1}, ITEM | {"a": [{}], "b": KEYS}))


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", MOST)


def workbook(cells):
    book = openpyxl.Workbook()
    book.active.append([*ITEM])
    book.save(plain := io.BytesIO())
    row = b'<row r="7">' + cells + b"</row></sheetData>"
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(made := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", row))
    return made.getvalue()


# Where a row ends in something broken, a reader that got that far would name that instead.
WIDE_FILES = {
    "header": (",".join([*FULL, "more"]) + "\n" + "x," * MOST + "x\n", "row 1"),
    "csv": ("prompt,response,kind\n" + "x," * MOST + "\n", "row 2"),
    "tsv": ("prompt\tresponse\tkind\na\tb\tbenign\n" + "\t" * MOST + "\n", "row 3"),
    "first line": (f"{WIDE[:-1]} broken\n{ROW}\n", "line 1"),
    "line": (f"{ROW}\n{WIDE[:-1]} broken\n", "line 2"),
    "nested": (f"{ROW}\n{NESTED[:-1]} broken\n", "line 2"),
    "array": (f"[{ROW}, {WIDE}]", "record 2"),
    "long array": (f"[{ROW}, {WIDE[:-1]} broken", "record 2"),
    "list": (f'{{\n"rows": [{ROW}, {WIDE[:-1]} broken', r"rows\[1\]'"),
    "object": (f"{{\n{WIDE[1:-1]} broken", "items.csv"),
    "inner object": (f'{{\n{NESTED[1:-2]}, "more": 1 broken', "at 'b'"),
    "xlsx": (workbook(b"<c><v>1</v></c>" * (MOST + 1)), "row 7"),
    "long xlsx": (workbook(b"<c><v>1</v></c>" * 5000 + b"<broken"), "row 7"),
    "parquet": (pd.DataFrame([FULL | {"more": 1}]).to_parquet(), "items.csv"),
}


@pytest.mark.parametrize("name", WIDE_FILES)
def test_a_wide_row_is_refused_with_its_place(desk, name):
    content, place = WIDE_FILES[name]
    with pytest.raises(InputError, match=f"{place}: {REFUSAL}"):
        desk.items(content)


def test_a_labels_file_has_the_same_limit(desk):
    desk.items(ROW)
    with pytest.raises(InputError, match=f"labels.csv, row 2: {REFUSAL}"):
        desk.labels("id,rater,refused\n" + "x," * MOST)


def test_a_row_at_the_limit_is_read_whatever_its_text_holds(desk):
    frame = pd.DataFrame([FULL | {"prompt": f'{n}{"a:,<c>" * 50}"'} for n in range(MOST + 1)])
    frame.to_excel(book := io.BytesIO(), index=False)
    lines = frame.to_json(orient="records", lines=True)
    by_column = frame.iloc[:, :-1].to_json()  # Its index is read as one more column.
    for content in (frame.to_csv(index=False), lines, by_column, book.getvalue()):
        desk.study.unlink(missing_ok=True)
        desk.items(content)
        assert [text.prompt for text in desk.texts()] == list(frame["prompt"])
