"""Counts a study's items for a draw, and ahead of time for a large study."""

import threading
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Answer, ItemGroup, Kind, Stratum, Where
from annotator.domain.rubric import judges_kind, verdict_fails
from annotator.judges.substring import looks_like_refusal
from annotator.sampling.evidence import gather
from annotator.sampling.tasks import load_tasks
from annotator.stats.sampling.strata import PHRASES, Groups, Population, survey
from annotator.store import counts
from annotator.store.cache import is_large
from annotator.store.columns import Sql, column_names, matches
from annotator.store.connection import population_state, reading
from annotator.store.counts import (
    count_attempts,
    count_by_kind,
    count_population,
    load_strata,
    run_drawn_apart,
    runs_with_new_items,
    unsampled_kinds,
)
from annotator.store.judges import judge_names, load_judges
from annotator.store.labels import load_labels
from annotator.store.prompts import earlier_twins, load_clusters
from annotator.store.received import load_sender_counts
from annotator.store.repeats import stock_refusal_of
from annotator.store.runs import names_in_draw, only_run, run_names
from annotator.store.sample import load_draws, sampled_items
from annotator.store.settings import load_settings
from annotator.store.verdicts import flag_by_text, flag_of, register_flags

_counting = threading.Lock()
# Some counts are too many to keep, and must not be made again at every click.
_counted: dict[Path, str] = {}


def population(db: Database, kind: Kind, where: Where, *, with_stock: bool = True) -> Population:
    """Return one kind's items, in the form in which `stats.sampling` asks about them."""
    all_judges, settings, run = load_judges(db), load_settings(db), run_drawn_apart(db, where)
    register_flags(db, all_judges, settings)
    # The answers to the lead's own questions may depend on the prompt, even for a stock refusal.
    with_stock = with_stock and not settings.questions
    stock = stock_refusal_of(db, kind, looks_like_refusal) if with_stock else Sql("NULL")
    refusal, compliance = (
        verdict_fails(answer, {"refused"}, kind, settings)
        for answer in (Answer("yes"), Answer("no"))
    )

    def flags(judges: Sequence[int]) -> list[Sql]:
        phrases = flag_by_text(db, lambda text: refusal if looks_like_refusal(text) else compliance)
        return [phrases if key == PHRASES else flag_of(key) for key in judges]

    runs = {name: key for key, name in run_names(db).items()}
    given = [c for c in load_sender_counts(db) if c.kind == kind and c.responded and c.unsent]

    to_draw_from = cache(partial(_stock_to_draw_from, db, run))

    def is_spared(stratum: Stratum) -> bool:
        if not with_stock or stratum.stock is None or (others := to_draw_from()) is None:
            return False
        return stratum.stock not in others

    def count(judges: Sequence[int]) -> Groups:
        groups = Counter(
            counts.count_groups(db, kind, flags(judges), matches(db, where), run, stock)
        )
        unknown = (None,) * len(judges)
        for each in given:
            if each.run:
                group = ItemGroup(runs[each.run], each.stratum or None, unknown, False, False)
                groups[group] += each.unsent
        return groups

    judged = counts.judged_counts(db, kind)
    return Population(
        kind,
        where,
        load_strata(db),
        len(load_draws(db)) + 1,
        {PHRASES: "refusal phrases", **judge_names(all_judges)},
        run_names(db),
        {
            key: judged.get(key, 0)
            for key, judge in all_judges.items()
            if judges_kind(judge.questions, kind, settings) and not judge.sample_only
        },
        count,
        lambda judges: counts.items_by_group(
            db, kind, flags(judges), matches(db, where), run, stock
        ),
        lambda: earlier_twins(db, kind, names_in_draw(db), run),
        {each.stratum for each in given},
        is_spared,
    )


def _stock_to_draw_from(db: Database, run: int | None) -> Container[int] | None:
    """Return the stock refusals whose further copies could show something, or None for all.

    Those are the ones that people have contradicted. But a judge that sees only the sample is
    known on any of them only where it is drawn.
    """
    with only_run(db, None if run is None else run_names(db)[run]):
        (items, given), sampled = counts.count_given(db), len(sampled_items(db))
        if any(verdicts <= sampled < items for verdicts in given.values()):
            return None
        drawn = {stratum.stock for stratum in counts.load_strata(db).values() if stratum.stock}
        return drawn - load_tasks(db, load_labels(db)).stock_refusals.keys() if drawn else drawn


def count_ahead(path: Path) -> None:
    """Make a large study's missing or outdated counts before a page asks, as they take seconds."""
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
            survey(population(db, kind, {}), ())
        count_population(db, evidence.columns, evidence.judges, evidence.settings)
        count_attempts(db, evidence.judges, evidence.settings)
        load_clusters(db)
        runs_with_new_items(db, {})
        unsampled_kinds(db)
        _counted[path] = state


def count_in_background(path: Path) -> None:
    if not _counting.locked():
        # No daemon: a connection that is never closed would leave labels in the write-ahead log.
        threading.Thread(target=count_ahead, args=[path], daemon=False).start()
