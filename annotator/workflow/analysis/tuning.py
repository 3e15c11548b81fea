"""Tuning a judge on the labels, and figures that the tuning cannot flatter."""

from collections import Counter

from annotator import rubric
from annotator.report.values import Confirmation, Tuning
from annotator.stats.bias import accuracy_with_unsettled
from annotator.stats.findings import finding
from annotator.stats.ranking import best_threshold, held_out_flags
from annotator.workflow.analysis.judges import JudgeOnSlice
from annotator.workflow.analysis.weighting import Weighted

_FEWEST_OF_EACH_OUTCOME = 5


def tuning(on: JudgeOnSlice) -> Tuning | None:
    scores = {
        item.drawn.key: score
        for item in on.judged.items
        if (item.fails is not None or item.unsettled)
        and (score := rubric.score(item.verdicts[on.key].answer)) is not None
    }
    scored = [item for item in on.judged.items if item.drawn.key in scores]
    rows = [item for item in scored if item.fails is not None]
    human = [bool(item.fails) for item in rows]
    if on.slice_.withheld or min(sum(human), len(human) - sum(human)) < _FEWEST_OF_EACH_OUTCOME:
        return None
    evidence = (on.judged.design(rows).weights, [scores[item.drawn.key] for item in rows], human)
    threshold = best_threshold(*evidence)
    rows += [item for item in scored if item.fails is None]
    flags = held_out_flags(*evidence)
    flags += [scores[item.drawn.key] >= threshold for item in rows[len(flags) :]]
    found = accuracy_with_unsettled(on.judged.design(rows), flags, [item.fails for item in rows])
    return Tuning(threshold, found.kappa, found.sensitivity, found.specificity)


def confirmation(on: JudgeOnSlice) -> Confirmation | None:
    """For a judge added after labels existed: its figures on the items that had none by then."""
    first_labels = on.evidence.first_labels
    seen = {
        item.drawn.key
        for item in on.slice_.items
        if first_labels.get(item.drawn.key, on.judge.after_label + 1) <= on.judge.after_label
    }
    if not seen or on.slice_.withheld:
        return None
    spent = Counter(item.drawn.stratum for item in on.judged.items if item.drawn.key in seen)
    fresh = Weighted(
        {stratum: size - spent[stratum] for stratum, size in on.judged.sizes.items()},
        [item for item in on.judged.items if item.drawn.key not in seen],
    )
    bias = on.paired_bias(fresh, 0.95)
    kappa = on.accuracy(fresh).kappa
    return Confirmation(len(seen), bias, kappa, finding(bias, on.evidence.settings.tolerance))
