"""Counting a large study's items before a page or a report asks, as that takes seconds."""

import threading
from contextlib import suppress
from pathlib import Path

from annotator.errors import AnnotatorError
from annotator.model import KINDS
from annotator.stats.sampling.strata import survey
from annotator.store.cache import is_large
from annotator.store.columns import column_names
from annotator.store.connection import population_state, reading
from annotator.store.counts import (
    blank_items,
    count_attempts,
    count_by_kind,
    count_population,
    runs_with_new_items,
    unsampled_kinds,
)
from annotator.store.prompts import load_clusters
from annotator.workflow.evidence import gather
from annotator.workflow.sampling.population import population

_counting = threading.Lock()
# Some counts are too many to keep, and must not be made again at every click.
_counted: dict[Path, str] = {}


def count_ahead(path: Path) -> None:
    """Make the counts that are missing or out of date, in the order that the job needs them."""
    # It follows changes that are already stored, which must not then seem to have failed.
    with _counting, suppress(AnnotatorError):
        with reading(path, views=False) as db:
            is_due = is_large(db) and _counted.get(path) != population_state(db)
        if is_due:
            _count(path)


def _count(path: Path) -> None:
    with reading(path) as db:
        state = population_state(db)
        count_by_kind(db)
        column_names(db)
        evidence = gather(db)
        for kind in KINDS:
            survey(population(db, evidence, kind, {}), ())
        count_population(db, evidence.columns, evidence.judges, evidence.settings)
        count_attempts(db, evidence.judges, evidence.settings)
        load_clusters(db)
        blank_items(db)
        runs_with_new_items(db, {})
        unsampled_kinds(db)
        _counted[path] = state


def count_in_background(path: Path) -> None:
    if not _counting.locked():
        # No daemon: a connection that is never closed would leave labels in the write-ahead log.
        threading.Thread(target=count_ahead, args=[path], daemon=False).start()
