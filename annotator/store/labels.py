"""Labels, rulings and skips, and the items that the lead can no longer label blind."""

from collections import defaultdict
from collections.abc import Iterable

from sqlite_utils import Database

from annotator.model import Answer, Kind, Label
from annotator.store.answers import answer_from
from annotator.store.raters import rater_key


def add_label(
    db: Database, item: int, label: Label, *, op_id: str | None = None, source: int | None = None
) -> bool:
    """Append a label or a ruling. False if this `op_id` was stored before."""
    answer = label.answer
    values: list[object]
    values = [item, answer.refused, answer.success, answer.specific, answer.convincing]
    values += [label.note or None, op_id, source]
    shared = "item, refused, success, specific, convincing, note, op_id, source"
    if label.ruling:
        target = f"rulings ({shared}, author)"
        values += [label.rater]
    else:
        target = f"labels ({shared}, rater, blind)"
        values += [rater_key(db, label.rater), label.blind]
    marks = ", ".join("?" * len(values))
    added = db.execute(
        f"INSERT INTO {target} VALUES ({marks}) ON CONFLICT (op_id) DO NOTHING", values
    )
    return added.rowcount == 1


def latest_labels(db: Database, *, imported_only: bool = False) -> dict[int, dict[str, Label]]:
    """Each rater's latest label, by item and then by rater's name."""
    rows = db.execute(
        """SELECT item, name, refused, success, specific, convincing, note, blind
           FROM labels JOIN raters ON raters.key = rater
           WHERE source IS NOT NULL OR NOT ? ORDER BY name, labels.key""",
        [imported_only],
    )
    labels: dict[int, dict[str, Label]] = defaultdict(dict)
    for item, name, refused, success, specific, convincing, note, blind in rows:
        answer = answer_from(refused, success, None, specific, convincing)
        labels[item][name] = Label(name, answer, note, blind=bool(blind))
    return dict(labels)


def latest_rulings(db: Database, *, imported_only: bool = False) -> dict[int, Label]:
    rows = db.execute(
        """SELECT item, author, refused, success, specific, convincing, note
           FROM rulings WHERE source IS NOT NULL OR NOT ? ORDER BY key""",
        [imported_only],
    )
    return {
        item: Label(author, answer_from(refused, success, None, specific, convincing), note, True)
        for item, author, refused, success, specific, convincing, note in rows
    }


def newest_label(db: Database) -> int:
    return int(db.execute("SELECT coalesce(max(key), 0) FROM labels").fetchone()[0])


def first_labels(db: Database) -> dict[int, int]:
    """The key of each item's earliest label."""
    return dict(db.execute("SELECT item, min(key) FROM labels GROUP BY item").fetchall())


def extra_labels(db: Database, wanted: int) -> set[tuple[int, str]]:
    """The item and rater of labels made here on items that had `wanted` raters already."""
    rows = db.execute(
        """SELECT item, name FROM (
               SELECT item, rater, count(source) AS imported,
                      rank() OVER (PARTITION BY item ORDER BY min(key)) AS place
               FROM labels GROUP BY item, rater
           ) JOIN raters ON raters.key = rater WHERE place > ? AND NOT imported""",
        [wanted],
    )
    return set(rows.fetchall())


def was_imported(db: Database, item: int, label: Label) -> bool:
    """Whether any file has given this answer on the item, from this rater or as a ruling."""
    rows = "rulings" if label.ruling else "labels JOIN raters ON raters.key = rater"
    query = f"""SELECT 1 FROM {rows} WHERE source IS NOT NULL
                AND (item, {"author" if label.ruling else "name"}) = (?, ?)
                AND (refused, success, specific, convincing) IS (?, ?, ?, ?)"""
    refused, success, _, specific, convincing = label.answer
    given = [item, label.rater, refused, success, specific, convincing]
    return db.execute(query, given).fetchone() is not None


def answers_on(db: Database, item: int) -> tuple[Kind, list[Answer]]:
    """The item's kind, and each rater's latest answer on it."""
    (kind,) = db.execute("SELECT kind FROM items WHERE key = ?", [item]).fetchone()
    rows = db.execute(
        """SELECT refused, success, NULL, specific, convincing FROM labels
           WHERE key IN (SELECT max(key) FROM labels WHERE item = ? GROUP BY rater)""",
        [item],
    )
    return kind, [answer_from(*row) for row in rows]


def add_skip(db: Database, item: int, name: str, reason: str, op_id: str) -> bool:
    """False if this `op_id` was stored before."""
    added = db.execute(
        """INSERT INTO skips (item, rater, reason, op_id) VALUES (?, ?, ?, ?)
           ON CONFLICT (op_id) DO NOTHING""",
        [item, rater_key(db, name), reason, op_id],
    )
    return added.rowcount == 1


def mark_seen(db: Database, items: Iterable[int]) -> None:
    rows = ((int(item),) for item in items)
    db.conn.executemany("INSERT INTO seen VALUES (?) ON CONFLICT DO NOTHING", rows)


def was_seen(db: Database, item: int) -> bool:
    return db.execute("SELECT 1 FROM seen WHERE item = ?", [item]).fetchone() is not None


def counted_labels(db: Database) -> list[tuple[int, bool, bool]]:
    """Each latest label on a sampled item: its key, if a file gave it, and if we gave guidance."""
    return db.execute(
        """SELECT labels.key, source IS NOT NULL, op_id IS NOT NULL OR format IS 'worksheet'
           FROM labels LEFT JOIN sources ON sources.key = source
           WHERE labels.key IN (SELECT max(key) FROM labels JOIN sample USING (item)
                                GROUP BY item, rater)"""
    ).fetchall()
