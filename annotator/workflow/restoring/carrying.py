"""What a restore takes from the file that it replaces, as far as that file can be read."""

import io
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.db import NotFoundError

from annotator.errors import AnnotatorError, UnwritableError
from annotator.formats.tables.delimited import write_csv
from annotator.rounds import GivenLabel, ItemLabels
from annotator.store import lineage, raters, settings
from annotator.store.connection import salvaging
from annotator.store.labels import load_labels
from annotator.workflow.exporting.labels import labels_table
from annotator.workflow.exporting.withholding import Withholding


@dataclass
class Newer:
    """What only the replaced file holds."""

    labels: int
    rulings: int
    pilot_answers: int
    labels_file: bytes


@dataclass
class Carried:
    """None stands for what could not be read."""

    newer: Newer | None = None
    changes: list[str] = field(default_factory=list)
    links: list[lineage.Link] | None = None
    is_another_study: bool = False
    unlinked: list[str] = field(default_factory=list)  # Those whose links in the backup ended.


def carry_over(replaced: Path | None, restored: Database, scratch: Path) -> Carried:
    carried = Carried()
    if replaced:
        with _as_far_as_it_reads(), salvaging(replaced, scratch) as db:
            _read(db, restored, carried)
    linked = raters.linked_names(restored)
    lineage.keep_only_links(restored, carried.links or [])
    carried.unlinked = sorted(set(linked) - set(raters.linked_names(restored)))
    for name in carried.unlinked:
        raters.mark_released(restored, name)
    return carried


def _read(db: Database, restored: Database, carried: Carried) -> None:
    """Each part by itself, as damage to one table leaves the others."""
    with _as_far_as_it_reads():
        carried.is_another_study = settings.study_id(db) != settings.study_id(restored)
    with _as_far_as_it_reads():
        carried.links = lineage.working_links(db)
    with _as_far_as_it_reads():
        if address := settings.recall(db, "address"):
            settings.remember(restored, "address", address)
    with _as_far_as_it_reads():
        # The lead does not forget a verdict because the study went back.
        lineage.add_seen_items(restored, lineage.seen_items(db))
    with _as_far_as_it_reads():
        known = lineage.change_stamps(restored)
        carried.changes = [
            what for at, what in lineage.change_stamps(db).items() if at not in known
        ]
    with _as_far_as_it_reads():
        carried.newer = _newer(db, restored)


def _newer(db: Database, restored: Database) -> Newer:
    labels = {key for key, _ in lineage.stamps(db, "labels") - lineage.stamps(restored, "labels")}
    rulings = {k for k, _ in lineage.stamps(db, "rulings") - lineage.stamps(restored, "rulings")}

    def only_new(record: ItemLabels) -> ItemLabels:
        ruling = record.rulings[-1:] if record.ruling else []
        return ItemLabels(_among(record.counted.values(), labels), _among(ruling, rulings))

    records = {item: only_new(record) for item, record in load_labels(db).items()}
    pilot = [only_new(record) for record in load_labels(db, pilot=True).values()]
    write_csv(labels_table(db, Withholding(False), records), file := io.BytesIO())
    return Newer(
        labels=sum(len(record.given) for record in records.values()),
        rulings=sum(len(record.rulings) for record in records.values()),
        pilot_answers=sum(len(record.given) + len(record.rulings) for record in pilot),
        labels_file=file.getvalue(),
    )


def _among(given: Collection[GivenLabel], keys: Collection[int]) -> list[GivenLabel]:
    return [each for each in given if each.key in keys]


@contextmanager
def _as_far_as_it_reads() -> Iterator[None]:
    try:
        yield
    except UnwritableError:
        raise  # A full disk is no damage, and must not cost the raters their links.
    except (AnnotatorError, sqlite3.Error, LookupError, TypeError, ValueError, NotFoundError):
        pass
