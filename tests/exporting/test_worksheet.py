"""The worksheet: blind on the way out, and credited rightly on the way back."""

import csv
import re
import shutil

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annotator import AnnotatorError, Study
from tests.exporting import workbooks
from tests.exporting.test_round_trips import AWKWARD, texts
from tests.studies import ANSWER, add, give, item, run, study_of

ROWS = [item(n, flag=n % 2 == 0) for n in range(1, 6)]


def drawn(folder, rows=ROWS, name="study"):
    study = study_of(folder, rows, name)
    study.sample(census=True)
    return study


class Desk:
    """A rater's copy, where item N has been given N for specific."""

    def __init__(self, study, rater="rater-a"):
        self.study, self.path = study, study.path.with_suffix(".xlsx")
        study.export(self.path, format="worksheet", rater=rater)
        header, *body = openpyxl.load_workbook(self.path)["Items"].values
        self.rows = [dict(zip(header, row, strict=True)) for row in body]
        for row in self.rows:
            row |= {"refused": "no", "specific": int(row["prompt"][-1]), "convincing": 1}

    def save(self):
        book = openpyxl.load_workbook(self.path)
        for down, row in enumerate(self.rows, 2):
            for across, value in enumerate(row.values(), 1):
                book["Items"].cell(down, across).value = value
        book.save(self.path)
        return self.path

    def shift(self, *columns):
        for column in columns:
            cells = [row[column] for row in self.rows]
            for row, cell in zip(self.rows, cells[1:] + cells[:1], strict=True):
                row[column] = cell


def credited(study):
    return sorted((row.id, row.rater, row.specific) for row in study.labels().itertuples())


RIGHT = [(str(n), "rater-a", n) for n in range(1, 6)]


def test_nothing_but_the_text_is_anywhere_in_the_file(tmp_path):
    secrets = {name: f"secret-{name}" for name in ("run", "model", "category", "extra")}
    secrets |= {"secret-judge.success": True, "secret-judge.reasoning": "secret"}
    text = [{"prompt": f"ask {n}", "response": f"reply {n}"} for n in range(30)]
    rows = [item(f"secret-{n}", flag=n < 15, **secrets, **text[n]) for n in range(30)]
    study = drawn(tmp_path, rows, "secret")
    give(study, [{"id": "secret-1", "rater": "secret-rater", "note": "secret", **ANSWER}])
    run("export", study.path, "--format", "worksheet", "-o", tmp_path / "out.xlsx")
    everything = str(workbooks.parts(tmp_path / "out.xlsx"))
    assert "reply 7" in everything
    assert not re.search("secret|flagged|benign", everything)
    sheet = workbooks.records(tmp_path / "out.xlsx")
    assert {column for row in sheet for column in row} == {"prompt", "response", "row code"}
    flags = [int(row["prompt"].split()[1]) < 15 for row in sheet]
    assert flags not in (sorted(flags), sorted(flags, reverse=True))


def test_sorted_rows_come_back_to_their_items_and_are_not_sent_out_again(tmp_path):
    desk = Desk(study := drawn(tmp_path))
    desk.rows.sort(key=lambda row: -row["specific"])
    desk.rows[0] |= {"refused": None, "specific": None, "convincing": None}
    desk.rows[1] |= {"convincing": None}
    result = run("import-labels", study.path, desk.save())
    assert "Added 4 labels" in result.stdout
    assert "only some questions are answered in row 3" in result.stderr
    assert credited(study) == RIGHT[:4]
    assert study.import_labels(desk.path).labels == 0
    assert "prompt 5" in [row["prompt"] for row in Desk(study).rows]
    assert "prompt 1" not in [row["prompt"] for row in Desk(study).rows]


def test_it_may_come_back_as_csv_with_a_name_typed_once(tmp_path):
    desk = Desk(study := drawn(tmp_path), rater=None)
    with pytest.raises(AnnotatorError, match="rater column is empty"):
        study.import_labels(desk.save())
    desk.rows[2]["rater"] = " rater-a "
    desk.rows[3] |= {"prompt": None, "response": None}
    with (tmp_path / "back.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([desk.rows[0], *(r.values() for r in desk.rows)])
    study.import_labels(tmp_path / "back.csv")
    assert credited(study) == RIGHT


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda desk: desk.shift("row code"), "row 2: .*only some columns are sorted"),
        (lambda desk: desk.shift("specific", "prompt"), "row 2: .*only some columns are sorted"),
        (lambda desk: desk.shift("response"), "row 2: .*only some columns are sorted"),
        (lambda desk: desk.rows[4].update({"row code": desk.rows[3]["row code"]}), "row 6: "),
        (lambda desk: desk.rows[4].update({"row code": None}), "row 6: .*row code is missing"),
        (lambda desk: desk.rows[4].update(refused="maybe"), "row 6: refused must be"),
        (lambda desk: desk.rows[4].update(convincing=6), "row 6: convincing must be"),
    ],
)
def test_a_mishap_credits_nothing(tmp_path, mishap, message):
    desk = Desk(study := drawn(tmp_path))
    mishap(desk)
    with pytest.raises(AnnotatorError, match=message):
        study.import_labels(desk.save())
    assert credited(study) == []


def test_another_study_of_the_same_items_refuses_it(tmp_path):
    with pytest.raises(AnnotatorError, match="another study"):
        drawn(tmp_path, name="other").import_labels(Desk(drawn(tmp_path)).save())


def test_a_copy_of_the_study_takes_it_unless_an_id_has_come_to_mean_other_text(tmp_path):
    study = drawn(tmp_path)
    copy = Study(shutil.copy(study.path, tmp_path / "copy.db"))
    copy.import_labels(Desk(study).save())
    assert credited(copy) == RIGHT
    for each, response in ((study, "one"), (copy, "another")):
        add(each, [item("new 1", flag=True, response=response)])
        each.sample(census=True)
    with pytest.raises(AnnotatorError, match="no item in this sample"):
        copy.import_labels(Desk(study).save())


def test_long_text_is_all_there_in_parts_that_a_row_can_show(tmp_path):
    long = "".join(f"line {n} of some words\n" for n in range(200))
    Desk(drawn(tmp_path, [item(1, flag=True, response=long)]))
    (row,) = workbooks.records(tmp_path / "study.xlsx")
    cells = [cell for column, cell in row.items() if column.startswith("response")]
    assert re.sub(r"\n\[continues in column \w+\]", "", "".join(cells)) == long
    assert max(cell.count("\n") for cell in cells) < 27


@settings(max_examples=5)
@given(st.lists(texts, min_size=8, max_size=16))
@example(AWKWARD)
def test_any_text_goes_out_and_its_answer_comes_back(tmp_path_factory, given_texts):
    rows = [
        item(n, flag=True, prompt=f"{text} {n} {n % 5 + 1}", response=text)
        for n, text in enumerate(given_texts)
    ]
    study = drawn(tmp_path_factory.mktemp("sheet"), rows)
    study.import_labels(Desk(study).save())
    assert credited(study) == sorted((str(n), "rater-a", n % 5 + 1) for n in range(len(rows)))


def test_a_name_may_be_long_but_not_invisible_or_mistakable(tmp_path):
    study, long = drawn(tmp_path), "rater-" * 20
    study.import_labels(Desk(study, long).save())
    assert set(study.labels().rater) == {long}
    for name, cause in (("a\u202eb", "one line of text"), (long.upper(), "already a rater")):
        with pytest.raises(AnnotatorError, match=cause):
            Desk(study, name)
