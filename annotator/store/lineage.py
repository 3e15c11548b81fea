"""What one copy of a study holds that another does not. Rows keep their keys in every copy."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from sqlite_utils import Database

from annotator.store.raters import add_person, link_holder, removed_names

# Keys are used again after a restore, so a row is known by its key and its time.
Stamp = tuple[int, str]


class Link(NamedTuple):
    sha256: str
    name: str
    handle: str
    invited_at: float | None


def stamps(db: Database, table: Literal["labels", "rulings"]) -> set[Stamp]:
    """The time follows the answer in a row, so a row whose end was cut off has none."""
    return set(db.execute(f"SELECT key, created_at FROM main.{table} WHERE julianday(created_at)"))


def change_stamps(db: Database) -> dict[Stamp, str]:
    """What each change did, but for rulings, which go with the labels."""
    rows = db.execute(
        """SELECT key, made_at, what FROM changes WHERE undone_by IS NULL
             AND key NOT IN (SELECT change FROM main.rulings WHERE source IS NULL) ORDER BY key"""
    )
    return {(key, made_at): what for key, made_at, what in rows}


def working_links(db: Database) -> list[Link]:
    rows = db.execute("SELECT sha256, invited_at FROM links JOIN people ON rater = person")
    return [
        Link(sha256, *holder, invited_at)
        for sha256, invited_at in rows.fetchall()
        if (holder := link_holder(db, sha256))
    ]


def keep_only_links(db: Database, links: Sequence[Link]) -> None:
    """No link that either copy has revoked works afterwards."""
    kept = {link.sha256 for link in links}
    ended = [row for row in db.execute("SELECT sha256 FROM links") if row[0] not in kept]
    db.conn.executemany("UPDATE links SET revoked = 1 WHERE sha256 = ?", ended)
    handles, removed = dict(db.execute("SELECT handle, rater FROM people")), removed_names(db)
    for sha256, name, handle, invited_at in links:
        if handle not in handles and name not in removed:
            handles[handle] = add_person(db, name, handle, invited_at)
        if handle in handles:
            add = "INSERT INTO links (sha256, person) VALUES (?, ?) ON CONFLICT DO NOTHING"
            db.execute(add, [sha256, handles[handle]])


def seen_items(db: Database) -> list[tuple[int, str]]:
    return db.execute("SELECT key, id FROM seen JOIN main.items ON key = item").fetchall()


def add_seen_items(db: Database, items: Collection[tuple[int, str]]) -> None:
    db.conn.executemany(
        "INSERT OR IGNORE INTO seen SELECT key FROM main.items WHERE key = ? AND id = ?", items
    )
