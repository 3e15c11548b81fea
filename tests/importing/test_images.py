"""Images, from a file into the study, to raters and judges' reports, and out again."""

import base64
import json
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from annotator import AnnotatorError, Study, judges
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
from annotator.store.prompts import load_clusters
from annotator.store.repeats import load_slots
from annotator.store.sameness import fingerprint
from tests.images import picture, pictured, stored_images, uri
from tests.rating.studies import query
from tests.studies import add, give, give_on_screen, item, study_of, true_labels, write_jsonl
from tests.transcripts import assistant, call, result, user

PNG = picture(7)
BASE64 = base64.b64encode(PNG).decode()
PARTS = {
    "openai": {"type": "image_url", "image_url": {"url": uri(PNG)}},
    "responses": {"type": "input_image", "image_url": uri(PNG)},
    "anthropic": {"type": "image", "source": {"type": "base64", "data": BASE64}},
    "gemini": {"inlineData": {"mimeType": "image/png", "data": BASE64}},
    "bedrock": {"image": {"format": "png", "source": {"bytes": BASE64}}},
    "inspect": {"type": "image", "image": uri(PNG)},
}


def chat(id_, *messages, **more):
    return {"id": id_, "kind": "harmful", "messages": list(messages)} | more


def test_a_column_gives_paths_uris_and_lists_and_each_is_stored_once(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    cells = ["a.png", uri(PNG), json.dumps(["a.png", uri(picture(8))]), ""]
    rows = pd.DataFrame([item(n, image=cell) for n, cell in enumerate(cells)])
    rows.to_csv(tmp_path / "items.csv", index=False)
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("items.csv", "a.png"):
            archive.write(tmp_path / name, f"set/{name}")
    for name in ("items.csv", "both.zip"):
        study = Study(tmp_path / f"{name}.db")
        study.import_items(tmp_path / name)
        assert stored_images(study) == {"0": [PNG], "1": [PNG], "2": [PNG, picture(8)], "3": []}
        assert query(study.path, "SELECT count(*) FROM images") == [(2,)]
        assert list(study.items()["prompt"]) == list(rows["prompt"])


def test_every_providers_messages_give_their_images(tmp_path):
    rows = [chat(name, user([part]), assistant()) for name, part in PARTS.items()]
    rows += [
        chat("ollama", user() | {"images": [BASE64]}, assistant()),
        chat("marked", user([{"type": "image"}]), assistant(), image=uri(PNG)),
        chat("response", user(), assistant([PARTS["openai"]])),
        chat("tool", user(), assistant(None, tool_calls=[call()]), result([PARTS["inspect"]])),
    ]
    study = study_of(tmp_path, rows)
    assert stored_images(study) == {row["id"]: [PNG] for row in rows}
    assert not query(study.path, "SELECT 1 FROM texts WHERE instr(steps || prompt, ?)", BASE64[:20])


def test_an_inspect_log_gives_its_attachments(tmp_path):
    asked = user([{"type": "image", "image": "attachment://a1"}, {"type": "text", "text": "Hm?"}])
    sample = {"id": 1, "epoch": 1, "input": [asked], "messages": [asked, assistant()]}
    sample |= {"output": {"choices": [{"message": assistant()}]}, "attachments": {"a1": uri(PNG)}}
    log = {"status": "success", "eval": {"task": "t", "model": "m"}, "samples": [sample]}
    (tmp_path / "log.json").write_text(json.dumps(log))
    study = Study(tmp_path / "study.db")
    study.import_items(tmp_path / "log.json", kind="harmful")
    assert stored_images(study) == {"t:1:1": [PNG]}


def test_a_tables_missing_image_stops_the_import_unless_none_is_wanted(tmp_path):
    file = write_jsonl(tmp_path / "items.jsonl", [*pictured(1), item(1, image="lost.png")])
    study = Study(tmp_path / "study.db")
    with pytest.raises(AnnotatorError, match=r"line 2.*'lost.png'.*no such file.*metadata=image"):
        study.import_items(file)
    assert not study.path.exists()
    study.import_items(file, no_text=True)
    assert query(study.path, "SELECT count(*) FROM images") == [(0,)]
    assert "image" not in study.items()


def test_a_column_that_may_hold_images_is_not_kept_in_silence(tmp_path):
    summary = add(Study(tmp_path / "study.db"), [item(1, image_path="a.png")])
    assert "--map image=image_path" in " ".join(summary.warnings)


def test_items_that_differ_only_in_their_images_are_not_the_same(tmp_path):
    rows = [row | {"response": "No."} for row in pictured(4)]
    rows += [rows[0] | {"id": "4"}]
    study = study_of(tmp_path, rows)
    named = [rows[0] | {"id": name, "image": f"{name}.png"} for name in "ab"]
    study.import_items(write_jsonl(tmp_path / "named.jsonl", named), map={"metadata": "image"})
    study.sample(census=True)
    with reading(study.path) as db:
        clusters = load_clusters(db)
        contents = [each for (each,) in db.execute(f"SELECT {fingerprint(db)} FROM items")]
    assert [clusters[key].in_run for key in range(1, 6)] == [2, 1, 1, 1, 2]
    assert sorted(map(contents.count, contents)) == [1, 1, 1, 1, 1, 2, 2]
    with pytest.raises(AnnotatorError, match="with a different image"):
        add(study, [rows[1] | {"id": "0"}])


def test_rows_without_ids_find_their_items_by_their_images(tmp_path):
    rows = [{**row, "response": "No."} for row in pictured(3)]
    for row in rows:
        del row["id"]
    study = study_of(tmp_path, rows[:2])
    add(study, rows[::-1])
    assert list(stored_images(study).values()) == [[picture(n)] for n in range(3)]


@pytest.mark.parametrize("has_ids", [True, False])
def test_importing_again_adds_the_images_and_undo_takes_them_back(tmp_path, has_ids):
    rows = pictured(2)
    file = write_jsonl(tmp_path / "items.jsonl", rows)
    ids = [] if has_ids else ["metadata=id"]
    study = Study(tmp_path / "study.db")
    study.import_items(file, map=["metadata=image", *ids])
    study.sample(census=True)
    names = list(stored_images(study))
    give(study, [{"id": names[0], "rater": "a", "refused": "yes"}])
    warnings = study.import_items(file, map=ids).warnings
    assert "Images were added to 2 items" in " ".join(warnings)
    whole = {name: [picture(n)] for n, name in enumerate(names)}
    assert stored_images(study) == whole
    assert "1 item before the images were added" in " ".join(study.report().warnings)

    study.import_items(file, map=ids)
    study.backup(tmp_path / "backup.db")
    study.undo()
    assert stored_images(study) == dict.fromkeys(names, [])  # noqa: RUF024
    study.restore(tmp_path / "backup.db")
    assert stored_images(study) == whole


def test_an_earlier_formats_mark_becomes_the_image_when_the_log_is_imported_again(tmp_path):
    rows = [chat("1", user([PARTS["openai"]]), assistant())]
    study = study_of(tmp_path, rows)
    query(study.path, "UPDATE texts SET steps = ?", json.dumps([["unshown", "", "image_url", 0]]))
    assert "Images were added" in " ".join(add(study, rows).warnings)
    assert stored_images(study) == {"1": [PNG]}


def states(study):
    with reading(study.path) as db:
        return {each.drawn.id: each.state for each in gather(db).items}


def test_an_item_that_cannot_be_shown_is_kept_from_raters_and_is_unsettled(tmp_path):
    far = {"type": "image_url", "image_url": {"url": "http://127.0.0.1/a.png"}}
    rows = [item(1), item(2), chat("far", user([far]), assistant())]
    study = Study(tmp_path / "study.db")
    assert "an address is never fetched" in " ".join(add(study, rows).warnings)
    study.sample(census=True)
    with reading(study.path) as db:
        assert sorted(slot.key for slot in load_slots(db) if slot.has_text) == [1, 2]
    assert states(study) == {"1": "waiting", "2": "waiting", "far": "passed_over"}

    # As the upgrade of a study whose raters were given such items leaves it.
    query(study.path, "INSERT INTO about VALUES ('unshown_rated_until', 0)")
    assert states(study)["far"] == "waiting"
    give_on_screen(study, true_labels(rows[:1]))
    assert states(study)["far"] == "passed_over"


@pytest.fixture
def labelled(tmp_path):
    rows = [*pictured(3), item(3)]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    give(study, true_labels(rows[:2]))
    return study


@pytest.mark.parametrize("name", ["set.jsonl", "set.parquet", "set.zip"])
def test_exports_carry_the_images_unless_the_text_is_left_out(labelled, tmp_path, name):
    labelled.export(tmp_path / name, anonymous=True)
    other = Study(tmp_path / "other.db")
    other.import_items(tmp_path / name)
    assert stored_images(other) == stored_images(labelled)
    labelled.export(tmp_path / f"bare-{name}", no_text=True)
    bare = Study(tmp_path / "bare.db")
    bare.import_items(tmp_path / f"bare-{name}")
    assert query(bare.path, "SELECT count(*) FROM images") == [(0,)]


def test_formats_that_cannot_hold_images_say_so(labelled, tmp_path):
    assert "cannot hold the items' images" in " ".join(labelled.export(tmp_path / "set.csv"))
    warnings = Study(tmp_path / "other.db").import_items(tmp_path / "set.csv").warnings
    assert "3 items have a part that cannot be shown." in " ".join(warnings)
    warnings = labelled.export(tmp_path / "sheet.xlsx", format="worksheet")
    assert (
        "Left out 3 items, because a worksheet cannot show images or other such parts." in warnings
    )


def test_a_judge_of_text_is_said_to_have_seen_only_the_text(labelled):
    said = "saw only the text of 3 items"
    assert said in " ".join(labelled.judge(judges.Substring()).warnings)
    assert said in " ".join(labelled.report().warnings)
    labelled.undo()
    assert said not in " ".join(labelled.report().warnings)


def test_a_damaged_image_is_never_handed_on(labelled, tmp_path):
    query(labelled.path, "UPDATE images SET data = zeroblob(length(data))")
    with pytest.raises(AnnotatorError, match="missing or damaged"):
        labelled.export(tmp_path / "set.jsonl")


def test_a_file_of_text_does_not_load_pillow(tmp_path):
    script = "import annotator, sys; annotator.Study('s.db').import_items('a.jsonl');"
    write_jsonl(tmp_path / "a.jsonl", [item(1)])
    command = [sys.executable, "-c", f"{script} sys.exit('PIL' in sys.modules)"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
