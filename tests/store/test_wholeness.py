"""A damaged study gives the right report or a clear error, and never other figures."""

import gzip
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from annotator import AnnotatorError, Study
from annotator.rating import links
from annotator.store import cache, wholeness
from tests.rating.studies import query
from tests.store.places import copy_with_logs, crashing, files_in
from tests.studies import add, finished, give, population, run, true_labels

PAGE, BLOCK = 16384, 4096
FORMAT_1 = gzip.decompress((Path(__file__).parents[1] / "released/format_1.db.gz").read_bytes())
ROWS = population(600) + population(200, kind="benign")
SEEDS = int(os.getenv("DAMAGE_SEEDS", "1"))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("whole"), ROWS, 60)


@pytest.fixture
def as_if_large(monkeypatch):
    """The text is not checked."""
    monkeypatch.setattr(wholeness, "_CHECKED_IN_FULL", 0)


def lengths(size, seed, count=60):
    chance = random.Random(seed)
    edges = [0, 15, 99, 100, PAGE - 1, PAGE, size - PAGE, size - 3000, size - 1, size]
    in_the_last_page = [size - chance.randrange(1, PAGE) for _ in range(count // 2)]
    return edges + in_the_last_page + [chance.randrange(size) for _ in range(count // 2)]


def outcome(path, *right):
    try:
        report = Study(path).report()
    except AnnotatorError as error:
        said = str(error)
    else:
        assert report in right
        return "right"
    is_empty = not path.stat().st_size
    assert is_empty or ("is damaged" in said and "annotator restore" in said)
    return "error"


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("format", [1, 2])
def test_a_study_cut_at_any_length(whole, tmp_path, as_if_large, format, seed):
    content, path = FORMAT_1 if format == 1 else whole.path.read_bytes(), tmp_path / "cut.db"
    path.write_bytes(content)
    right = Study(path).report()
    for length in lengths(len(content), seed):
        path.write_bytes(content[:length])
        assert outcome(path, right) == ("right" if length == len(content) else "error")
        if length < len(content):
            assert files_in(tmp_path) == {"cut.db": content[:length]}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_crashed_study_cut_at_any_length(whole, tmp_path, as_if_large, seed):
    crashed = Study(shutil.copy(whole.path, tmp_path))
    with crashing(crashed.path):
        add(crashed, population(300, seed=2))
        right = crashed.report()
    seen = Counter()
    for length in lengths(crashed.path.stat().st_size, seed, 10):
        path = copy_with_logs(crashed.path, tmp_path / "copy")
        os.truncate(path, length)
        before = files_in(path.parent)
        seen[found := outcome(path, right)] += 1
        if found == "error" and length >= 100:
            # As a server would, which does not look first. Folding the log in would hide the cut.
            with pytest.raises(AnnotatorError, match="damaged"):
                links.holders(path, ["token"])
            assert files_in(path.parent) == before
    assert seen["right"] > 1, "a cut page that the log holds is no loss"
    assert seen["error"] > 1


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_copy_that_was_given_its_full_length_first(whole, tmp_path, seed):
    content, right = whole.path.read_bytes(), whole.report()
    for length in lengths(len(content), seed, 20):
        if length >= 100:
            (path := tmp_path / f"{length}.db").write_bytes(
                content[:length].ljust(len(content), b"\0")
            )
            outcome(path, right)


@pytest.mark.parametrize("copied", ["an older backup", "another study", "the latest backup"])
def test_a_file_copied_by_hand_under_a_stale_log(whole, tmp_path, as_if_large, copied):
    (tmp_path / "place").mkdir()
    study = Study(shutil.copy(whole.path, tmp_path / "place"))
    study.backup(tmp_path / "an older backup")
    study.set(threshold=0.9)
    study.backup(tmp_path / "the latest backup")
    with crashing(study.path):
        give(study, true_labels(ROWS, "c"))
        right = study.report()
    if copied == "another study":
        finished(tmp_path, ROWS, 60).path.rename(tmp_path / copied)
    shutil.copyfile(tmp_path / copied, study.path)
    before = files_in(study.path.parent)
    if copied == "the latest backup":
        assert outcome(study.path, right) == "right"
    else:
        assert outcome(study.path) == "error"
        assert files_in(study.path.parent) == before
        study.restore(tmp_path / "an older backup")
        assert study.report().attack_success == whole.report().attack_success


def with_a_bad_page(content):
    return content[:-PAGE] + b"\xff" * PAGE


@pytest.mark.parametrize("damage", [with_a_bad_page, lambda content: content[:-3000]])
def test_a_backup_never_copies_damage(whole, tmp_path, as_if_large, damage):
    (path := tmp_path / "study.db").write_bytes(damage(whole.path.read_bytes()))
    assert "is damaged" in run("backup", path, tmp_path / "copy.db", code=2).stderr
    assert list(files_in(tmp_path)) == ["study.db"]


def test_a_damaged_study_is_not_upgraded(tmp_path, as_if_large):
    (path := tmp_path / "old.db").write_bytes(with_a_bad_page(FORMAT_1))
    assert "is damaged" in run("status", path, code=2).stderr
    assert files_in(tmp_path) == {"old.db": with_a_bad_page(FORMAT_1)}


def test_a_backup_upgrades_neither_file_and_is_as_private_as_the_study(tmp_path):
    (path := tmp_path / "old.db").write_bytes(FORMAT_1)
    path.chmod(0o600)
    run("backup", path, copy := tmp_path / "copy.db")
    assert path.read_bytes() == FORMAT_1
    assert int.from_bytes(copy.read_bytes()[60:64]) == 1
    assert copy.stat().st_mode & 0o777 == 0o600
    assert Study(copy).report() == Study(path).report()


def places_of(path, table):
    """The offset of each 4 KB block of the table and its indexes, by SQLite's file format."""
    content = path.read_bytes()

    def number(at, size):
        return int.from_bytes(content[at : at + size])

    roots = "SELECT rootpage FROM sqlite_master WHERE tbl_name = ? AND rootpage"
    pages = [page for (page,) in query(path, roots, table)]
    for page in pages:
        start = (page - 1) * PAGE
        yield from range(start, start + PAGE, BLOCK)
        if content[start] in (2, 5):  # It points to further pages.
            cells = [number(start + 12 + 2 * at, 2) for at in range(number(start + 3, 2))]
            pages += [number(start + at, 4) for at in (8, *cells)]


def zero(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(BLOCK))


@pytest.mark.parametrize("table", ["items", "verdicts", "members", "sample", "strata", "labels"])
def test_a_zeroed_block_never_changes_a_figure(whole, tmp_path, as_if_large, table):
    path, right, seen = tmp_path / "study.db", whole.report(), Counter()
    content = whole.path.read_bytes()
    for start in places_of(whole.path, table):
        if any(content[start : start + BLOCK]):
            path.write_bytes(content)
            zero(path, start)
            seen[outcome(path, right)] += 1
    assert seen["error"]


def test_a_zeroed_block_inside_one_long_value(tmp_path, as_if_large):
    study = finished(tmp_path, population(5, remark="long " * 2500))
    content = study.path.read_bytes()
    zero(study.path, content.index(b"long " * 2000) + 100)
    assert outcome(study.path) == "error"
    assert "is damaged" in run("backup", study.path, tmp_path / "copy.db", code=2).stderr


def test_kept_counts_that_cannot_be_read_are_made_again(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LARGE_FROM", 1)
    study = Study(shutil.copy(whole.path, tmp_path))
    right = study.report()
    assert query(study.path, "UPDATE memo SET rows = '[[' || char(0, 0) RETURNING key")
    assert study.report() == right


def test_a_slow_check_is_put_off_only_by_our_own_commits(whole, tmp_path, as_if_large, monkeypatch):
    monkeypatch.setattr(wholeness, "_NOTICEABLE_SECONDS", 0)
    monkeypatch.setattr(wholeness, "_PAUSE_TIMES_COST", 10**9)
    block = next(places_of(whole.path, "verdicts"))
    idle, busy = (Study(shutil.copy(whole.path, tmp_path / name)) for name in ("idle", "busy"))
    wholeness.check(idle.path)
    zero(idle.path, block)
    assert outcome(idle.path) == "error"

    busy.invite("rater-a")
    zero(busy.path, block)
    wholeness.check(busy.path)
    monkeypatch.setattr(wholeness.time, "monotonic", lambda: float("inf"))
    with pytest.raises(AnnotatorError, match="damaged"):
        wholeness.check(busy.path)
