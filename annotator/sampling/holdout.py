"""Holds out a part of the sample, to test the judges that are tuned on the rest."""

from collections.abc import Set
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.report.phrasing import counted, joined
from annotator.report.stored_notices import HeldOutAfterSeeing
from annotator.stats.sampling.draw import Candidate, to_hold_out
from annotator.store.changes import Draft
from annotator.store.connection import reading
from annotator.store.judges import judge_names, load_judges
from annotator.store.labels import first_labels, was_seen
from annotator.store.repeats import load_originals
from annotator.store.sample import (
    add_holdout,
    held_out_items,
    hold_out,
    load_draws,
    load_holdout,
    load_sample,
    sampled_items,
)

_FEW = 30
STILL_OPEN = (
    "The labels given so far were open to tuning while the split was undone, so they cannot test "
    "a tuned judge. Top up the sample to get labels that can."
)


def is_split(path: Path) -> bool:
    with reading(path) as db:
        return load_holdout(db) is not None


def holdout(share: float, db: Database, change: Draft) -> list[str]:
    """Split the sample, and return any warnings."""
    if not 0 < share < 1:
        raise AnnotatorError(f"The share must be above 0 and below 1, such as 0.5, not {share}.")
    if standing := load_holdout(db):
        raise AnnotatorError(
            f"Change {standing.change} already holds out part of the sample, and of each later "
            f"draw. For another share, undo change {standing.since} first."
        )
    if not (sampled := sampled_items(db)):
        raise AnnotatorError("There is no sample to split yet. Draw one first.")
    add_holdout(db, share)
    split(db, sampled)
    held = held_out_items(db)
    change.what = f"held out {len(held):,} of {counted(len(sampled), 'sampled item')} from tuning"
    warnings = _on_earlier_judges(db, held)
    if (now := load_holdout(db)) and now.opened:
        warnings.append(STILL_OPEN)
    if seen := sum(was_seen(db, item) for item in held):
        change.disclosure = HeldOutAfterSeeing(len(held), len(sampled), seen)
        warnings.append(
            f"You have been shown the answers on {counted(seen, 'held-out item')} already. A "
            "judge that you tune with them in mind may look better than it is, and reports say "
            "so. For held-out items that you have not seen, add to the sample."
        )
    if len(held) < _FEW:
        warnings.append(
            f"With only {counted(len(held), 'held-out item')}, a judge's kappa will be very "
            "uncertain. If you add to the sample, part of the new items is held out too."
        )
    return warnings


def _on_earlier_judges(db: Database, held: Set[int]) -> list[str]:
    """Warn of judges that came after labels on the held-out items, and before the split."""
    judges, labelled = load_judges(db), first_labels(db)
    names, oldest = judge_names(judges), min((labelled[i] for i in held & {*labelled}), default=0)
    late = [names[key] for key, judge in judges.items() if 0 < oldest <= judge.after_label]
    problem = (
        f"The held-out labels cannot test {joined(late)}. A judge that was added after labels "
        "came in, and before they were held out, may have been fitted to any of them. To test "
        "it, or a version built on it, add new items to the sample."
    )
    return [problem] if late else []


def split(db: Database, new: Set[int]) -> None:
    """Hold out the share of these sampled items, if the sample is split."""
    if not (standing := load_holdout(db)):
        return
    held, seed = held_out_items(db), load_draws(db)[0].seed
    rows, originals = load_sample(db, ["kind"]), load_originals(db)
    # Identical items go to the same side, or a held-out label could be read on its tuning copy.
    firsts: dict[int, int] = {}
    leaders = {}
    for row in sorted(rows, key=lambda row: bool(originals.get(row.key))):
        original = originals.get(row.key)
        leaders[row.key] = firsts.setdefault(original.key if original else row.key, row.key)
    sample = (
        Candidate(
            row.key,
            row.stratum,
            f"{seed} {row.run} {row.id}",
            True if row.key in held else None if row.key in new else False,
        )
        for row in rows
        if leaders[row.key] == row.key
    )
    held.update(to_hold_out(sample, standing.share))
    hold_out(db, standing, (item for item in sorted(new) if leaders[item] in held))


def items_split(db: Database) -> set[int]:
    return sampled_items(db) if load_holdout(db) else set()


def split_what_came_back(db: Database, before: Set[int]) -> None:
    """Split the draws that an undo brought back, if the holdout has never applied to them."""
    if back := items_split(db) - before:
        rows, held = load_sample(db, ["kind"]), held_out_items(db)
        done = {row.draw for row in rows if row.key in held}
        split(db, {row.key for row in rows if row.key in back and row.draw not in done})
