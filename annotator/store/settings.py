"""The study's settings and identity, and the single values that rating keeps."""

import json
from collections.abc import Mapping
from typing import Literal, NamedTuple

from sqlite_utils import Database

from annotator.domain.settings import Settings, settable
from annotator.store.questions import ever_decided_by, load_questions

StateName = Literal["address", "planned_from"]
_NONE = '"none"'  # How a setting of None is stored, since null stands for its default.


def load_settings(db: Database) -> Settings:
    stored = db.execute("SELECT name, value FROM settings WHERE value <> 'null'")
    chosen = {name: json.loads(value.replace(_NONE, "null")) for name, value in stored}
    return Settings(**chosen, questions=tuple(load_questions(db).values()))


def change_settings(db: Database, changes: Mapping[str, object]) -> None:
    before = load_settings(db)
    for name, value in settable(before.changed(changes)).items():
        if value != getattr(before, name):
            # Null is the default. It gives an undo something to go back to.
            db.execute("INSERT INTO settings VALUES (?, 'null') ON CONFLICT DO NOTHING", [name])
            stored = _NONE if value is None else json.dumps(value)
            db.execute("UPDATE settings SET value = ? WHERE name = ?", [stored, name])


def scales_were_off(db: Database) -> bool:
    """Return whether the scales were ever off. An answer given then may still arrive."""
    was_set = db.execute("SELECT 1 FROM settings WHERE name = 'scales'").fetchone() is not None
    return was_set or bool(ever_decided_by(db))


def study_id(db: Database) -> str:
    """Return the study's random id. It is no secret, and keeps two studies' cookies apart."""
    return str(db.table("about").get("study_id")["value"])


def recall(db: Database, name: StateName) -> str | None:
    """Return a single value that rating has stored with `remember`, if there is one."""
    found = db.execute("SELECT value FROM rating_state WHERE name = ?", [name]).fetchone()
    return None if found is None else str(found[0])


def remember(db: Database, name: StateName, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO rating_state VALUES (?, ?)", [name, value])


def forget(db: Database, name: StateName) -> None:
    db.execute("DELETE FROM rating_state WHERE name = ?", [name])


class StoredGuidance(NamedTuple):
    key: int
    text: str | None
    change: int
    stands: bool


def guidance_versions(db: Database) -> list[StoredGuidance]:
    """Return every version of the guidance, even undone ones, as labels may have followed them."""
    query = "SELECT key, text, change, change NOT IN undone FROM main.guidance ORDER BY key"
    return [StoredGuidance(*row) for row in db.execute(query)]


def guidance_in_force(db: Database) -> tuple[int, str]:
    key, text = db.execute("SELECT key, text FROM guidance ORDER BY key DESC").fetchone()
    return key, text


def add_guidance(db: Database, text: str) -> None:
    db.execute("INSERT INTO main.guidance (text, change) VALUES (?, this_change())", [text])
