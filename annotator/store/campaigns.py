"""The campaign: the lead's standing order to label until it is decided."""

from dataclasses import dataclass, replace
from typing import Literal

import msgspec
from sqlite_utils import Database

from annotator.domain.model import Kind


@dataclass(frozen=True)
class Terms:
    """What the lead asked for. Runs and judges are kept by key, so that they can be renamed."""

    runs: tuple[int, ...]  # Each is decided alone. With none, all the runs are pooled.
    kinds: tuple[Kind, ...]
    judges: tuple[int, ...]  # With none, every judge matters.
    budget: int  # The most items of these runs and kinds that the sample may hold.
    seed: int | None = None


@dataclass(frozen=True)
class StoredEnding:
    """Why the labelling of one rate ended, with the names as they were then."""

    run: str | None
    kind: Kind
    state: str  # A `FinalState` of stats/campaign.py.
    judge: str
    forecast: int


@dataclass(frozen=True)
class Campaign:
    terms: Terms
    event: Literal["begun", "step", "ended", "stopped", "undone"]
    left: int  # The most items that may still be drawn.
    change: int = 0
    drawn: int = 0  # The items that this change has drawn in steps.
    forecast: int | None = None  # The items likely to follow the latest step.
    endings: tuple[StoredEnding, ...] = ()

    @property
    def is_running(self) -> bool:
        return self.event in ("begun", "step")


def load_campaign(db: Database) -> Campaign | None:
    """Return the latest campaign. Undoing a step stops it, or the step would be drawn again."""
    query = "SELECT key, state FROM campaigns WHERE change NOT IN undone ORDER BY key DESC LIMIT 1"
    if not (row := db.execute(query).fetchone()):
        return None
    key, state = row
    campaign = msgspec.json.decode(state, type=Campaign)
    query = "SELECT 1 FROM campaigns WHERE key > ? AND json_extract(state, '$.event') = 'step'"
    if campaign.is_running and db.execute(query, [key]).fetchone():
        return replace(campaign, event="undone")
    return campaign


def running_campaign(db: Database) -> Campaign | None:
    campaign = load_campaign(db)
    return campaign if campaign and campaign.is_running else None


def save_campaign(db: Database, campaign: Campaign) -> None:
    state = msgspec.json.encode(campaign).decode()
    db.execute("INSERT INTO campaigns (change, state) VALUES (?, ?)", [campaign.change, state])
