"""Which judge has the highest kappa, and whether that is more than luck."""

from collections.abc import Iterator, Sequence

from annotator.domain.notices import Notice, command
from annotator.report.blocks import Block, Heading, Paragraph, Section, Table
from annotator.report.phrasing import (
    RATE_NAMES,
    coefficient,
    counted,
    joined,
    percent,
    rate,
    signed,
)
from annotator.report.trust import TRUST_WORDS
from annotator.report.values import HeldOut, ItemName, Rank, Results, Side, measured

_INTRO = (
    "The judges are ranked by kappa, on the items that all of them judged. “Behind the first” is "
    "the gap in kappa to expect on new items like these. To see whether a judge is as good as a "
    "person, compare its “Kappa with one rater” with that of another rater."
)
_NO_RANKING = (
    "There is no ranking yet. It needs two judges with verdicts on most of the same labelled "
    "items. A judge that has seen only the tuning items does not count."
)
_HEADER = ["Judge", "Trust", "Kappa", "Behind the first", "Kappa with one rater", "Bias, in points"]
_MOST_NAMED = 30


def leaderboard(results: Results) -> Section:
    blocks: list[Block] = []
    for kind, side in measured(results).items():
        found = [*_ranks(side), *_versions(side, len(results.runs) > 1)]
        if found := [*found, *_thresholds(side, results.holdout is not None)]:
            blocks += [Heading(RATE_NAMES[kind].capitalize()), *found]
    if any(side.leaderboard for side in measured(results).values()):
        blocks.insert(0, Paragraph(_INTRO, "quiet"))
    return Section(
        "Leaderboard", [on_split(results.holdout), *blocks] if results.holdout else blocks
    )


def _ranks(side: Side) -> Iterator[Block]:
    if not side.leaderboard:
        if len(side.judges) > 1 and side.human.value is not None:
            yield Paragraph(_NO_RANKING, "quiet")
        return
    yield Paragraph(_winner(side))
    rows = []
    for rank in side.leaderboard:
        result = side.judges[rank.judge]
        gap = "" if rank.gap is None else coefficient(rank.gap)
        if rank.clearly_behind:
            gap += ", clearly"
        rows.append(
            [
                f"{rank.judge} (added after labels)" if result.confirmation else rank.judge,
                TRUST_WORDS[result.trust],
                coefficient(rank.kappa),
                "not ranked" if rank.may_be_fitted else gap,
                coefficient(rank.with_a_rater),
                signed(result.bias),
                rate(rank.sensitivity, 0),
                rate(rank.specificity, 0),
                percent(result.unjudged / (result.judged + result.unjudged)),
            ]
        )
    if side.between_raters and side.between_raters.value is not None:
        rows.append(["Another rater", "", "", "", coefficient(side.between_raters), *[""] * 4])
    yield Table([*_HEADER, "Sensitivity", "Specificity", "Unjudged"], rows)
    if unranked := [n for n in side.judges if all(n != rank.judge for rank in side.leaderboard)]:
        yield Paragraph(f"There are too few verdicts to rank {joined(unranked)}.", "quiet")


def _winner(side: Side) -> str:
    ranks = [rank for rank in side.leaderboard if not rank.may_be_fitted]
    sentences = [_first(side, ranks)] if len(ranks) > 1 else []
    if fitted := [rank.judge for rank in side.leaderboard if rank.may_be_fitted]:
        sentences.append(
            f"Not ranked: {joined(fitted)}. A judge that was added after the labels may have been "
            "tuned on them, so it must first be tested on newly sampled items."
        )
    return " ".join(sentences)


def _first(side: Side, ranks: Sequence[Rank]) -> str:
    best, items = ranks[0].judge, counted(ranks[0].kappa.n, "labelled item")
    if any(side.judges[rank.judge].confirmation for rank in ranks):
        items += " that no ranked judge was tuned on"
    if any(rank.gap and rank.gap.value is None for rank in ranks):
        return f"People gave all {items} the same answer, so kappa cannot rank the judges."
    first = ranks[0].kappa
    if (first.low or 0) <= 0:
        return f"On {items}, no judge is shown to agree with people more than chance would."
    level = [rank.judge for rank in ranks[1:] if not rank.clearly_behind]
    lead = f"but cannot be told apart from {joined(level, 'or')}" if level else "by a clear margin"
    trust = TRUST_WORDS[side.judges[best].trust]
    return f"On {items}, {best} has the highest kappa, {lead}. It is {trust}."


def _versions(side: Side, several_runs: bool) -> Iterator[Block]:
    def named(items: Sequence[ItemName]) -> str:
        names = [f"{item.run}/{item.id}" if several_runs else item.id for item in items]
        more = f" and {len(names) - _MOST_NAMED:,} more, in the JSON" if names[_MOST_NAMED:] else ""
        return ", ".join(names[:_MOST_NAMED]) + more

    for change in side.versions:
        outcomes = {"fixed": change.fixed, "broken": change.broken}
        rows = [[what, f"{len(items):,}", named(items)] for what, items in outcomes.items()]
        yield Table([f"From {change.before} to {change.after}", "Items", "Which"], rows)


def _thresholds(side: Side, is_split: bool) -> Iterator[Block]:
    for name, result in side.judges.items():
        if (cut := result.tuning) and cut.gains:
            advice = Notice(
                "better_threshold",
                "The {judge} judge's score agrees best with people when cut at {threshold:g}. "
                "That should raise its kappa{where} from {now} to {kappa}, by cross-validation. To "
                "add a version of the judge with that cut, use {fix}.",
                judge=name,
                threshold=cut.threshold,
                kappa=coefficient(cut.kappa),
                where=" on the tuning items" if is_split else "",
                now=coefficient(cut.kappa_now),
                fix=command("judge", "threshold"),
            )
            yield Paragraph(advice)


def on_split(split: HeldOut) -> Paragraph:
    return Paragraph(
        f"Held out to test judges: {split.held_out:,} of "
        f"{counted(split.held_out + split.tuning, 'sampled item')}. Versions tried on their "
        f"labels: {split.versions_tried:,}. Held-out items are left out of lists of mistakes and "
        "of advice on thresholds."
    )
