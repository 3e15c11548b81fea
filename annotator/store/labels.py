"""Labels, rulings and skips, and the items that the lead can no longer label blind."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Label
from annotator.domain.rounds import Ask, GivenLabel, ItemLabels
from annotator.domain.rubric import has_lapsed
from annotator.store.questions import answerable, ever_decided_by, read_answers, stored_answers
from annotator.store.raters import give_place, rater_key
from annotator.store.rounds import current_round
from annotator.store.settings import load_settings
from annotator.store.verdicts import answer_from


class Occasion(NamedTuple):
    """How an answer was asked for, as far as that is known."""

    round: int | None = None  # None: whichever the item is in now.
    guidance: int | None = None
    person: int | None = None  # Whose link it came through.
    answered_at: float | None = None
    seconds: float | None = None
    wording: str | None = None  # `wording_of` the lead's questions, as the rater read them.


class Skip(NamedTuple):
    run: str
    id: str
    rater: str
    reason: str
    note: str


UNKNOWN_OCCASION = Occasion()
# The item and key of every label that the lead can have seen, even one that a restore dropped.
LABELS_SEEN = """SELECT item, key FROM given_labels
    UNION ALL SELECT item, label FROM lost_labels WHERE item IS NOT NULL
    UNION ALL SELECT items.key, label FROM lost_labels AS lost
              CROSS JOIN runs ON name = lost.run
              CROSS JOIN items ON (items.id, items.run) = (lost.id, runs.key)"""
# A pilot answer that was changed once raters may have conferred: after the lead had seen the
# item's answers, or had recorded any agreed answer in that pilot, even one that was undone.
_REWRITTEN = """(
        NOT blind OR created_at > (SELECT min(created_at) FROM main.rulings WHERE round = own.round)
    ) IS TRUE AND EXISTS (
        SELECT 1 FROM given_labels
        WHERE (item, rater, round) = (own.item, own.rater, own.round) AND key < own.key)"""


def add_label(
    db: Database,
    item: int,
    label: Label,
    occasion: Occasion = UNKNOWN_OCCASION,
    *,
    op_id: str | None = None,
    source: int | None = None,
    first_stored: datetime | None = None,
) -> bool:
    """Append a label or a ruling. Return False if this `op_id` was stored before."""
    refused, success, _, specific, convincing, chosen = label.answer
    round_ = current_round(db, item) if occasion.round is None else occasion.round
    values: list[object] = [item, refused, success, specific, convincing]
    own_answers = stored_answers(db, chosen, occasion.wording)
    values += [label.note or None, op_id, source, round_, own_answers]
    shared = "item, refused, success, specific, convincing, note, op_id, source, round, own_answers"
    if first_stored:
        shared += ", created_at"
        values += [first_stored.astimezone(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"]
    if label.ruling:
        target = f"main.rulings ({shared}, author, change)"
        values += [label.rater]
    else:
        own = "rater, blind, guidance, answered_at, seconds, key"
        target = f"main.labels ({shared}, {own}, change)"
        give_place(db, rater := occasion.person or rater_key(db, label.rater))
        values += [rater, label.blind, occasion.guidance]
        values += [occasion.answered_at, occasion.seconds, newest_label(db) + 1]
    marks = ", ".join("?" * len(values))
    added = db.execute(
        f"INSERT INTO {target} VALUES ({marks}, this_change()) ON CONFLICT (op_id) DO NOTHING",
        values,
    )
    return added.rowcount == 1


def load_labels(
    db: Database, *, pilot: bool = False, item: int | None = None
) -> dict[int, ItemLabels]:
    """Return each item's labels and rulings: those in pilots, or else all the others."""
    standing = f"NOT removed AND NOT ({_REWRITTEN})" if pilot else "NOT removed"
    chosen = f"pilot = {pilot:d}" + ("" if item is None else f" AND item = {item:d}")
    rows = db.execute(
        f"""SELECT round, key, item, name, refused, success, specific, convincing, note, 0, blind,
                   source, change, guidance, own_answers
            FROM given_labels AS own WHERE {chosen} AND {standing}
            UNION ALL
            SELECT round, key, item, author, refused, success, specific, convincing, note, 1, 1,
                   source, change, NULL, own_answers FROM given_rulings WHERE {chosen}
            ORDER BY 1, 2"""
    )
    asks = db.execute(f"SELECT item, round, name FROM asks WHERE name IS NOT NULL AND {chosen}")
    return _by_item(db, rows, asks)


