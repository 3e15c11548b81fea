"""The figures by which a lead can tell what a correction does."""

from collections import Counter

from sqlite_utils import Database

from annotator.formats.values import listed
from annotator.report.phrasing import RATE_NAMES, percent, rate
from annotator.store.counts import count_by_kind
from annotator.store.labels import load_labels
from annotator.store.raters import attendance
from annotator.store.rounds import pilot_items
from annotator.store.runs import load_runs
from annotator.workflow.analysis import whole_slices
from annotator.workflow.analysis.sides import judges_on
from annotator.workflow.evidence import Evidence, gather
from annotator.workflow.settings import brief, stated


def figures(db: Database) -> dict[str, str]:
    """By name. One that is nought, unknown or not stated is left out."""
    evidence = gather(db)
    names = {
        "Runs": [run.name for run in load_runs(db)],
        "Judges": list(evidence.judge_names.values()),
        "Raters with a link": [person.name for person in attendance(db) if person.has_link],
    }
    return {
        **_rates(db, evidence),
        **{name: listed(found, 8) for name, found in names.items() if found},
        **{name: f"{count:,}" for name, count in _counts(db, evidence).items() if count},
        **{name: brief(value) for name, value in stated(db).items() if value is not None},
    }


def _rates(db: Database, evidence: Evidence) -> dict[str, str]:
    rates = {}
    for slice_ in whole_slices(db, evidence):
        name, weighted = RATE_NAMES[slice_.kind].capitalize(), slice_.weighted()
        if weighted.items and (human := weighted.rate(slice_.confidence)).value is not None:
            rates[f"{name}, by people"] = rate(human)
        for judge, on in judges_on(evidence, slice_).items():
            if on.rate is not None:
                rates[f"{name}, by the {judge} judge"] = percent(on.rate)
    return rates


def _counts(db: Database, evidence: Evidence) -> dict[str, int]:
    items, pilot = evidence.items, load_labels(db, pilot=True).values()
    by_rater = Counter(rater for item in items for rater in item.labels)
    return {
        **{f"{kind.capitalize()} items": count for kind, count in count_by_kind(db).items()},
        "Sampled items": len(items),
        "Fully labelled": sum(item.record.is_finished(evidence.settings.raters) for item in items),
        "Disputed": sum(item.state == "disputed" for item in items),
        "Rulings": sum(item.ruling is not None for item in items),
        "Labels that count": by_rater.total(),
        **{f"Labels of {rater}": count for rater, count in sorted(by_rater.items())},
        "Labelled but not in the sample": evidence.labelled_outside,
        "Answers asked for again": sum(len(item.record.awaited) for item in items),
        "Pilot items": len(pilot_items(db)),
        "Pilot labels": sum(len(record.counted) for record in pilot),
        "Agreed answers in the pilot": sum(record.ruling is not None for record in pilot),
    }
