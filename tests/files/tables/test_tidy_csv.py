"""The quick CSV reader gives what Python's strict one gives, or hands over to it."""

import csv
import io
import random

import pytest

from annotator.domain.errors import InputError
from annotator.files import tables
from annotator.files.source import Source
from annotator.files.tables import delimited

PIECES = [
    "a",
    "é",
    "😀",
    " ",
    ",",
    ",",
    '"',
    '"',
    "\n",
    "\r",
    "\r\n",
    "\0",
    "\\",
    "\ufeff",
    "NA",
    "1",
]


def quickly(data):
    rows = []
    try:
        for row in delimited.tidy_rows(io.BytesIO(data), ","):
            rows.append(row)
    except delimited.Untidy:
        return rows, False
    return rows, True


def strictly(data):
    rows = []
    try:
        for row in csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="\n"), strict=True):
            rows.append(row)
    except csv.Error:
        return rows, False
    return rows, True


def written(chance):
    width = chance.randint(2, 4)
    cells = [
        ["".join(chance.choices(PIECES, k=chance.randrange(4))) for _ in range(width)]
        for _ in range(chance.randint(1, 12))
    ]
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text := io.StringIO(), quoting=quoting).writerows(cells)
    return text.getvalue()


def test_sound_and_damaged_files_are_never_read_otherwise(monkeypatch):
    chance, finished = random.Random(0), 0
    for _ in range(4000):
        monkeypatch.setattr(delimited, "BLOCK_BYTES", chance.choice([20, 40, 1000]))
        text = written(chance)
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice([*PIECES, ""]) + text[at + chance.randrange(2) :]
        rows, whole = quickly(text.encode())
        expected, sound = strictly(text.encode())
        assert rows == (expected if whole else expected[: len(rows)]), text
        assert sound or not whole, text
        finished += whole
    assert 1000 < finished < 3000


@pytest.mark.parametrize("block", [64, 1 << 18])
def test_a_file_that_turns_untidy_is_read_on_from_there(desk, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    tidy = "id,prompt,response,kind\n" + "".join(f'{n},p,"a\nb",benign\n' for n in range(50))
    with pytest.raises(InputError, match="row 53: a quote is not closed"):
        desk.items(tidy + '\n50,p,"open,benign\n51,p,r,benign\n')
    with pytest.raises(InputError, match="line 102: this is not UTF-8"):
        desk.items((tidy + "50,pé,").encode() + b"\xff,benign\n", encoding="utf-8")
    summary = desk.items(tidy + '50,p,a 5" nail,benign\n')
    assert desk.column("SELECT id FROM items ORDER BY key") == [str(n) for n in range(51)]
    assert desk.texts()[-1].response == 'a 5" nail'
    assert not any("repeat" in warning for warning in summary.warnings)


def test_whole_files_give_the_same_rows_and_errors_with_either_parser(desk, monkeypatch):
    quick, quickly_read = delimited.tidy_rows, []

    def counted(*arguments):
        for row in quick(*arguments):
            quickly_read.append(row)
            yield row

    def never(*_):
        raise delimited.Untidy

    def outcome(file, parser):
        monkeypatch.setattr(delimited, "tidy_rows", parser)
        try:
            source = Source.at(file)
            return list(tables.read(source).rows), source.warnings
        except InputError as error:
            return str(error)

    chance, refused = random.Random(1), 0
    for _ in range(600):
        monkeypatch.setattr(delimited, "BLOCK_BYTES", chance.choice([40, 1000]))
        text = written(chance).replace("\0", "").replace(",", chance.choice(",;\t"))
        if chance.random() < 0.5:
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(PIECES) + text[at:]
        file = desk.file(text)
        found = outcome(file, counted)
        assert found == outcome(file, never), text
        refused += isinstance(found, str)
    assert len(quickly_read) > 1000
    assert 50 < refused < 550
