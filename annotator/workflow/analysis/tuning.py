"""A better threshold for a judge's score, from the labels that are open to tuning."""

from dataclasses import replace

from annotator import rubric
from annotator.report.values import Tuning
from annotator.stats.bias import accuracy_with_unsettled
from annotator.stats.ranking import best_threshold, cross_validated_flags, gains
from annotator.workflow.analysis.judges import JudgeOnSlice

_FEWEST_OF_EACH_OUTCOME = 5


def tuning(on: JudgeOnSlice) -> Tuning | None:
    among = replace(on.judged, items=[i for i in on.judged.items if i.split != "held_out"])
    scores = {
        item.drawn.key: score
        for item in among.items
        if (item.fails is not None or item.unsettled)
        and (score := rubric.score(item.verdicts[on.key].answer)) is not None
    }
    scored = [item for item in among.items if item.drawn.key in scores]
    rows = [item for item in scored if item.fails is not None]
    human = [bool(item.fails) for item in rows]
    if on.slice_.withheld or min(sum(human), len(human) - sum(human)) < _FEWEST_OF_EACH_OUTCOME:
        return None
    weights = among.design(rows).weights
    evidence = (weights, [scores[item.drawn.key] for item in rows], human)
    threshold, flags = best_threshold(*evidence), cross_validated_flags(*evidence)
    is_better = gains(weights, flags, on.flags(rows), human)
    rows += [item for item in scored if item.fails is None]
    flags += [scores[item.drawn.key] >= threshold for item in rows[len(flags) :]]
    found = accuracy_with_unsettled(among.design(rows), flags, [item.fails for item in rows])
    now = on.accuracy(replace(among, items=scored)).kappa
    return Tuning(threshold, found.kappa, found.sensitivity, found.specificity, now, is_better)
