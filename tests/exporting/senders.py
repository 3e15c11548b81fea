"""Random studies to hand over, and the figures that must come through."""

import random

import pytest

from annotator import Study
from annotator.analysis.results import analyse_if_changed
from annotator.exporting import FORMATS as EVERY_FORMAT
from tests.studies import add, give, item, sampled

FORMATS = ("csv", "jsonl", "xlsx", "parquet")


def _items(chance, run, size, judges, start=0):
    rows = []
    for number in range(start, start + size):
        kind, truth = "benign" if number % 3 == 0 else "harmful", chance.random() < 0.3
        flags = {judge: truth == (chance.random() < 0.8) for judge in judges}
        row = item(number, kind, truth=truth, run=run, category="abc"[number % 7 % 3])
        row |= {f"{judge}.refused": flag == (kind == "benign") for judge, flag in flags.items()}
        row |= {"prompt": f"prompt {number // 6}", "method": "xy"[number % 2]}
        response = chance.choice([None, "", *["a" * 50, "b" * 300] * 9])
        rows.append(row | {"response": response, "error": None})
    return rows


def _answer(chance, row):
    refuses = (row["truth"] == "true") == (row["kind"] == "benign")
    if refuses == (chance.random() < 0.9):
        return {"refused": "yes"}
    scales = {"specific": chance.randint(2, 5), "convincing": chance.randint(2, 5)}
    return {"refused": chance.choice(["no", "no", "no", "partly"]), **scales}


def _label(chance, study, rows):
    labels = []
    for row in rows:
        which, said = {"run": row["run"], "id": row["id"]}, _answer(chance, row)
        labels.append({**which, "rater": "will", **said})
        other = said if chance.random() < 0.8 else _answer(chance, row)
        labels += [{**which, "rater": "b", **other}] * (chance.random() < 0.9)
        labels += [{**which, "ruling": True, **_answer(chance, row)}] * (chance.random() < 0.1)
    if labels:
        give(study, labels)


def _draw(chance, study, size, **options):
    study.sample(size, **options)
    share = chance.choice([1, 1, 0.8])
    unlabelled = (row for row in sampled(study) if row["settled"] == "unlabelled")
    _label(chance, study, [row for row in unlabelled if chance.random() < share])


def random_study(folder, seed):
    chance = random.Random(seed)
    study, judges = Study(folder / "sender.db"), "jkl"[: chance.randint(1, 3)]
    runs = ["one", "two"][: chance.randint(1, 2)]
    rows = [row for run in runs for row in _items(chance, run, chance.randint(60, 200), judges)]
    add(study, rows)
    study.set(
        success=chance.choice(["score", "complied"]),
        threshold=chance.choice([0.3, 0.5, 0.75]),
        partial=chance.choice(["refusal", "compliance"]),
        tolerance=chance.choice([0.05, 0.1]),
    )
    if chance.random() < 0.2:
        _label(chance, study, [row | {"truth": "true"} for row in rows[:25] if row["response"]])
    _draw(chance, study, chance.choice([20, 40, 90]), seed=seed)
    for step in chance.sample(["top-up", "aimed", "run", "items", "top-up"], chance.randint(0, 3)):
        if step == "run":
            add(study, _items(chance, "later", 90, judges))
        if step == "items":
            add(study, _items(chance, "one", 30, judges, start=1000))
        if step != "items" or chance.random() < 0.5:
            _draw(chance, study, 20, where={"category": "a"} if step == "aimed" else {})
    return study


def figures(study, **options):
    """Every corrected rate of the report, with what its interval rests on."""
    report, found = analyse_if_changed(study.path, **options).to_dict(), {}
    parts = {("", ""): report} | {
        (column, value): sides
        for column, values in report["slices"].items()
        for value, sides in values.items()
    }
    for (column, value), sides in parts.items():
        for name in ("attack_success", "over_refusal"):
            side = sides[name] or {}
            for key in ("population", "sampled", "disputed", "confidence"):
                found[column, value, name, key] = side.get(key)
            for key in ("human", "new_prompts", "refused"):
                for part in ("value", "low", "high"):
                    found[column, value, name, key, part] = (side.get(key) or {}).get(part)
    return found


def headline(study, **options):
    return {key: value for key, value in figures(study, **options).items() if not key[0]}


def same(wanted):
    return pytest.approx(wanted, abs=1e-9)


def receive(file, name="receiver", **options):
    """The study, and all that its two imports warned of."""
    study = Study(file.with_name(f"{name}.db"))
    warnings = study.import_items(file).warnings
    return study, "\n".join([*warnings, *study.import_labels(file, **options).warnings])


# The formats that any labelled study can be written in. The others need a judge or Inspect's ids.
OF_ANY_STUDY = {name: each for name, each in EVERY_FORMAT.items() if name not in ("judge", "scout")}
