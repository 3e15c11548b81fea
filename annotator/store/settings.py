"""The study's settings and identity, and the single values that rating keeps."""

import json
from collections.abc import Mapping
from typing import Literal

from sqlite_utils import Database

from annotator.settings import Settings

StateName = Literal["guidance", "address", "planned_from"]


def load_settings(db: Database) -> Settings:
    stored = db.execute("SELECT name, value FROM settings")
    return Settings(**{name: json.loads(value) for name, value in stored})


def change_settings(db: Database, changes: Mapping[str, object]) -> Settings:
    settings = load_settings(db).changed(changes)
    db.table("settings").upsert_all(
        ({"name": name, "value": json.dumps(getattr(settings, name))} for name in changes),
        pk="name",
    )
    return settings


def study_id(db: Database) -> str:
    """Random and no secret: it keeps two studies' cookies and unsent answers apart."""
    return str(db.table("about").get("study_id")["value"])


def recall(db: Database, name: StateName) -> str | None:
    found = db.execute("SELECT value FROM rating_state WHERE name = ?", [name]).fetchone()
    return None if found is None else str(found[0])


def remember(db: Database, name: StateName, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO rating_state VALUES (?, ?)", [name, value])


def forget(db: Database, name: StateName) -> None:
    db.execute("DELETE FROM rating_state WHERE name = ?", [name])


def guidance_history(db: Database) -> list[tuple[int, str | None]]:
    """Each text, if it is known, after the newest label at the time when it was set."""
    found = db.execute("SELECT value FROM about WHERE name = 'guidance_history'").fetchone()
    return list(map(tuple, json.loads(found[0]))) if found else []


def put_guidance_history(db: Database, history: list[tuple[int, str | None]]) -> None:
    db.execute("INSERT OR REPLACE INTO about VALUES ('guidance_history', ?)", [json.dumps(history)])
