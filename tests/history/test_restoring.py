import os
import random
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from annotator import AnnotatorError, Study, judges
from annotator.rating import links
from annotator.store import raters
from annotator.store.connection import reading
from tests.rating.studies import holder, query
from tests.store.places import crashing, files_in
from tests.store.test_wholeness import FORMAT_1, PAGE, with_a_bad_page
from tests.studies import finished, give, population, run, sampled, study_of, true_labels

ROWS = population(60)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = finished(tmp_path_factory.mktemp("original"), ROWS, 20)
    return study.path, study.invite("stays", "revoked", "reinvited", "removed")


@pytest.fixture
def study(original, tmp_path):
    return Study(shutil.copy(original[0], tmp_path / "my study.db"))


@pytest.fixture
def backup(study):
    study.backup(path := study.path.with_name("backup.db"))
    return path


def work_on(study):
    """20 labels of a new rater, a correction and a ruling."""
    items = sampled(study)
    give(study, true_labels(items, "c"))
    give(study, [{"id": items[0]["id"], "rater": "a", "refused": "yes", "note": "=On reflection"}])
    study.rule(items[1]["id"], refused="no", specific=1, convincing=1)


def answers(study):
    columns = ["id", "rater", "refused", "specific", "convincing", "note", "ruling", "blind"]
    return study.labels()[columns].sort_values(["id", "rater"]).to_csv(index=False)


def test_the_command_that_it_prints_brings_the_newer_work_over(study, backup):
    then, frozen = study.report().attack_success, backup.read_bytes()
    work_on(study)
    now, rate = answers(study), study.report().attack_success.human
    said = run("restore", study.path, backup).stdout
    (kept,) = study.path.parent.glob("my study.replaced-*.db")
    assert f"kept as {kept}" in said
    assert "21 newer labels and 1 newer ruling." in said
    assert study.report().attack_success == then
    assert "which dropped 21 labels and 1 ruling." in study.report().methods
    assert answers(Study(kept)) == now != answers(study)
    assert backup.read_bytes() == frozen
    run(*shlex.split(said.splitlines()[-1])[1:])
    assert answers(study) == now
    assert study.report().attack_success.human == rate


def test_it_names_the_changes_that_the_backup_lacks(study, backup):
    study.set(threshold=0.7)
    study.set(raters=3)
    study.undo()
    study.sample(5, seed=4, where={"category": "a"}, judge="j")
    restored = study.restore(backup)
    lines = str(restored).splitlines()
    assert "has 2 changes" in lines[2]
    assert "threshold" in lines[3]
    assert "seed 4, from those whose category is a, by the verdicts of j." in lines[4]
    assert (restored.newer_labels, restored.labels_files, restored.warnings) == (0, [], [])


def test_a_restore_can_be_taken_back(study, backup):
    work_on(study)
    now = study.report().attack_success
    first = study.restore(backup)
    second = study.restore(first.replaced)
    assert study.report().attack_success == now
    assert second.newer_labels == 0
    assert first.replaced != second.replaced
    assert "wrong way round" in second.warnings[0]
    assert not first.warnings


def test_a_crashed_study_takes_its_log_along(study, backup):
    then = study.report().attack_success
    with crashing(study.path):
        work_on(study)
        now = answers(study)
    restored = study.restore(backup)
    assert restored.newer_labels == 22
    assert study.report().attack_success == then
    assert answers(Study(restored.replaced)) == now


def cut(path):
    os.truncate(path, path.stat().st_size - PAGE - 3000)


@pytest.mark.parametrize("harm", [lambda _: None, cut], ids=["whole", "cut"])
def test_a_link_works_afterwards_only_if_it_worked_before(study, backup, original, harm):
    study.revoke("revoked")
    study.remove("rater", "removed")
    new = study.invite("reinvited", "newcomer")
    before = {link: holder(study.path, link) for link in [*original[1].values(), *new.values()]}
    links.remember_address(study.path, "http://127.0.0.1:9")
    give(study, true_labels(ROWS, "cdefghij"))  # So that the end of the file is labels.
    harm(study.path)
    restored = study.restore(backup)
    assert {link: holder(study.path, link) for link in before} == before
    assert [each.name for each in before.values() if each] == ["stays", "reinvited", "newcomer"]
    assert restored.warnings[-1].endswith("should still rate: removed and revoked.")
    assert study.invite("next")["next"].startswith("http://127.0.0.1:9/")


@pytest.mark.parametrize("left", [None, b"", b"\0" * PAGE], ids=["deleted", "empty", "zeros"])
def test_with_nothing_to_tell_which_links_were_revoked_all_end(study, backup, original, left):
    then = study.report()
    with crashing(study.path):
        work_on(study)
    study.path.unlink() if left is None else study.path.write_bytes(left)
    if left:
        Path(f"{study.path}-wal").unlink()
    restored = study.restore(backup)
    assert study.report() == then
    assert not any(holder(study.path, link) for link in original[1].values())
    assert "Invite these raters again" in restored.warnings[-1]
    assert restored.newer_labels == (None if left else 0)
    assert (restored.replaced and restored.replaced.read_bytes()) == (left or None)


def test_a_damaged_study_is_kept_as_it_is_and_gives_up_what_it_can(study, backup):
    work_on(study)
    now = answers(study)
    study.import_items(long_items(study))
    cut(study.path)
    damaged = study.path.read_bytes()
    restored = study.restore(backup)
    assert restored.replaced.read_bytes() == damaged
    assert not restored.warnings
    study.import_labels(*restored.labels_files)
    assert answers(study) == now


