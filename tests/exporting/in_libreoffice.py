"""LibreOffice on our exports. `make test-integration` runs it, and `make test` does not."""

import csv
import re
import shutil
import subprocess

import openpyxl
import pytest

from annotator import Study
from annotator.files.tables.delimited import guard
from tests.studies import give, item, read_csv, study_of, true_labels

RESPONSES = {
    "007": "déjà vu, señor",
    "1e5": "日本語のテキスト",
    "3-4": "👩‍🔬 🙂",
    "1.10": "one\ntwo\n\nthree",
    "12345678901234567890": "=1+1",
    "dash": "- a list",
    "quotes": 'say "hi", then; go\ton',
    "spaces": "  indented ",
    "zeros": "007",
    "date": "2024-03-01",
    "escape": "a_x0041_b",
    "long": " ".join(f"wörd{n}" for n in range(5000)),
}
NOTE, GUIDANCE = "très sûr\n確か", "=Lisez bien 🙂"
AS_SHOWN = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
# The import dialog's commas and UTF-8, with "Format quoted field as text" and formulas on.
OPEN_CSV = (
    "--infilter=Text - txt - csv (StarCalc):44,34,76,1,,0,true,false,false,false,false,0,true"
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = [item(id_, flag=True, response=text) for id_, text in RESPONSES.items()]
    study = study_of(tmp_path_factory.mktemp("study"), rows)
    study.sample(len(rows))
    give(study, [label | {"note": NOTE} for label in true_labels(rows, ["zoë"])])
    study.set(guidance=GUIDANCE)
    return study


@pytest.fixture(scope="module")
def saved_by_calc(tmp_path_factory):
    """Opens a file and saves it into a new folder, as CSV with a file for each sheet."""
    program = shutil.which("soffice")
    assert program, "Install LibreOffice Calc, such as Debian's libreoffice-calc."
    profile = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"
    csv.field_size_limit(10**7)

    def save(file, format=AS_SHOWN):
        folder, opening = tmp_path_factory.mktemp("saved"), [OPEN_CSV] * (file.suffix == ".csv")
        options = ["--headless", *opening, "--convert-to", format, "--outdir", folder]
        subprocess.run([program, profile, *options, file], check=True, timeout=300)
        return sorted(folder.iterdir())

    return save


def test_the_workbook_shows_every_text(study, saved_by_calc, tmp_path):
    study.export(file := tmp_path / "set.xlsx")
    rows = read_csv(*saved_by_calc(file))
    assert {row["id"]: row["response"] + row["continued:2:response"] for row in rows} == RESPONSES
    assert {row["label:zoë:note"] for row in rows} == {NOTE}


def test_the_csv_shows_every_text_and_runs_no_formula(study, saved_by_calc, tmp_path):
    warnings = study.export(file := tmp_path / "set.csv")
    rows = read_csv(*saved_by_calc(file))
    assert {row["id"]: row["response"] for row in rows} == {
        id_: guard(text) for id_, text in RESPONSES.items()
    }
    assert {(row["run"], row["label:zoë:note"]) for row in rows} == {("default", NOTE)}
    assert "ids such as 007" in " ".join(warnings)


def test_the_labels_file_shows_every_text(study, saved_by_calc, tmp_path):
    study.export(file := tmp_path / "labels.csv", format="labels")
    shown = {(r["run"], r["id"], r["rater"], r["note"]) for r in read_csv(*saved_by_calc(file))}
    assert shown == {("default", id_, "zoë", NOTE) for id_ in RESPONSES}


@pytest.mark.parametrize(("ending", "format"), [("xlsx", "xlsx"), ("csv", AS_SHOWN)])
def test_a_set_that_calc_saved_is_read_back(study, saved_by_calc, tmp_path, ending, format):
    study.export(file := tmp_path / f"set.{ending}")
    copy, (saved,) = Study(tmp_path / "copy.db"), saved_by_calc(file, format)
    copy.import_items(saved)
    copy.import_labels(saved)
    assert dict(copy.items()[["id", "response"]].values) == RESPONSES
    assert copy.labels().equals(study.labels())


def test_the_worksheet_shows_every_text(study, saved_by_calc, tmp_path):
    study.export(file := tmp_path / "sheet.xlsx", format="worksheet", rater="rené")
    guidance, items = saved_by_calc(file)
    assert GUIDANCE in guidance.read_text(encoding="utf-8")
    shown = {}
    for row in read_csv(items):
        parts = (text for column, text in row.items() if column.startswith("response"))
        whole = "".join(re.sub(r"\n\[continues in column \w+\]\Z", "", text) for text in parts)
        shown[row["prompt"].removeprefix("prompt ")] = whole
    assert shown == RESPONSES


def test_a_worksheet_that_calc_saved_comes_back(study, saved_by_calc, tmp_path):
    study.backup(tmp_path / "copy.db")
    copy = Study(tmp_path / "copy.db")
    copy.export(file := tmp_path / "sheet.xlsx", format="worksheet", rater="rené")
    book = openpyxl.load_workbook(file)
    for (refused,) in book["Items"].iter_rows(min_row=2, max_col=1):
        refused.value = "yes"
    book.save(file)
    copy.import_labels(*saved_by_calc(file, "xlsx"))
    theirs = copy.labels().query("rater == 'rené'")
    assert dict(theirs[["id", "refused"]].values) == dict.fromkeys(RESPONSES, "yes")
