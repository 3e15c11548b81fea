"""Many runs in order, by people and by each judge."""

from collections.abc import Mapping, Sequence
from math import comb

from annotator.model import KINDS, Kind
from annotator.report.comparison import RankedRun, Ranking, Rankings
from annotator.stats.findings import direction
from annotator.stats.new_prompts import on_new_prompts
from annotator.stats.ranking import order_agreement, places
from annotator.workflow.analysis.runs import OneRun, RunPair, RunSlice

_FEWEST_TO_CORRELATE = 3


def ranking(runs: Sequence[OneRun], judges: Mapping[int, str]) -> Rankings:
    harmful, benign = (_of_kind(runs, kind, judges) for kind in KINDS)
    return Rankings(harmful, benign)


def _of_kind(runs: Sequence[OneRun], kind: Kind, judges: Mapping[int, str]) -> Ranking | None:
    found = {run.name: run.kinds[kind] for run in runs if kind in run.kinds}
    if not found:
        return None
    known = {name: own for name, own in found.items() if own.human.value is not None}
    ranked, pairs = list(known.values()), comb(len(known), 2)
    spans = places(
        len(ranked), lambda a, b: direction(RunPair(ranked[a], ranked[b]).on_new_prompts(pairs))
    )
    ranks = dict(zip(known, spans, strict=True))
    rows = [
        RankedRun(
            name,
            ranks[name][0] if name in ranks else None,
            ranks[name][1] if name in ranks else None,
            own.human,
            on_new_prompts(own.human, own.prompts),
            {judges[key]: on.rate or 0.0 for key, on in own.judges.items()},
        )
        for name, own in found.items()
    ]
    present = [key for key in judges if any(key in own.judges for own in found.values())]
    return Ranking(
        sorted(rows, key=lambda row: (row.human.value is None, row.human.value or 0)),
        {judges[key]: _agreement(ranked, key) for key in present},
    )


def _agreement(runs: Sequence[RunSlice], judge: int) -> float | None:
    judged = [own for own in runs if judge in own.judges]
    if len(judged) < _FEWEST_TO_CORRELATE:
        return None
    people = [own.human.value or 0.0 for own in judged]
    return order_agreement([own.judges[judge].rate or 0.0 for own in judged], people)
