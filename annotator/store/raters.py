"""Raters: their names, links, attendance and opt-outs, and the log of access."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlite_utils import Database

from annotator.domain.model import LEAD
from annotator.domain.safe_text import storable

# The keys of all the names of the rater who is now called :name.
_ALIASES = """(SELECT alias FROM aliases
               WHERE rater IN (SELECT key FROM named_raters WHERE name = :name))"""

AccessKind = Literal["invited", "revoked", "signed in", "refused", "downloaded"]


class Attendance(NamedTuple):
    name: str
    has_link: bool
    has_expired_link: bool
    invited_at: float | None
    active_at: float | None
    released: bool


def attendance(db: Database) -> list[Attendance]:
    rows = db.execute(
        """SELECT name, max(sha256 NOTNULL AND coalesce(expires_at > :now, 1)),
                  max(expires_at <= :now), max(invited_at), max(active_at), min(released)
           FROM people JOIN aliases ON alias = people.rater
           LEFT JOIN links ON person = alias AND NOT revoked
           WHERE NOT removed GROUP BY name ORDER BY name""",
        {"now": time.time()},
    )
    return [
        Attendance(name, bool(has_link), bool(expired), invited_at, active_at, bool(released))
        for name, has_link, expired, invited_at, active_at, released in rows
    ]


def linked_names(db: Database) -> list[str]:
    """Return the names of those who have a working link."""
    return [person.name for person in attendance(db) if person.has_link]


def known_names(db: Database) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM raters")}


def removed_names(db: Database) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM named_raters WHERE removed")}


def renamed(db: Database) -> dict[str, str]:
    """Return today's name for each former name that nobody else has taken."""
    rows = db.execute(
        """SELECT former, name FROM aliases
           WHERE alias <> rater AND former NOT IN (SELECT name FROM named_raters) ORDER BY alias"""
    )
    return dict(rows.fetchall())


def add_person(db: Database, name: str, handle: str, invited_at: float | None) -> int:
    """Add someone who can sign in, and return their key.

    Someone who is added again keeps their handle, since their browser keeps answers under it.
    """
    latest = f"SELECT rater FROM people WHERE rater IN {_ALIASES} ORDER BY active_at DESC"
    found = db.execute(latest, {"name": name}).fetchone()
    person = int(found[0]) if found else rater_key(db, name)
    db.execute(
        """INSERT INTO people (rater, handle, invited_at) VALUES (?, ?, ?)
           ON CONFLICT (rater) DO UPDATE SET invited_at = excluded.invited_at, released = 0
           WHERE excluded.invited_at IS NOT NULL""",
        [person, handle, invited_at],
    )
    return person


def add_link(db: Database, person: int, sha256: str, expires_at: float | None) -> None:
    add = "INSERT INTO links (sha256, person, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    db.execute(add, [sha256, person, expires_at])


def end_links(db: Database, name: str) -> None:
    db.execute(f"UPDATE links SET revoked = 1 WHERE person IN {_ALIASES}", {"name": name})


def link_holder(db: Database, sha256: str) -> tuple[str, str, float | None] | None:
    """Return the name and handle of a link's holder, and when it expires or expired.

    A lead who is removed as a rater is still the lead. It uses no view, as every request asks.
    """
    found: tuple[str, str, float | None] | None = db.execute(
        """SELECT now.name, handle, expires_at FROM links JOIN people ON people.rater = person
           JOIN main.raters AS was ON was.key = person
           JOIN main.raters AS now ON now.key = coalesce(was.same_as, was.key)
           WHERE sha256 = ? AND NOT revoked
             AND (NOT (was.removed OR now.removed) OR now.name = ?)""",
        [sha256, LEAD],
    ).fetchone()
    return found


def person_with(db: Database, handle: str) -> tuple[int, str]:
    """Return the key of the name that a person was invited under, and their name now."""
    query = "SELECT alias, name FROM people JOIN aliases ON alias = people.rater WHERE handle = ?"
    found: tuple[int, str] = db.execute(query, [handle]).fetchone()
    return found


def mark_active(db: Database, person: int, now: float) -> None:
    db.execute("UPDATE people SET active_at = ?, released = 0 WHERE rater = ?", [now, person])


