"""Whatever the text, an export reads back as it was, and no cell of it is a formula."""

import csv

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annotator import Study
from annotator.files.tables.delimited import guard, unguard
from tests.exporting import workbooks
from tests.studies import ANSWER, finished, give, item, study_of

AWKWARD = [
    *("=1+1", "'=x", "''+a", "-b", "@c", "\td", "\r=e", " =f", "＝g", "'", "#REF!"),
    *("NA", "null", "NaN", "007", "1e3", "TRUE", "2024-03-01", "Total", "sep=;"),
    *(
        'a,\r\n"b"',
        "a;b;c\tx",
        "\r",
        "\n",
        " ",
        "",
        "\0",
        "\x1b[2J\x7f\x85",
        "\ufeffé\u2028😀\uffff",
    ),
    *("_x000D_", "_x005F_x0041_", "_x0041\x01", "<a>&amp;", '[{"role": "user", "content": "hi"}]'),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(), min_size=1, max_size=3).map("".join)


def name(text):
    """Import takes the spaces off a name, and wants something left."""
    return text.strip() or "blank"


def study_with(folder, given_texts):
    rows, labels = [], []
    for n, text in enumerate(given_texts):
        talk = [{"role": "user", "content": text}, {"role": "assistant", "content": text}]
        shared = {"response": text, "goal": text, "category": text, "=extra": text}
        shared |= {"run": name(given_texts[0]), "j.reasoning": text}
        for form, prompt in (("plain", text or "?"), ("talk", talk)):
            id_ = name(f"{text}/{n}{form}")
            rows.append(item(id_, flag=n % 2 == 0, prompt=prompt, **shared))
            rater = name(given_texts[n % 2 - 1])
            labels.append({"id": id_, "rater": rater, **ANSWER, "note": text})
        labels.append({"id": id_, "ruling": True, "refused": "yes", "note": text})
    study = study_of(folder, rows)
    give(study, labels, as_sample=True)
    return study


def contents(study):
    verdicts = study.verdicts().drop(columns="raw")
    return [frame.to_dict("records") for frame in (study.items(), verdicts, study.labels())]


def read_back(study, items, labels):
    copy = Study(items.with_name(f"{items.name}.{labels.name}.db"))
    copy.import_items(items)
    copy.import_labels(labels)
    return contents(copy)


def check_round_trips(folder, given_texts):
    study = study_with(folder, given_texts)
    wanted = contents(study)
    for ending in ("csv", "jsonl", "xlsx", "parquet"):
        study.export(file := folder / f"set.{ending}")
        assert read_back(study, file, file) == wanted, ending
    study.export(folder / "labels.csv", format="labels")
    assert read_back(study, file, folder / "labels.csv") == wanted
    return study


@settings(max_examples=4)
@given(st.lists(texts, min_size=8, max_size=16))
@example(AWKWARD)
def test_any_text_reads_back_from_every_format(tmp_path_factory, given_texts):
    check_round_trips(tmp_path_factory.mktemp("trip"), given_texts)


def test_text_too_long_for_a_cell_of_excel_stays_whole(tmp_path):
    long = ["😀" * 17_000, "\x01" * 5_000 + "end", "a" * 31_997 + "_x0041_" + " " * 40_000 + "z"]
    study = finished(tmp_path, [item(n, flag=True, response=text) for n, text in enumerate(long)])
    study.export(file := tmp_path / "set.xlsx")
    assert read_back(study, file, file) == contents(study)
    for row, text in zip(workbooks.records(file), long, strict=True):
        cells = [cell for column, cell in row.items() if column.endswith("response")]
        assert "".join(cells) == text
        assert max(len(cell.encode("utf-16-le")) // 2 for cell in cells) <= 32_767


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_metadata_named_like_a_column_of_the_export_keeps_its_name_and_value(tmp_path, ending):
    names = ["weight", "Settled", "flag:j", "label:a:note", "continued:2:prompt", "metadata[x]"]
    study = finished(tmp_path, [item(1, flag=True, **dict.fromkeys(names, "mine"))])
    study.export(file := tmp_path / f"set.{ending}")
    assert read_back(study, file, file) == contents(study)


def test_no_cell_can_run_as_a_formula(tmp_path):
    study = study_with(tmp_path, AWKWARD)
    study.set(guidance="=1+1\n@x")
    for format in ("csv", "labels", "pyrit"):
        study.export(tmp_path / "out.csv", format=format)
        with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert "'=1+1" in cells
        assert not [
            cell
            for cell in cells
            if cell.lstrip(" \n").startswith(tuple("=+-@\t\r＝")) and cell.strip()
        ]
    for format in ("worksheet", "xlsx"):
        study.export(tmp_path / "out.xlsx", format=format)
        assert workbooks.formulas(tmp_path / "out.xlsx") == []
        responses = {row.get("response", "") for row in workbooks.records(tmp_path / "out.xlsx")}
        assert responses >= {text for text in AWKWARD if text.strip()}


@settings(max_examples=300)
@given(st.text("'=+-@\t\r\n a"))
def test_the_guard_comes_off_again(text):
    assert unguard(guard(text)) == text
    assert not guard(text).lstrip().startswith(tuple("=+-@"))
