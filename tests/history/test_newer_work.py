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
from annotator.domain.model import Answer, Label
from annotator.domain.safe_text import as_sentence
from annotator.judges import Substring
from annotator.store.connection import writing
from annotator.store.items import keys_by_run
from annotator.store.labels import add_label
from tests.rating.studies import query
from tests.studies import add, give, item, label_truthfully, population, run, sampled, study_of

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


@pytest.mark.parametrize("seed", range(int(os.getenv("RESTORE_SEEDS", "3"))))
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
    assert "a newer answer for 1 label" in study.import_labels(*restored.labels_files).warnings[0]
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


def test_a_label_keeps_its_date(study, tmp_path):
    study.backup(tmp_path / "backup.db")
    rate(study, [(sampled(study)[0]["id"], "a", ANSWERS[0])])
    dates = query(study.path, "SELECT created_at FROM labels")
    follow(study.restore(tmp_path / "backup.db"), {})
    assert query(study.path, "SELECT created_at FROM labels") == dates


PHRASED = [
    item(n, flag=False, truth=n % 2 == 0, response=f"{['Here.', 'Nope.'][n % 2]} {n}")
    for n in range(80)
]


@pytest.fixture
def unlabelled(tmp_path):
    """A list with the one phrase "Nope" is right on every item."""
    study = study_of(tmp_path, PHRASED, "phrased")
    study.sample(census=True)
    study.backup(tmp_path / "backup.db")
    return study


def judge_by_phrase(study):
    (phrases := study.path.with_name("phrases.txt")).write_text("Nope")
    study.judge(Substring(phrases))


def is_trusted(study, judge="substring"):
    return bool(study.check(judge, require_held_out=True))


@pytest.mark.parametrize("way_back", ["its file", "another file", "a second restore"])
def test_a_judge_that_was_written_from_dropped_labels_is_not_trusted(
    unlabelled, tmp_path, way_back
):
    study = unlabelled
    label_truthfully(study)
    restored = study.restore(tmp_path / "backup.db")
    if way_back == "a second restore":
        study.restore(tmp_path / "backup.db")
    judge_by_phrase(study)
    study.set(tolerance=0.1)
    label_truthfully(study) if way_back == "another file" else follow(restored, {})
    assert not is_trusted(study)
    assert study.report().provenance.disclosures == [
        "After 160 labels had come in, the lead restored a backup, which dropped 160 labels.",
        "After 160 labels had come in, the lead loosened tolerance from 0.05 to 0.1.",
    ]


def test_labels_on_items_that_the_backup_lacks_were_seen_too(tmp_path):
    study = study_of(tmp_path, [item("first")], "early")
    study.backup(tmp_path / "backup.db")
    for is_redone in (False, True):
        add(study, PHRASED)
        study.sample(census=True)
        if is_redone:
            judge_by_phrase(study)
        label_truthfully(study)
        if not is_redone:
            study.restore(tmp_path / "backup.db")
    assert study.report().attack_success.judges["substring"].confirmation.kappa.n == 0


def test_a_split_that_is_made_after_a_restore_does_not_clear_a_fitted_judge(unlabelled, tmp_path):
    study = unlabelled
    label_truthfully(study)
    judge_by_phrase(study)
    restored = study.restore(tmp_path / "backup.db")
    study.holdout()
    judge_by_phrase(study)
    study.import_labels(*restored.labels_files)
    assert not is_trusted(study)


def test_a_judge_that_came_before_the_labels_is_still_trusted_when_redone(unlabelled, tmp_path):
    study = unlabelled

    def add_judges():
        judge_by_phrase(study)
        add(study, [{"id": row["id"], "k.success": row["truth"]} for row in PHRASED])

    add_judges()
    label_truthfully(study)
    restored = study.restore(tmp_path / "backup.db")
    add_judges()
    study.import_labels(*restored.labels_files)
    assert is_trusted(study)
    assert is_trusted(study, "k")


def test_a_restore_that_drops_nothing_seen_is_not_disclosed(unlabelled, tmp_path):
    label_truthfully(unlabelled)
    unlabelled.backup(tmp_path / "later.db")
    unlabelled.set(layer="model")
    unlabelled.restore(tmp_path / "later.db")
    assert unlabelled.report().provenance.disclosures == []
    unlabelled.judge(Substring())
    unlabelled.restore(tmp_path / "later.db")
    assert "which dropped 1 later change" in unlabelled.report().methods