def mark_released(db: Database, name: str) -> None:
    db.execute(f"UPDATE people SET released = 1 WHERE rater IN {_ALIASES}", {"name": name})


def rater_numbers(db: Database) -> dict[str, int]:
    """Return the anonymous number for every name that the study has held.

    Raters are numbered by their first answers, so that a new rater changes no number.
    """
    rows = db.execute(
        """WITH numbered AS (
               SELECT rater, row_number() OVER (ORDER BY min(place) NULLS LAST, rater) AS number
               FROM aliases JOIN main.raters ON key = alias
               GROUP BY rater HAVING min(place) OR aliases.name <> ?
           )
           SELECT former, number FROM aliases JOIN numbered USING (rater)
           ORDER BY alias IN (SELECT key FROM named_raters)""",
        [LEAD],
    )
    return dict(rows.fetchall())


def rater_key(db: Database, name: str, *, simulated: bool = False) -> int:
    """Return the rater's key. A new name adds a rater."""
    if found := db.execute("SELECT key FROM named_raters WHERE name = ?", [name]).fetchone():
        return int(found[0])
    # A row whose labels were all undone is taken again, so they are this rater's if they return.
    ((key,),) = db.execute(
        """INSERT INTO main.raters (key, name, simulated, change)
           SELECT max(key), :name, :simulated, this_change() FROM main.raters
           WHERE (name, simulated, removed) = (:name, :simulated, 0) AND same_as IS NULL
           ON CONFLICT DO UPDATE SET name = name RETURNING key""",
        {"name": name, "simulated": simulated},
    ).fetchall()
    return int(key)


def give_place(db: Database, rater: int) -> None:
    """Record the rater's place in the order of first answers, unless they have one."""
    db.execute(
        """UPDATE main.raters SET place = (SELECT coalesce(max(place), 0) + 1 FROM main.raters)
           WHERE key = ? AND place IS NULL""",
        [rater],
    )


def rename_rater(db: Database, old: str, new: str) -> None:
    """Rename a rater. If there is a rater called `new`, the two are one from now on."""
    earlier = f"SELECT key FROM main.raters WHERE name = :new AND key IN {_ALIASES}"
    found = db.execute(earlier, {"name": old, "new": new}).fetchone()
    if found and new not in known_names(db):
        (key,) = found
    else:
        key = rater_key(db, new, simulated=old in simulated_raters(db))
    db.execute(
        f"UPDATE main.raters SET same_as = nullif(:key, key) WHERE key IN {_ALIASES}",
        {"name": old, "key": key},
    )


def remove_rater(db: Database, name: str) -> None:
    db.execute("UPDATE main.raters SET removed = 1 WHERE key = ?", [rater_key(db, name)])


def simulated_raters(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM raters WHERE simulated ORDER BY name")]


def opt_outs(db: Database, name: str) -> list[str]:
    query = "SELECT category FROM opt_outs WHERE name = ? ORDER BY 1"
    return [category for (category,) in db.execute(query, [name])]


def set_opt_out(db: Database, person: int, name: str, category: str, out: bool) -> None:
    add = "INSERT INTO main.opt_outs VALUES (:person, :category) ON CONFLICT DO NOTHING"
    remove = f"DELETE FROM main.opt_outs WHERE category = :category AND rater IN {_ALIASES}"
    db.execute(add if out else remove, {"person": person, "name": name, "category": category})


class AccessRow(NamedTuple):
    at: float
    event: AccessKind
    person: str
    detail: str


def happening(event: AccessKind, person: str, detail: str = "") -> AccessRow:
    """Return the access log's row for something that is happening now."""
    return AccessRow(time.time(), event, person, storable(detail))


def add_to_log(db: Database, rows: Iterable[AccessRow]) -> None:
    """Add the rows that the log does not hold yet."""
    db.conn.executemany("INSERT OR IGNORE INTO access_log VALUES (NULL, ?, ?, ?, ?)", rows)


def load_log(db: Database) -> list[AccessRow]:
    rows = db.execute("SELECT at, event, person, detail FROM access_log ORDER BY at, key")
    return [AccessRow(*row) for row in rows]
