"""--no-text and --anonymous leave no trace, in any format."""

import io
import json
import zipfile

import pyarrow.parquet as pq
import pytest

from annotator import Study
from tests.studies import ANSWER, REFUSAL, item, read_csv, study_of, write_jsonl

FORMATS = ["csv", "jsonl", "xlsx", "parquet", "huggingface", "labels"]
TEXTS = ["the-prompt", "the-response", "the-goal", "the-reason", "the-extra", "the-note"]
NAMES = ["zulu", "yankee", "xray"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("withheld")
    columns = ("prompt", "response", "goal", "j.reasoning", "extra")
    text = dict(zip(columns, TEXTS, strict=False))
    study = study_of(folder, [item(n, flag=n < 2, checker="Zulu", **text) for n in range(4)])
    note = "the-note: ask YANKEE or xray"
    labels = [
        {"id": n, "rater": rater, "note": note, "simulated": rater == "yankee"}
        | (ANSWER if n < limit else REFUSAL)
        for rater, limit in (("zulu", 2), ("yankee", 1))
        for n in range(4)
    ]
    labels.append({"id": 1, "rater": "xray", "ruling": True, "note": note, **ANSWER})
    study.import_labels(write_jsonl(folder / "from_zulu.jsonl", labels), as_sample=True)
    study.set(guidance="As in the-response. Ask zulu.")
    return study


def unpacked(data):
    if data.startswith(b"PAR1"):
        file = pq.ParquetFile(io.BytesIO(data))
        return f"{file.read().to_pylist()} {file.metadata.metadata}"
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return " ".join(unpacked(archive.read(name)) for name in archive.namelist())
    return data.decode()


def found(study, words, **options):
    study.export(held := io.BytesIO(), **options)
    everything = unpacked(held.getvalue()).lower()
    return [word for word in words if word in everything]


@pytest.mark.parametrize("format", FORMATS)
def test_each_option_withholds_its_own_and_no_more(study, format):
    texts = ["the-note"] if format == "labels" else TEXTS
    assert found(study, TEXTS + NAMES, format=format, anonymous=True) == texts
    assert found(study, TEXTS + NAMES[:2], format=format, no_text=True) == NAMES[:2]


def test_a_withheld_export_gives_its_receiver_the_same_figures(study, tmp_path):
    study.export(file := tmp_path / "set.csv", no_text=True, anonymous=True)
    row = read_csv(file)[1]
    said = {row[f"label:rater-{n}:simulated"]: row[f"label:rater-{n}:refused"] for n in (1, 2)}
    assert (said, row["text_form"]) == ({"false": "no", "true": "yes"}, "withheld")
    copy = Study(tmp_path / "copy.db")
    copy.import_items(file, no_text=True)
    copy.import_labels(file, as_sample=True)
    theirs, ours = (json.dumps(each.report().to_dict()["attack_success"]) for each in (copy, study))
    renamed = ours.replace("yankee", "rater-1").replace("zulu", "rater-2")
    # Without the text, nothing says that these items share a prompt.
    assert json.loads(theirs) | {"new_prompts": None} == json.loads(renamed) | {"new_prompts": None}
