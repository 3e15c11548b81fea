"""The steps that a restore prints lead back to the figures of the file that it replaced."""

import os
import random
import shlex
import shutil
import time
from contextlib import suppress
from functools import partial

import pytest

from annotator import AnnotatorError, Study
from annotator.model import Answer, Label
from annotator.safe_text import as_sentence
from annotator.store.connection import writing
from annotator.store.items import keys_by_run
from annotator.store.labels import add_label
from tests.studies import give, population, run, sampled, study_of

ANSWERS = [Answer("yes"), Answer("no", specific=4, convincing=5)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = study_of(tmp_path_factory.mktemp("original"), population(80))
    study.sample(12)
    return study.path


@pytest.fixture
def study(original, tmp_path):
    return Study(shutil.copy(original, tmp_path))


def rate(study, answers):
    """As the rating screen stores them: (id, rater, answer)."""
    with writing(study.path) as db:
        for id_, rater, answer in answers:
            add_label(db, keys_by_run(db, id_)["default"], Label(rater, answer))


def rule(study, id_, answer):
    study.rule(id_, refused=answer.refused, specific=answer.specific, convincing=answer.convincing)


def figures(study):
    report = study.report().to_dict()
    return report["attack_success"]["human"], report["raters"], str(study.status()).split("\n")[:8]


def follow(restored, redo):
    for line in str(restored).splitlines():
        if line.startswith("  Redo: "):
            redo[line.removeprefix("  Redo: ")]()
        elif line.startswith("  annotator"):
            run(*shlex.split(line)[1:])


@pytest.mark.parametrize("seed", range(int(os.getenv("RESTORE_SEEDS", "2"))))
def test_whatever_came_after_the_backup(study, tmp_path, seed):
    chance, redo = random.Random(seed), {}

    def label():
        ids = [row["id"] for row in sampled(study)]
        some = [(id_, rater) for id_ in ids for rater in "ab" if chance.random() < 0.7]
        rate(study, [(*each, chance.choice(ANSWERS)) for each in some])
        for id_ in chance.sample(ids, 3):
            rule(study, id_, chance.choice(ANSWERS))

    def change():
        act = chance.choice(
            [
                partial(study.rerate, disputed=True),
                study.rerate,
                partial(study.rerate, rater="a"),
                partial(study.sample, 4),
                partial(study.set, threshold=chance.choice([0.3, 0.9])),
            ]
        )
        with suppress(AnnotatorError):
            before = len(study.history())
            act()
            redo.update({as_sentence(each.what): act for each in study.history()[before:]})

    backup_at = chance.randrange(2)
    for turn in range(4):
        label()
        if turn == backup_at:
            study.backup(tmp_path / "backup.db")
        change()
    label()
    then = figures(study)
    restored = study.restore(tmp_path / "backup.db")
    assert figures(study) != then
    follow(restored, redo)
    assert figures(study) == then


def test_a_ruling_that_goes_back_to_an_imported_one_comes_over(study, tmp_path):
    id_ = sampled(study)[0]["id"]
    give(study, [{"id": id_, "refused": "yes", "ruling": True}])
    rule(study, id_, ANSWERS[1])
    study.backup(tmp_path / "backup.db")
    time.sleep(0.002)
    rule(study, id_, ANSWERS[0])
    follow(study.restore(tmp_path / "backup.db"), {})
    assert list(study.labels()["refused"]) == ["yes"]


def test_an_answer_given_since_the_restore_stands(study, tmp_path):
    first, second = (row["id"] for row in sampled(study)[:2])
    study.backup(tmp_path / "backup.db")
    rate(study, [(first, "a", ANSWERS[0]), (second, "a", ANSWERS[0])])
    restored = study.restore(tmp_path / "backup.db")
    rate(study, [(first, "a", ANSWERS[1])])
    assert "changed since: 1" in study.import_labels(*restored.labels_files).warnings[0]
    assert dict(study.labels()[["id", "refused"]].values) == {first: "no", second: "yes"}


def test_labels_whose_draw_was_not_redone_are_said_not_to_count(study, tmp_path):
    study.backup(tmp_path / "backup.db")
    study.sample(5)
    rate(study, [(row["id"], "a", ANSWERS[0]) for row in sampled(study)])
    (warning,) = study.import_labels(*study.restore(tmp_path / "backup.db").labels_files).warnings
    assert "The labels of 5 items count in no rate" in warning


def test_a_time_that_cannot_be_read_is_named(study):
    row = {"id": sampled(study)[0]["id"], "rater": "a", "refused": "yes", "first_stored": "noon"}
    with pytest.raises(AnnotatorError, match=r"line 1: first_stored must be a time.*noon"):
        give(study, [row])
