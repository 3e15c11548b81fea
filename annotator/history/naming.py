"""Removing and renaming a run, a judge or a rater."""

from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.domain.notices import Notice, command
from annotator.domain.values import listed
from annotator.importing.mapping.mapper import same_judge
from annotator.rating.links import check_name, find_rater, tidy
from annotator.report.stored_notices import RatersMerged, Removal
from annotator.store import judges, raters, runs
from annotator.store.changes import Draft
from annotator.store.connection import reading
from annotator.store.judges import find_judge, judge_names
from annotator.store.labels import latest_labels

NOUNS = ("run", "judge", "rater")


def names_in(path: Path) -> dict[str, list[str]]:
    """Return the names of the runs, judges and raters that can be removed or renamed."""
    with reading(path) as db:
        labelled = {name for given in latest_labels(db).values() for name in given}
        return {
            "run": [run.name for run in runs.load_runs(db)],
            "judge": list(judge_names(judges.load_judges(db)).values()),
            "rater": sorted(raters.known_names(db) - {LEAD} | labelled),
        }


def remove(noun: str, name: str, db: Database, change: Draft) -> None:
    _check_noun(noun)
    if noun == "run":
        key = runs.find_run(db, name)
        extent = runs.count_in_run(db, key)
        runs.remove_run(db, key)
    elif noun == "judge":
        judges.remove_judge(db, find_judge(judges.load_judges(db), name))
        extent = 0
    else:
        name = find_rater(db, name)
        extent = sum(name in given for given in latest_labels(db).values())
        raters.remove_rater(db, name)
    change.disclosure = Removal(noun, name, extent)
    change.what = str(change.disclosure)


def rename(noun: str, old: str, new: str, db: Database, change: Draft) -> None:
    _check_noun(noun)
    new = tidy(new) if noun == "rater" else new.strip()
    if not new or not new.isprintable():
        raise AnnotatorError(f"A name is one line of text, not {new!r}.")
    change.what = f"renamed the {noun} {old} to {new}"
    if noun == "run":
        _rename_run(db, old, new)
    elif noun == "judge":
        _rename_judge(db, old, new)
    else:
        _rename_rater(db, change, find_rater(db, old), new)


def _rename_run(db: Database, old: str, new: str) -> None:
    key = runs.find_run(db, old)
    if new in (run.name for run in runs.load_runs(db)):
        raise AnnotatorError(f"There is a run {new!r} already, and two runs cannot be merged.")
    runs.rename_run(db, key, new)


def _rename_judge(db: Database, old: str, new: str) -> None:
    known = judges.load_judges(db)
    key = find_judge(known, old)
    if "@" in new:
        said = "A judge's name cannot hold @. To state its version, use {fix}."
        raise AnnotatorError(Notice("at_in_name", said, fix=command("set")))
    renamed = replace(known[key], name=new)
    others = (judge for other, judge in known.items() if other != key)
    if renamed == known[key] or any(same_judge(renamed, judge) for judge in others):
        raise AnnotatorError(
            f"There is a judge {renamed.title!r} already. Choose another name, or first give one "
            "of the two another version."
        )
    judges.rename_judge(db, key, new)


def _rename_rater(db: Database, change: Draft, old: str, new: str) -> None:
    if LEAD in (old, new.casefold()):
        raise AnnotatorError(
            f"The name {LEAD!r} is kept for the lead, so no rename can give it or take it away."
        )
    if old == new:
        raise AnnotatorError(f"The rater is called {new!r} already.")
    simulated = raters.simulated_raters(db)
    if new not in raters.known_names(db):
        check_name(db, new, instead_of=old)
    elif (old in simulated) != (new in simulated):
        raise AnnotatorError("A simulated rater and a real one cannot be one person.")
    else:
        both = sum(old in given and new in given for given in latest_labels(db).values())
        change.what = f"made the raters {old} and {new} one person, called {new}"
        if both:
            change.disclosure = RatersMerged(new, both)
    raters.rename_rater(db, old, new)


def _check_noun(noun: str) -> None:
    if noun not in NOUNS:
        raise AnnotatorError(f"Say what the name belongs to ({listed(NOUNS)}), not {noun!r}.")
