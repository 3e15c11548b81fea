"""Keeps the raters' guidance, and the version of it that each label was given under."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.questions import (
    DEFAULT_GUIDANCE,
    GUIDANCE_WITHOUT_SCALES,
    OUR_GUIDANCE,
    asks_scales,
)
from annotator.domain.rounds import GivenLabel
from annotator.domain.safe_text import storable
from annotator.domain.settings import Settings
from annotator.report.values import GuidanceVersion
from annotator.store import settings
from annotator.store.connection import reading

LONGEST_GUIDANCE = 20_000


class Guidance(NamedTuple):
    version: int
    text: str


def current_guidance(db: Database) -> Guidance:
    key, text = settings.guidance_in_force(db)
    return Guidance(key, text or DEFAULT_GUIDANCE)


def set_guidance(db: Database, text: str) -> None:
    """Add a version, in plain text. Empty text restores the default."""
    if len(text) > LONGEST_GUIDANCE:
        raise AnnotatorError(f"The guidance can have at most {LONGEST_GUIDANCE:,} characters.")
    text = storable(text).strip()
    if not text and not asks_scales(settings.load_settings(db)):
        text = GUIDANCE_WITHOUT_SCALES
    if (text or DEFAULT_GUIDANCE) != current_guidance(db).text:
        settings.add_guidance(db, text)


def follow_scales(db: Database, before: Settings) -> None:
    """Change to the other default guidance if the scales came or went. The lead's own stays."""
    has_changed = asks_scales(before) != asks_scales(settings.load_settings(db))
    if has_changed and current_guidance(db).text in OUR_GUIDANCE:
        set_guidance(db, "")


def guidance_given(db: Database, labels: Sequence[GivenLabel]) -> list[GuidanceVersion]:
    """Return each version that stands, or that any of these labels was given under."""
    stored = settings.guidance_versions(db)
    standing = [version for version in stored if version.stands]
    guided = Counter(label.guidance for label in labels)
    imported = Counter(
        max(version.key for version in standing if version.change < label.change)
        for label in labels
        if label.guidance is None and label.change
    )
    older = [version for version in stored if not version.change]
    return [
        GuidanceVersion(
            number,
            None if version.text is None else version.text or DEFAULT_GUIDANCE,
            guided[version.key],
            imported[version.key],
            in_force=version is standing[-1],
            inferred=len(older) > 1 and version in older,
        )
        for number, version in enumerate((v for v in stored if v.stands or guided[v.key]), 1)
    ]


def guidance_text(path: Path) -> str:
    with reading(path) as db:
        return current_guidance(db).text
