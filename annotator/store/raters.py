"""Raters: their names, links, attendance and opt-outs."""

from typing import NamedTuple

from sqlite_utils import Database


class Attendance(NamedTuple):
    name: str
    has_link: bool
    invited_at: float | None
    active_at: float | None
    released: bool


def attendance(db: Database) -> list[Attendance]:
    rows = db.execute(
        """SELECT name, EXISTS (SELECT 1 FROM links WHERE person = name),
                  invited_at, active_at, released
           FROM people ORDER BY name"""
    )
    return [
        Attendance(name, bool(has_link), invited_at, active_at, bool(released))
        for name, has_link, invited_at, active_at, released in rows
    ]


def known_names(db: Database) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM people UNION SELECT name FROM raters")}


def add_person(db: Database, name: str, handle: str, invited_at: float | None) -> None:
    """Someone who is added again keeps their handle."""
    db.execute(
        """INSERT INTO people (name, handle, invited_at) VALUES (?, ?, ?)
           ON CONFLICT (name) DO UPDATE SET invited_at = excluded.invited_at, released = 0
           WHERE excluded.invited_at IS NOT NULL""",
        [name, handle, invited_at],
    )


def add_link(db: Database, name: str, sha256: str) -> None:
    db.execute("INSERT INTO links VALUES (?, ?)", [sha256, name])


def remove_links(db: Database, name: str) -> None:
    db.execute("DELETE FROM links WHERE person = ?", [name])


def link_holder(db: Database, sha256: str) -> tuple[str, str] | None:
    """The holder's name and handle."""
    query = "SELECT name, handle FROM links JOIN people ON name = person WHERE sha256 = ?"
    found: tuple[str, str] | None = db.execute(query, [sha256]).fetchone()
    return found


def mark_active(db: Database, name: str, now: float) -> None:
    db.execute("UPDATE people SET active_at = ?, released = 0 WHERE name = ?", [now, name])


def mark_released(db: Database, name: str) -> None:
    db.execute("UPDATE people SET released = 1 WHERE name = ?", [name])


def rater_names(db: Database) -> list[str]:
    """In the order in which the study met them, which later raters do not change."""
    return [name for (name,) in db.execute("SELECT name FROM raters ORDER BY key")]


def rater_key(db: Database, name: str, *, simulated: bool = False) -> int:
    """The rater's key; a new name adds a rater."""
    found = db.execute("SELECT key FROM raters WHERE name = ?", [name]).fetchone()
    if found is None:
        added = "INSERT INTO raters (name, simulated) VALUES (?, ?) RETURNING key"
        (found,) = db.execute(added, [name, simulated]).fetchall()
    return int(found[0])


def simulated_raters(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM raters WHERE simulated ORDER BY name")]


def opt_outs(db: Database, name: str) -> list[str]:
    query = "SELECT category FROM opt_outs JOIN raters ON key = rater WHERE name = ? ORDER BY 1"
    return [category for (category,) in db.execute(query, [name])]


def set_opt_out(db: Database, name: str, category: str, out: bool) -> None:
    add = "INSERT INTO opt_outs VALUES (?, ?) ON CONFLICT DO NOTHING"
    remove = "DELETE FROM opt_outs WHERE rater = ? AND category = ?"
    db.execute(add if out else remove, [rater_key(db, name), category])
