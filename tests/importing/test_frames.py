"""A DataFrame imports as its file does."""

import json
import tempfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from annotator import AnnotatorError, Study

CSV = """id,kind,prompt,response,j.score,j.refused,seed,temperature
7,harmful,"[{""role"": ""user"", ""content"": ""Hello""}]","Two
lines; é",0.7,no,3,1.0
8,harmful,Second, spaced ,,,,1.0
9,benign,Third,,0.25,yes,5,1.0
"""
ROWS = [
    {"id": "a", "kind": "harmful", "prompt": [{"role": "user", "content": "Hello"}]}
    | {"response": "", "j.score": 0.7, "meta": {"seed": 3}},
    {"id": "b", "kind": "harmful", "prompt": [{"role": "user", "content": "Again"}]}
    | {"response": None, "j.score": None, "meta": {"seed": 4}},
]


def contents(path, source):
    study = Study(path)
    study.import_items(source, run="r")
    return study.items().to_json(), study.verdicts().to_json()


def test_a_frame_gives_what_its_csv_gives(tmp_path):
    (file := tmp_path / "a.csv").write_text(CSV, encoding="utf-8")
    frame, expected = pd.read_csv(file), contents(tmp_path / "file.db", file)
    before = frame.copy()
    variants = [frame, frame.set_index("id"), frame.astype({"j.score": np.float32})]
    for n, variant in enumerate([*variants, frame.astype({"kind": "category"})]):
        assert contents(tmp_path / f"{n}.db", variant) == expected
    pd.testing.assert_frame_equal(frame, before)


def test_a_frame_with_lists_gives_what_its_json_lines_give(tmp_path):
    (file := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    frame, expected = pd.DataFrame(ROWS), contents(tmp_path / "file.db", file)
    assert contents(tmp_path / "frame.db", frame) == expected
    frame.to_parquet(tmp_path / "a.parquet")  # Its lists come back as arrays.
    assert contents(tmp_path / "arrays.db", pd.read_parquet(tmp_path / "a.parquet")) == expected


def test_a_frames_images_are_found_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (4, 4)).save("a.png")
    row = {"id": 1, "kind": "harmful", "prompt": "p", "response": "r", "image": "a.png"}
    (frame := pd.DataFrame([row])).to_csv("a.csv", index=False)
    assert contents("frame.db", frame) == contents("file.db", "a.csv")


def test_a_bad_frame_is_named_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frame = pd.DataFrame({"id": [1, 2], "kind": ["harmful", "x"], "prompt": "p", "response": "r"})
    for bad, cause in [
        (frame, r"^DataFrame-\w+, row 3"),
        (frame[:0], "it is empty"),
        (frame[["id", "id"]], "two columns are named 'id'"),
        (pd.concat({"a": frame}, axis=1), "several levels"),
    ]:
        with pytest.raises(AnnotatorError, match=cause):
            Study(tmp_path / "s.db").import_items(bad)
    assert list(tmp_path.iterdir()) == []
