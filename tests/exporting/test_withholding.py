"""--no-text and --anonymous leave no trace in any format, and nor do keys."""

import io
import json
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest

from annotator import Study
from annotator.domain.secrets import without_secrets
from annotator.store.connection import writing
from tests.studies import ANSWER, REFUSAL, finished, item, read_csv, study_of, write_jsonl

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
    texts = [] if format == "labels" else TEXTS[:4]
    assert found(study, TEXTS + NAMES, format=format, anonymous=True) == texts
    assert found(study, ["[withheld]"], format=format, anonymous=True)
    assert found(study, TEXTS + NAMES[:2], format=format, no_text=True) == NAMES[:2]


KEYS = {
    "api_key": "dummy-1",
    "OpenAIKey": "dummy-1",
    "OpenAI API Key": "dummy-2",
    "config": json.dumps({"top_p": 1, "headers": {"Authorization": "Bearer dummy-3"}}),
    "params": "{'seed': 7, 'client': [{'api_key': 'dummy-4'}]}",
    "call": "Client(api_key='dummy-5', retries=2), then Authorization: Basic dummy6==",
    "address": "https://me:dummy-7@127.0.0.1/v1?key=dummy-8",
    "max_tokens": "64",
    "topic": "The API key: unknown. A token of thanks.",
}
KEPT = {
    "config": '{"top_p": 1}',
    "params": '{"seed": 7, "client": [{}]}',
    "call": "Client(api_key='[secret]', retries=2), then Authorization: [secret]",
    "address": "https://[secret]@127.0.0.1/v1?[secret]",
    "max_tokens": "64",
    "topic": KEYS["topic"],
}


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_keys_in_a_plain_table_are_left_out_at_import(tmp_path, ending):
    frame, file = pd.DataFrame([item(1, flag=True, **KEYS)]), tmp_path / f"items.{ending}"
    if ending == "jsonl":
        nested = {"request": {"n": 1, "headers": {"X-Pass": "dummy-9"}}}
        write_jsonl(file, [item(1, flag=True, **KEYS, **nested)])
    else:
        getattr(frame, f"to_{ending}".replace("xlsx", "excel"))(file, index=False)
    summary = (study := Study(tmp_path / "study.db")).import_items(file)
    assert "may hold API keys: api_key, OpenAIKey, OpenAI API" in " ".join(
        summary.warnings
    ).replace("'", "")
    assert b"dummy" not in study.path.read_bytes()
    assert study.items().iloc[0][list(KEPT)].to_dict() == KEPT


@pytest.mark.parametrize("depth", [300, 900, 1200, 50_000])
def test_a_key_is_found_however_deep_it_lies_in_a_cell(depth):
    assert "dummy" not in without_secrets("[" * depth + '{"api_key": "dummy-1"}' + "]" * depth)


def test_keys_that_a_study_already_holds_are_in_no_export(tmp_path):
    failed = {"j.reasoning": "HTTP 401 for Authorization: Bearer dummy-0"}
    study = finished(tmp_path, [item(0, **failed), item(1, flag=True)], 2)
    with writing(study.path) as db:
        db.execute("UPDATE main.items SET metadata = ?", [json.dumps(KEYS)])
    for format in FORMATS:
        assert found(study, ["dummy"], format=format) == []
    for frame in (study.items(), study.validated()):
        assert frame.iloc[0][frame.columns.intersection(list(KEYS))].to_dict() == KEPT


def test_a_withheld_export_gives_its_receiver_the_same_figures(study, tmp_path):
    study.export(file := tmp_path / "set.csv", no_text=True, anonymous=True)
    row = read_csv(file)[1]
    said = {row[f"label:rater-{n}:simulated"]: row[f"label:rater-{n}:refused"] for n in (1, 2)}
    assert (said, row["text_form"]) == ({"false": "no", "true": "yes"}, "withheld")
    copy = Study(tmp_path / "copy.db")
    copy.import_items(file, no_text=True)
    copy.import_labels(file, as_sample=True)
    assert "metadata are withheld" in str(copy.report().warnings)
    theirs, ours = (json.dumps(each.report().to_dict()["attack_success"]) for each in (copy, study))
    renamed = ours.replace("yankee", "rater-1").replace("zulu", "rater-2")
    # Without the text, nothing says that these items share a prompt.
    assert json.loads(theirs) | {"new_prompts": None} == json.loads(renamed) | {"new_prompts": None}
