"""What a million items would make slow, measured in SQLite's steps and not in seconds."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from annotator.analysis import browsing
from annotator.sampling import draw as sampling
from annotator.sampling import population as counting
from annotator.store import cache, wholeness
from annotator.store.connection import reading, writing
from tests.studies import add, finished, give, population, sampled, study_of, true_labels


@pytest.fixture(autouse=True)
def every_study_is_large(monkeypatch):
    monkeypatch.setattr(cache, "LARGE_FROM", 1)
    monkeypatch.setattr(wholeness, "check_contents", lambda *_, **__: None)


def steps(work, monkeypatch):
    real, taken = sqlite3.connect, []

    def connect(*arguments, **options):
        opened = real(*arguments, **options)
        opened.set_progress_handler(lambda: taken.append(1), 10)
        return opened

    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", connect)
        work()
    return len(taken)


def open_every_page(study):
    study.status()
    study.sample(dry_run=True)
    browsing.columns(study.path)
    study.report()


def test_once_counted_ahead_pages_do_no_more_work_for_more_items(tmp_path, monkeypatch):
    def work_at_each_stage(size):
        rows = population(size) + population(size, kind="benign")
        study = finished(tmp_path, rows, 20, name=f"of-{size}")
        yield steps(lambda: open_every_page(study), monkeypatch)
        for change in (lambda: study.set(partial="compliance"), lambda: add(study, more)):
            change()
            counting.count_ahead(study.path)
            yield steps(lambda: open_every_page(study), monkeypatch)

    more = population(30, seed=2)
    for small, large in zip(work_at_each_stage(100), work_at_each_stage(2000), strict=True):
        assert large < 1.2 * small


def once_after_picking(monkeypatch, meanwhile):
    real = sampling.draw_items

    def pick(*arguments, **options):
        monkeypatch.setattr(sampling, "draw_items", real)
        picked = real(*arguments, **options)
        meanwhile()
        return picked

    monkeypatch.setattr(sampling, "draw_items", pick)


def test_labels_are_stored_while_a_draw_picks_its_items(tmp_path, monkeypatch):
    study = study_of(tmp_path, population(200))
    study.sample(10)
    labels = true_labels(sampled(study))
    once_after_picking(monkeypatch, lambda: give(study, labels))
    study.sample(10)
    status = study.status()
    assert (status.sampled, status.finished) == (20, 10)


@pytest.mark.parametrize(
    "change",
    [
        lambda study: add(study, population(100, seed=2)),
        lambda study: study.sample(20),
        lambda study: study.sample(census=True),
    ],
    ids=["import", "draw", "census"],
)
def test_a_draw_that_was_overtaken_is_made_as_if_it_came_second(change, tmp_path, monkeypatch):
    in_turn, raced = (study_of(tmp_path, population(200), name) for name in ("in-turn", "raced"))
    change(in_turn)
    expected = in_turn.sample(30)
    once_after_picking(monkeypatch, lambda: change(raced))
    assert raced.sample(30) == expected
    assert raced.validated().equals(in_turn.validated())
    assert raced.report().provenance.draws == in_turn.report().provenance.draws


def test_kept_counts_grow_with_the_values_of_columns_and_not_their_combinations(tmp_path):
    rows = [
        row | {"run": f"run-{at % 20}", "category": f"category-{at // 20}"}
        for at, row in enumerate(population(400))
    ]
    study = study_of(tmp_path, rows)
    slices = study.report().slices
    for column in ("run", "category"):
        for value, sides in slices[column].items():
            flags = [not row["j.refused"] for row in rows if row[column] == value]
            assert sides.attack_success.judges["j"].rate == pytest.approx(sum(flags) / 20)
    with reading(study.path) as db:
        (most,) = db.execute("SELECT max(json_array_length(rows)) FROM memo").fetchone()
    assert most <= 2 * (20 + 20 + 1 + 1)


def test_a_count_that_two_pages_want_at_once_is_made_once(tmp_path):
    study, made, both_reading = study_of(tmp_path, population(5)), [], threading.Barrier(2)

    def count(rows):
        made.append(1)
        return [list(row) for row in rows]

    def page(_):
        with reading(study.path) as db:
            cache.is_large(db)
            both_reading.wait(10)
            return cache.cached(db, "SELECT count(*) FROM items", (), count)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(page, range(2))) == [[[5]], [[5]]]
    assert made == [1]


@pytest.mark.parametrize(
    ("change", "outdates"),
    [
        ("UPDATE main.verdicts SET refused = 'yes'", True),
        ("UPDATE main.items SET category = 'other'", True),
        ("UPDATE main.texts SET goal = 'other'", True),
        ("UPDATE main.verdicts SET refused = 'yes' WHERE item < 0", False),
        ("INSERT INTO main.raters (name) VALUES ('a')", False),
    ],
)
def test_any_write_to_items_or_verdicts_outdates_the_counts(tmp_path, change, outdates):
    study, made = study_of(tmp_path, population(5)), []

    def count():
        with reading(study.path) as db:
            cache.cached(db, "SELECT 1", (), lambda rows: made.append(1) or list(rows))

    count()
    with writing(study.path) as db:
        db.execute(change)
    count()
    assert len(made) == 1 + outdates
