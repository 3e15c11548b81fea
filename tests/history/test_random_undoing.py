"""Random changes are undone in random order, beside a twin study that never had them."""

import json
import os
import random
import re
import shutil
from contextlib import suppress

import pytest

from annotator import AnnotatorError, Study
from annotator.history import effects
from annotator.history.naming import names_in
from annotator.judges import Function
from annotator.store import cache
from annotator.store.wholeness import commits_in
from tests.rating.raters import NO, YES, Rater
from tests.rating.studies import query
from tests.studies import (
    answer,
    checked,
    give,
    population,
    sampled,
    study_of,
    true_labels,
    write_jsonl,
)

ROWS = [
    row | {"run": run, "s.score": at % 9 / 8, "j.reasoning": f"why {at}"}
    for run in ("one", "two")
    for kind in ("harmful", "benign")
    for at, row in enumerate(
        population(25, kind=kind, rate=0.4, seed=len(run + kind) + ord(run[0]))
    )
]


class Mistakes:
    """Each method that starts with `make_` is a change."""

    def __init__(self, study, chance):
        self.study, self.chance, self.count = study, chance, 0

    def random(self):
        self.count += 1
        name = self.chance.choice([name for name in dir(self) if name.startswith("make_")])
        # One change may leave nothing for another to work on.
        with suppress(AnnotatorError, IndexError):
            getattr(self, name)()

    def _some(self, rows):
        return self.chance.sample(rows, min(len(rows), self.chance.randint(1, 15)))

    def _import(self, rows, **options):
        self.study.import_items(write_jsonl(self.study.path.with_suffix(".x"), rows), **options)

    def _name(self, noun):
        if noun == "rater":
            names = [rater.name for rater in self.study.status().raters]
        else:
            names = names_in(self.study.path)["judge"] if noun == "judge" else []
        return self.chance.choice(names or sorted(names_in(self.study.path)["run"]))

    def make_items(self):
        rows = [row | {"new.success": True} for row in population(8, seed=self.chance.randrange(3))]
        self._import(rows, run=self.chance.choice(["one", "wrong"]), facts={"decoding": "hot"})

    def make_verdicts(self):
        column = self.chance.choice(["k.refused", "j.success", "s.success"])
        self._import([{"run": r["run"], "id": r["id"], column: False} for r in self._some(ROWS)])

    def make_replacement(self):
        changed = self.chance.choice(
            [
                {"kind": self.chance.choice(["harmful", "benign"])},
                {"j.refused": self.chance.random() < 0.5, "j.reasoning": "otherwise"},
                {"category": "z", "truth": "unsure", "fresh": "column", "s.score": 1 / 3},
            ]
        )
        rows = [{"run": row["run"], "id": row["id"], **changed} for row in self._some(ROWS)]
        self._import(rows, replace=True)

    def make_labels(self):
        rater = self.chance.choice(["a", "b", "stray"])
        labels = [
            {"run": row["run"], "id": row["id"], "rater": rater, **answer("harmful", True)}
            for row in self._some(ROWS)
        ]
        give(self.study, labels, as_sample=self.chance.random() < 0.3)

    def make_judge_run(self):
        judge = Function(lambda *_: True, answers="refused", version="1")
        self.study.judge(judge, name="ran", sample_only=self.chance.random() < 0.5)

    def make_cut(self):
        self.study.cut_scores("s", at=self.chance.choice([0.25, 0.75]))

    def make_draw(self):
        where = self.chance.choice([{}, {"category": "a"}, {"run": "two"}])
        self.study.sample(self.chance.randint(1, 12), seed=self.count, where=where)

    def make_setting(self):
        values = {"threshold": self.chance.random(), "partial": "compliance", "raters": 3}
        values |= {"model": f"m{self.count}", "layer": None, "guidance": f"Text {self.count}"}
        self.study.set(**dict(self.chance.sample(sorted(values.items()), 2)))

    def make_version(self):
        self.study.set(judge=self._name("judge"), version=f"v{self.count}")

    def make_ruling(self):
        row = self.chance.choice(ROWS)
        self.study.rule(row["id"], run=row["run"], refused="yes")

    def make_removal(self):
        noun = self.chance.choice(["run", "judge", "rater"])
        self.study.remove(noun, self._name(noun), reason="a mistake")

    def make_rename(self):
        noun = self.chance.choice(["run", "judge", "rater"])
        self.study.rename(noun, self._name(noun), self.chance.choice(["a", "b", "x", "y"]))

    def make_round(self):
        if self.chance.random() < 0.5:
            self.study.pilot(3)
        else:
            self.study.rerate(where={"category": "b"})
        give(self.study, true_labels(self._some(ROWS), "a"))

    def make_undo(self):
        """Of a mistake, or of an undo, which brings the mistake back."""
        numbers = [change.number for change in self.study.history()[self.start :]]
        self.study.undo(self.chance.choice([each for each in numbers if each not in self.kept]))