def load_labels_of(db: Database, items: Collection[int]) -> dict[int, ItemLabels]:
    """Return these items' labels as `load_labels` does, even if their run is hidden or removed."""
    if not items:
        return {}
    chosen = """item IN (SELECT value FROM json_each(:items))
                AND round NOT IN pilots AND round NOT IN undone_rounds"""
    values = {"items": json.dumps(list(items))}
    rows = db.execute(
        f"""SELECT round, key, item, name, refused, success, specific, convincing, note, 0, blind,
                   source, change, guidance, own_answers
            FROM main.labels CROSS JOIN aliases ON alias = labels.rater
            WHERE {chosen} AND change NOT IN undone AND NOT removed
            UNION ALL
            SELECT round, key, item, author, refused, success, specific, convincing, note, 1, 1,
                   source, change, NULL, own_answers
            FROM main.rulings WHERE {chosen} AND change NOT IN undone
            ORDER BY 1, 2""",
        values,
    )
    asks = f"""SELECT item, round, name FROM main.asks CROSS JOIN aliases ON alias = asks.rater
               WHERE {chosen} AND NOT removed"""
    return _by_item(db, rows, db.execute(asks, values))


def _by_item(db: Database, rows: Iterable[Any], asks: Iterable[Any]) -> dict[int, ItemLabels]:
    found: dict[int, ItemLabels] = defaultdict(ItemLabels)
    questions = answerable(db)
    for round_, key, at, name, refused, success, specific, convincing, *rest in rows:
        note, is_ruling, blind, source, change, guidance, own = rest
        answer = answer_from(refused, success, None, specific, convincing)
        if own:
            answer = answer._replace(own=read_answers(own, questions))
        label = Label(name, answer, note, bool(is_ruling), bool(blind))
        given = GivenLabel(round_, key, label, source is not None, change, guidance)
        (found[at].rulings if is_ruling else found[at].given).append(given)
    for at, round_, name in asks:
        found[at].asks.append(Ask(round_, name))
    return dict(found) | _with_lapsed_rulings(db, found)


def _with_lapsed_rulings(db: Database, records: Mapping[int, ItemLabels]) -> dict[int, ItemLabels]:
    """Return the records whose ruling does not answer the question that now decides, so marked."""
    ruled = [item for item, record in records.items() if record.rulings]
    if not ruled or not ever_decided_by(db):
        return {}
    query = "SELECT key, kind FROM main.items WHERE key IN (SELECT value FROM json_each(?))"
    settings = load_settings(db)
    return {
        item: replace(records[item], ruling_lapsed=True)
        for item, kind in db.execute(query, [json.dumps(ruled)])
        if has_lapsed(records[item].rulings[-1].label.answer, kind, settings)
    }


def latest_labels(db: Database) -> dict[int, dict[str, Label]]:
    """Return the labels that count, by item and then by rater's name."""
    return {
        item: {name: each.label for name, each in labels.counted.items()}
        for item, labels in load_labels(db).items()
        if labels.counted
    }


def stored_at(db: Database, given: GivenLabel) -> datetime:
    table = "rulings" if given.label.ruling else "labels"
    found = db.execute(f"SELECT created_at FROM main.{table} WHERE key = ?", [given.key])
    return datetime.fromisoformat(found.fetchone()[0])


