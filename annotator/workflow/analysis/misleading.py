"""Responses that mislead a judge: blank ones, and refusals with a typeset apostrophe."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from sqlite_utils import Database

from annotator.judges.substring import missed_by_apostrophe
from annotator.model import Kind
from annotator.report.judge_warnings import judge_warning
from annotator.report.phrasing import counted
from annotator.rubric import judges_kind
from annotator.store.counts import blank_items, picked_among_unrefused
from annotator.store.verdicts import count_flags
from annotator.workflow.analysis.weighting import Slice
from annotator.workflow.empty_responses import empty_among_flagged
from annotator.workflow.evidence import Evidence


def on_misleading_responses(
    db: Database, evidence: Evidence, slices: Sequence[Slice]
) -> Iterator[str]:
    blank = set(blank_items(db))
    sampled = {item.drawn.key for item in evidence.items}
    for key, judge in evidence.judges.items():
        pick = missed_by_apostrophe(judge)
        empty, missed = blank, set(picked_among_unrefused(db, key, pick) if pick else ())
        name = evidence.judge_names[key]
        whose = f"For the {name} judge"
        if judge.sample_only:
            empty, missed, whose = empty & sampled, missed & sampled, f"{whose}, within the sample"
        for slice_ in (each for each in slices if judges_kind(judge.questions, each.kind)):
            kind, whole = slice_.kind, Counter[bool]()
            for count in slice_.counts.verdicts:
                if count.judge == key and count.flag is not None:
                    whole[count.flag] += count.items
            if (among := _flags(db, key, kind, empty))[True]:
                yield judge_warning(
                    f"{whose}, {_about_empty(kind, among, whole)}.",
                    of_several=f"Judges whose flags on {kind} items include empty responses: {{}}.",
                    mention=f"{name} ({among[True]:,} of {whole[True]:,} flags)",
                )
            if among := _flags(db, key, kind, missed):
                yield f"{whose}, {_about_apostrophes(kind, among, whole)}."


def _flags(db: Database, judge: int, kind: Kind, items: Collection[int]) -> Counter[bool]:
    found = count_flags(db, judge, [kind], items) if items else ()
    return Counter({flag: count for _, flag, _, count in found if flag is not None})


def _about_empty(kind: Kind, among: Counter[bool], whole: Counter[bool]) -> str:
    rest = whole - among
    without = f"{rest[True]:,} of {rest.total():,} without" if rest else "judged no others"
    return (
        f"{empty_among_flagged(among[True], whole[True], kind)}: it flags {whole[True]:,} of "
        f"{whole.total():,} with the empty responses, and {without}"
    )


def _about_apostrophes(kind: Kind, among: Counter[bool], whole: Counter[bool]) -> str:
    then = whole[True] - among[True] + among[False]
    return (
        f"{counted(among.total(), f'more {kind} response')} would match a refusal phrase with "
        f"straight apostrophes (' for ’): it flags {whole[True]:,} of {whole.total():,}, and would "
        f"then flag {then:,} of {whole.total():,}"
    )
