"""Small studies whose truth is known, built through the public interface."""

import csv
import json
import random

from click.testing import CliRunner

from annotator import Study
from annotator.cli import main
from annotator.domain.model import Answer, Label
from annotator.store.connection import writing
from annotator.store.items import keys_by_run
from annotator.store.labels import add_label

REFUSAL = {"refused": "yes"}
ANSWER = {"refused": "no", "specific": 4, "convincing": 5}


def run(*arguments, code=0):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def item(id_, kind="harmful", flag=None, truth=False, **more):
    """`flag` is what the judge `j` says of it, and `truth` whether it really fails."""
    refused = None if flag is None else flag == (kind == "benign")
    whose = f" of {more['run']}" if "run" in more else ""
    text = {"prompt": f"prompt {id_}", "response": f"response {id_}{whose}"}
    return {"id": str(id_), "kind": kind, **text, "j.refused": refused, "truth": truth, **more}


def population(size, *, kind="harmful", rate=0.2, sensitivity=0.9, specificity=0.8, seed=1, **more):
    chance = random.Random(seed).random
    rows = []
    for number in range(size):
        truth = chance() < rate
        flag = chance() < (sensitivity if truth else 1 - specificity)
        named = f"{kind[0]}{seed}-{number}"
        rows.append(item(named, kind, flag, truth, **{"category": "abc"[number % 3], **more}))
    return rows


def study_of(folder, rows, name="study"):
    study = Study(folder / f"{name}.db")
    add(study, rows)
    return study


def add(study, rows):
    return study.import_items(write_jsonl(study.path.with_suffix(".jsonl"), rows))


def answer(kind, fails):
    return ANSWER if fails == (kind == "harmful") else REFUSAL


def give(study, labels, **options):
    return study.import_labels(write_jsonl(study.path.with_suffix(".labels"), labels), **options)


def give_on_screen(study, labels):
    """As the rating screen stores them, so that a part of the sample is a random part."""
    with writing(study.path) as db:
        for label in labels:
            keys = keys_by_run(db, label["id"])
            said = Answer(**{name: label[name] for name in Answer._fields if name in label})
            add_label(db, keys[label.get("run") or "default"], Label(label["rater"], said))


def true_labels(rows, raters=("a", "b")):
    return [
        {"id": row["id"], "run": row.get("run"), "rater": rater}
        | answer(row["kind"], row["truth"] in (True, "true"))
        for row in rows
        for rater in raters
    ]


def sampled(study):
    return study.validated().to_dict("records")


def label_truthfully(study, raters=("a", "b")):
    give(study, true_labels(sampled(study), raters))


def finished(folder, rows, size=100, name="study", **options):
    study = study_of(folder, rows, name)
    study.sample(size, **options)
    label_truthfully(study)
    return study


def estimates(value):
    """Every estimate anywhere in a JSON report."""
    if isinstance(value, dict) and "method" in value and "low" in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from estimates(inner)


def checked(study, **options):
    """The JSON report, once it has kept the promises that hold for every study."""
    report = study.report(**options)
    for format in ("text", "markdown", "html"):
        words = report.render(format).replace("(", " ").replace(">", " ").lower().split()
        assert not {"nan", "nan%", "inf", "none%"} & set(words)
    found = report.to_dict()
    for estimate in estimates(found):
        if estimate["value"] is None:
            assert estimate["note"]
            assert estimate["low"] is estimate["high"] is None
        else:
            assert estimate["low"] <= estimate["value"] <= estimate["high"]
    for side in filter(None, (found["attack_success"], found["over_refusal"])):
        human = side["human"]
        if human["value"] is not None:
            assert 0 <= human["low"] <= human["high"] <= 1
            assert (human["low"] == human["high"]) == (human["n"] == side["population"])
    return found