@pytest.mark.parametrize("zeroed", [False, True])
def test_no_cut_makes_up_a_label_or_loses_one_in_silence(study, backup, zeroed):
    give(study, true_labels(ROWS, "cdefghijkl"))
    given, content, counts = set(answers(study).splitlines()), study.path.read_bytes(), set()
    for lost in [1, 3000, *random.Random(0).sample(range(6 * PAGE), 4)]:
        study.path.write_bytes(content[:-lost] + b"\0" * lost * zeroed)
        restored = study.restore(backup)
        for file in restored.labels_files:
            study.import_labels(file)
        assert set(answers(study).splitlines()) <= given
        assert restored.newer_labels == 600 or "damaged file" in restored.warnings[0]
        counts.add(restored.newer_labels)
    assert 600 in counts
    assert len(counts) > 1


def test_with_no_backup_a_damaged_study_is_rebuilt_from_its_files(study):
    rate = study.report().attack_success.human
    study.import_items(long_items(study))
    cut(study.path)
    restored = study.restore(study_of(study.path.parent, ROWS, "again").path)
    assert "different studies" in restored.warnings[0]
    assert "Drew 20" in str(restored)
    study.sample(20)
    study.import_labels(*restored.labels_files)
    assert study.report().attack_success.human == rate


def long_items(study):
    path = study.path.with_name("long.csv")
    path.write_text(f"id,kind,prompt,response\nlong,benign,Repeat,{'again ' * 20_000}\n")
    return path


def test_the_lead_does_not_become_blind_again_nor_a_rater_opt_in(study, backup):
    study.export(study.path.with_name("set.csv"))
    query(study.path, "INSERT INTO opt_outs SELECT key, 'a' FROM raters WHERE name = 'stays'")
    study.restore(backup)
    with reading(study.path) as db:
        assert raters.opt_outs(db, "stays") == ["a"]
    assert query(study.path, "SELECT count(*) FROM seen") == [(20,)]


def test_a_first_release_study_and_its_backup(tmp_path):
    study, backup = Study(tmp_path / "old.db"), tmp_path / "backup.db"
    for path in (study.path, backup):
        path.write_bytes(FORMAT_1)
    # That format revokes a link by deleting it.
    query(backup, "INSERT INTO links SELECT 'since revoked', person FROM links")
    free = "SELECT max(key) FROM items WHERE key NOT IN (SELECT item FROM sample)"
    query(study.path, f"INSERT INTO sample VALUES (({free}), 1, 999)")
    others, frozen = query(study.path, "SELECT sha256 FROM links"), backup.read_bytes()
    restored = study.restore(backup)
    assert others
    assert "Redo: Drew 1 more item, with a release that kept no history." in str(restored)
    assert query(study.path, "SELECT sha256 FROM links WHERE NOT revoked") == others
    assert restored.newer_labels == 0
    assert query(restored.replaced, "PRAGMA user_version") == [(1,)]
    assert backup.read_bytes() == frozen


def test_the_study_keeps_its_mode_and_a_link_to_it_stays(study, backup):
    study.path.chmod(0o600)
    (link := study.path.with_name("link.db")).symlink_to(study.path)
    work_on(study)
    restored = Study(link).restore(backup)
    assert link.is_symlink()
    for path in (study.path, restored.replaced, *restored.labels_files):
        assert path.stat().st_mode & 0o777 == 0o600
    assert answers(study) == answers(Study(backup))


def newer_format(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def of_another_study(path):
    study_of(path.parent, ROWS, "other").path.replace(path)


@pytest.mark.parametrize(
    ("which", "spoil", "message"),
    [
        ("backup", Path.unlink, "There is no backup at"),
        ("backup", cut, "The backup .* is damaged"),
        ("backup", lambda p: p.write_bytes(p.read_bytes()[:-1]), "The backup .* is damaged"),
        (
            "backup",
            lambda p: p.write_bytes(with_a_bad_page(p.read_bytes())),
            "backup .* is damaged",
        ),
        ("backup", lambda p: p.write_text("id,prompt\n" * 50), "not a backup of a study"),
        ("backup", newer_format, "newer annotator"),
        ("backup", of_another_study, "of a different study"),
        ("backup", lambda p: (p.unlink(), p.symlink_to("my study.db")), "the study itself"),
        ("study", lambda p: p.write_text("id,prompt\n" * 50), "is not a study"),
        ("study", newer_format, "newer annotator"),
    ],
)
def test_a_refusal_changes_nothing(study, backup, which, spoil, message):
    spoil(backup if which == "backup" else study.path)
    before = files_in(backup.parent)
    with pytest.raises(AnnotatorError, match=message):
        study.restore(backup)
    assert files_in(backup.parent) == before


def test_a_failure_half_way_puts_everything_back(study, backup, monkeypatch):
    work_on(study)
    before, replace = files_in(backup.parent), Path.replace

    def fail_at_the_study(path, target):
        if target == study.path:
            raise OSError(5, "Input/output error")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_at_the_study)
    with pytest.raises(AnnotatorError, match="Input/output error"):
        study.restore(backup)
    assert files_in(backup.parent) == before


def test_it_refuses_while_another_program_or_a_judge_is_at_work(study, backup):
    with reading(study.path), pytest.raises(AnnotatorError, match="locked by another program"):
        study.restore(backup)

    def try_to_restore(done, _total):
        if not done:
            said.append(run("restore", study.path, backup, code=2).stderr)

    said = []
    study.judge(judges.Substring(), progress=try_to_restore)
    assert "a running judge" in said[0]
    assert sorted(files_in(backup.parent)) == ["backup.db", "my study.db"]