def undo_all(study, start, kept, chance):
    """In any order. The steps that a refusal advises must work, unless a name is in the way."""
    for _ in range(60):
        changes = [c for c in study.history()[start:] if not (c.undone_by or c.undoes)]
        if not (standing := [change.number for change in changes if change.number not in kept]):
            return
        number = chance.choice(standing)
        if advice := re.search(r"\nUndo ([\d, then]+) first", refusal(study, number)):
            for step in [*map(int, re.findall(r"\d+", advice[1])), number]:
                if refused := refusal(study, step):
                    assert "has given another" in refused
                    break
    pytest.fail(f"There is no way back: {[refusal(study, number) for number in standing]}")


def refusal(study, number):
    try:
        study.undo(number, reason="put right")
    except AnnotatorError as error:
        return str(error)
    return ""


def everything(study):
    report = study.report().to_dict()
    for disclosure in sorted(report["provenance"].pop("disclosures"), key=len, reverse=True):
        report["warnings"].remove(disclosure)
        report["methods"] = report["methods"] and report["methods"].replace(f" {disclosure}", "")
    frames = (study.items(), study.verdicts(), study.labels(), study.validated())
    texts = [json.dumps(report, indent=0), *(frame.to_csv() for frame in frames), study.status()]
    disclosed = r',?(""The sender.s report discloses [^"]*""|{""code"":""sender_discloses[^}]*})'
    return re.sub(disclosed, "", "\n".join(map(str, texts))).splitlines()


def assert_sound(study, rater):
    """While the mistakes stand, too, each item is in one stratum at most, and of its kind."""
    reply = rater.ask(history=True, active=False)
    # A browser passes over what it has an answer to, and would wait for ever.
    assert not set(reply.queue) & {earlier.id for earlier in reply.history}
    report, items, validated = checked(study), study.items(), study.validated()
    assert not items.duplicated(["run", "id"]).any()
    assert not validated.duplicated(["run", "id"]).any()
    for kind in ("harmful", "benign"):
        strata = [stratum for stratum in report["strata"] if stratum["kind"] == kind]
        assert sum(stratum["size"] for stratum in strata) <= sum(items.kind == kind)
        assert sum(stratum["drawn"] for stratum in strata) == sum(validated.kind == kind)


def all_labels(study):
    return [query(study.path, f"SELECT * FROM {table}") for table in ("labels", "rulings")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = study_of(tmp_path_factory.mktemp("twins"), ROWS)
    study.set(layer="model")
    return study.path


@pytest.fixture(autouse=True)
def figures_once_for_each_state(monkeypatch):
    """The figures after one correction are those before the next."""
    known, figures = {}, effects.figures

    def remembered(db, before=None):
        state = db.execute("PRAGMA database_list").fetchone(), commits_in(db.conn)
        if state not in known:
            known[state] = figures(db, before)
        return known[state]

    monkeypatch.setattr(effects, "figures", remembered)


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", 2))))
def test_the_study_is_as_if_they_had_never_happened(original, tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(cache, "LARGE_FROM", 0)
        monkeypatch.setattr(cache, "_WAIT_SECONDS", 0)
    chance = random.Random(seed)
    study, twin = (
        Study(shutil.copy(original, tmp_path / folder / "study.db"))
        for folder in ("study", "twin")
        if not (tmp_path / folder).mkdir()
    )
    web, twin_web = Rater(study.path, "web"), Rater(twin.path, "web")
    mistakes = Mistakes(study, chance)
    for stage in range(3):
        mistakes.start, mistakes.kept = len(study.history()), set()
        for step in range(8):
            mistakes.random()
            if step == 3:
                # A change that is meant, in the midst of the mistakes.
                for each in (study, twin):
                    each.set(tolerance=(stage + 1) / 100)
                mistakes.kept.add(study.history()[-1].number)
        assert_sound(study, web)
        before = all_labels(study)
        undo_all(study, mistakes.start, mistakes.kept, chance)
        assert all_labels(study) == before
        assert everything(study) == everything(twin)
        assert query(study.path, "PRAGMA foreign_key_check") == []
        for each, rater in ((study, web), (twin, twin_web)):
            each.sample(15)
            give(each, true_labels(sampled(each), "a"))
            rater.finish([YES, NO, YES][stage])
            each.import_items(write_jsonl(each.path.with_suffix(".y"), population(5, seed=stage)))
    assert everything(study) == everything(twin)
