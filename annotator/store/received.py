"""Stores what a validated set says of the study that it came from."""

import json
from collections.abc import Iterable, Mapping

import msgspec
from sqlite_utils import Database

from annotator.domain.model import DrawHistory, Kind, SenderCount
from annotator.store.changes import as_json


def add_sender_counts(db: Database, counts: Iterable[SenderCount]) -> None:
    db.conn.executemany(
        """INSERT INTO main.sender_counts
           VALUES (?, (SELECT key FROM runs WHERE name = ?), ?, ?, ?, ?, ?, this_change(), ?)""",
        ((*count[:-2], json.dumps(count.slices), json.dumps(count.verdicts)) for count in counts),
    )


def load_sender_counts(db: Database) -> list[SenderCount]:
    rows = db.execute(
        """SELECT stratum, name, kind, responded, sent, unsent, slices, verdicts
           FROM sender_counts LEFT JOIN main.runs ON runs.key = run"""
    )
    found = [(*row[:-2], *map(json.loads, row[-2:])) for row in rows]
    return msgspec.convert(found, list[SenderCount], strict=False)


def add_histories(db: Database, histories: Mapping[int, DrawHistory]) -> None:
    db.conn.executemany(
        "INSERT INTO main.draw_histories VALUES (?, ?, ?, ?, ?, ?, ?, this_change())",
        ((item, *history) for item, history in histories.items()),
    )


def load_histories(db: Database) -> dict[int, DrawHistory]:
    rows = db.execute(f"SELECT item, {', '.join(DrawHistory._fields)} FROM draw_histories")
    return {item: DrawHistory(*history) for item, *history in rows}


def received_runs(db: Database) -> set[str]:
    """Return the runs that came as a validated set."""
    query = "SELECT name FROM runs WHERE key IN (SELECT run FROM sender_counts)"
    return {name for (name,) in db.execute(query)}


def add_outcomes(db: Database, outcomes: Mapping[int, bool]) -> None:
    query = "INSERT INTO main.sent_outcomes VALUES (?, ?, this_change())"
    db.conn.executemany(query, outcomes.items())


def load_outcomes(db: Database) -> dict[int, bool]:
    """Return, by item, whether the sender found that it fails."""
    return {
        item: bool(fails) for item, fails in db.execute("SELECT item, fails FROM sent_outcomes")
    }


def labels_left_in_set(db: Database) -> bool:
    """Return whether a validated set gave outcomes, and none of its labels has been imported."""
    query = """WITH sent AS (SELECT item FROM sent_outcomes JOIN sample USING (item))
               SELECT EXISTS (SELECT 1 FROM sent)
                  AND NOT EXISTS (SELECT 1 FROM labels WHERE item IN sent)
                  AND NOT EXISTS (SELECT 1 FROM rulings WHERE item IN sent)"""
    return bool(db.execute(query).fetchone()[0])


def add_caveats(db: Database, runs: Iterable[str], caveats: Iterable[msgspec.Struct]) -> None:
    names = json.dumps(list(runs))
    db.conn.executemany(
        """INSERT INTO main.caveats SELECT key, ?, this_change() FROM runs
           WHERE name IN (SELECT value FROM json_each(?))""",
        ((as_json(caveat), names) for caveat in caveats),
    )


def load_caveats(db: Database) -> list[str]:
    """Return each caveat once, as the JSON of its code and facts."""
    return list(dict.fromkeys(text for (text,) in db.execute("SELECT text FROM caveats")))


def names_of_received_judges(db: Database) -> list[tuple[int, str]]:
    """Return each judge that came with a caveat, under every name that it has had."""
    return db.execute(
        """WITH had AS (
               SELECT judge, version_numbers.name, coalesce(own_version, version) AS version
               FROM version_numbers JOIN judges ON key = judge WHERE judge IN (
                   SELECT judge FROM gradings WHERE change IN (SELECT change FROM caveats)))
           SELECT judge, name FROM had UNION SELECT judge, name || '@' || version FROM had"""
    ).fetchall()


def sets_taken_unweighted(db: Database) -> list[str]:
    """Return the validated sets that the first release imported, unless one has its weights now."""
    query = """SELECT DISTINCT name FROM sources WHERE format = 'validated set' AND change = 0
               AND NOT EXISTS (SELECT 1 FROM main.sender_counts WHERE change NOT IN undone)"""
    return [name for (name,) in db.execute(query)]


def count_responses(db: Database, run: str, kind: Kind | None) -> int:
    query = """SELECT count(*) FROM items
               WHERE run = (SELECT key FROM runs WHERE name = ?) AND kind = ? AND responded"""
    return int(db.execute(query, [run, kind]).fetchone()[0])


def changed_since_received(db: Database) -> tuple[str, Kind, int] | None:
    """Return a run and kind whose items are no longer those that a set sent, and that set's import.

    Items that are added would count twice, and one whose kind is corrected would lose its weight.
    """
    found: tuple[str, Kind, int] | None = db.execute(
        """SELECT name, kind, min(change) FROM sender_counts AS given JOIN runs ON runs.key = run
           WHERE responded GROUP BY run, kind
           HAVING sum(unsent) AND sum(sent) <> (
               SELECT count(*) FROM items WHERE run = given.run AND kind = given.kind AND responded
           )"""
    ).fetchone()
    return found
