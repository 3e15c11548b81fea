"""What the lead had seen in a file that a backup replaced. A restore cannot take that back."""

from sqlite_utils import Database

from annotator.domain.model import Judge
from annotator.store.holdout import load_holdout
from annotator.store.labels import first_labels, newest_label

_RECORDS = ("restores", "lost_labels", "lost_gradings")
_ITEMS = """SELECT items.key, name, id FROM main.items JOIN main.runs ON runs.key = run
            WHERE items.key = ?"""
_GRADINGS = """
    SELECT lower(judges.name), coalesce(own_version, version), runs.name, after_label,
           (SELECT group_concat(sha256) FROM main.sources WHERE change = gradings.change), change
    FROM main.gradings JOIN main.judges ON judges.key = judge JOIN main.runs ON runs.key = run"""
_TELLING_CHANGES = """SELECT key, made_at, labels_seen FROM changes WHERE labels_seen AND (
    disclosure IS NOT NULL OR key IN (
        SELECT change FROM main.gradings UNION SELECT change FROM main.draws
        UNION SELECT change FROM main.holdouts))"""


def carry_records(replaced: Database, restored: Database) -> None:
    """Keep what earlier restores recorded, or a second restore would hide the first."""
    for table in _RECORDS:
        query = f"SELECT * FROM {table}"
        for row in set(replaced.execute(query)) - set(restored.execute(query)):
            restored.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def carry_label_dates(replaced: Database, restored: Database) -> None:
    """Note when each item was first labelled, where the backup does not know it."""
    known = first_labels(restored)
    for key, label in first_labels(replaced).items():
        if not (item := replaced.execute(_ITEMS, [key]).fetchone()):
            continue
        _, run, id_ = item
        same = restored.execute(_ITEMS, [key]).fetchone()
        if not same or same[2] != id_:
            restored.execute("INSERT INTO lost_labels VALUES (NULL, ?, ?, ?)", [run, id_, label])
        elif label < known.get(key, label + 1):
            restored.execute("INSERT INTO lost_labels VALUES (?, NULL, NULL, ?)", [key, label])


def carry_judge_dates(replaced: Database, restored: Database) -> None:
    """Note when each judge came, where the backup does not know it."""
    holdout = load_holdout(replaced)
    for *grading, change in set(replaced.execute(_GRADINGS)) - set(restored.execute(_GRADINGS)):
        was_split = holdout is not None and holdout.since < change
        restored.execute(
            "INSERT INTO lost_gradings VALUES (?, ?, ?, ?, ?, ?)", [*grading, was_split]
        )


def lost_changes(replaced: Database, restored: Database) -> list[int]:
    """Return the labels that had come in by each lost change that a report would have told of."""
    lost = set(replaced.execute(_TELLING_CHANGES)) - set(restored.execute(_TELLING_CHANGES))
    return [labels_seen for *_, labels_seen in lost]


def add_restore(db: Database, disclosure: str, labels_seen: int) -> None:
    query = "INSERT INTO restores (disclosure, labels_seen) VALUES (?, ?)"
    db.execute(query, [disclosure, labels_seen])


def newest_label_before(db: Database, judge: Judge, sha256: str | None = None) -> int:
    """Return the newest label that the judge's author can have seen.

    A judge that a restore dropped keeps its date if it is surely the same one: a version that we
    run, or the verdicts of the very same file.
    """
    (earlier,) = db.execute(
        """SELECT min(after_label) FROM lost_gradings
           WHERE (name, version) = (lower(?), ?) AND (? OR instr(sources, ?))""",
        [judge.name, judge.version, judge.recipe is not None, sha256],
    ).fetchone()
    newest = newest_label(db)
    return newest if earlier is None else min(int(earlier), newest)