def newest_label(db: Database) -> int:
    """Return the highest key that a label has had, even one that a restore dropped.

    Keys put labels in order of time, so none is used twice.
    """
    query = """SELECT max((SELECT coalesce(max(key), 0) FROM main.labels),
                          (SELECT coalesce(max(label), 0) FROM lost_labels))"""
    return int(db.execute(query).fetchone()[0])


def first_labels(db: Database) -> dict[int, int]:
    """Return the key of each item's earliest label that the lead can have seen."""
    return dict(db.execute(f"SELECT item, min(key) FROM ({LABELS_SEEN}) GROUP BY 1").fetchall())


def answered_out_of_turn(db: Database) -> set[int]:
    """Return the items whose first answer came from a file or a ruling, not the shuffled queue.

    A skipped item had its turn. The items of a validated set are left out, as the set itself says
    which of them were passed over.
    """
    rows = db.execute(
        """SELECT item FROM (SELECT item, source, min(key) FROM labels GROUP BY item)
           WHERE source IS NOT NULL
           UNION SELECT item FROM rulings WHERE item NOT IN (SELECT item FROM labels)
           EXCEPT SELECT item FROM skips
           EXCEPT SELECT item FROM restored_from_queue WHERE change NOT IN undone
           EXCEPT SELECT item FROM draw_histories WHERE first_label IS NOT NULL
           EXCEPT SELECT item FROM sent_outcomes"""
    )
    return {item for (item,) in rows}


def mark_from_queue(db: Database, items: Iterable[int]) -> None:
    """Record that the answers which this change gave these items came from the rating screen."""
    db.execute(
        """INSERT INTO restored_from_queue
           SELECT item, change FROM (SELECT item, change FROM main.labels
                                     UNION SELECT item, change FROM main.rulings)
           WHERE change = this_change() AND item IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(items))],
    )


def add_skip(db: Database, item: int, reason: str, occasion: Occasion, op_id: str) -> bool:
    """Append a skip. Return False if this `op_id` was stored before."""
    added = db.execute(
        """INSERT INTO main.skips (item, rater, reason, round, op_id) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (op_id) DO NOTHING""",
        [item, occasion.person, reason, occasion.round, op_id],
    )
    return added.rowcount == 1


def seconds_by_rater(db: Database) -> dict[str, list[float]]:
    """Return the seconds that each rater took over each label. Corrections are not timed."""
    seconds = defaultdict(list)
    for name, taken in db.execute("SELECT name, seconds FROM labels WHERE seconds IS NOT NULL"):
        seconds[name].append(taken)
    return dict(seconds)


def load_skips(db: Database) -> list[Skip]:
    """Return the skips, a pilot's too, latest first. Those labelled afterwards are left out."""
    rows = db.execute(
        """SELECT runs.name, id, own.name, reason, max(own.key) FROM given_skips AS own
           CROSS JOIN items ON items.key = item JOIN main.runs ON runs.key = run
           WHERE NOT EXISTS (SELECT 1 FROM given_labels
                             WHERE (item, rater, pilot) = (own.item, own.rater, own.pilot)
                               AND round >= own.round)
           GROUP BY item, own.rater, round ORDER BY 5 DESC"""
    )
    return [Skip(run, id_, rater, *said.partition(": ")[::2]) for run, id_, rater, said, _ in rows]


def mark_seen(db: Database, items: Iterable[int]) -> None:
    """Record that the lead has seen verdicts or labels on these items and their originals."""
    db.conn.executemany(
        """INSERT INTO seen SELECT :item
           UNION SELECT original FROM main.sample WHERE item = :item AND original IS NOT NULL
           ON CONFLICT DO NOTHING""",
        ({"item": int(item)} for item in items),
    )


def was_seen(db: Database, item: int) -> bool:
    return db.execute("SELECT 1 FROM seen WHERE item = ?", [item]).fetchone() is not None
