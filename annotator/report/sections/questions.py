"""Gives each choice's corrected share, and each judge against people on each question."""

from collections.abc import Iterator, Mapping, Sequence

from annotator.domain.model import Estimate, Kind, OwnQuestion
from annotator.domain.questions import own_question_text
from annotator.report.blocks import Beside, Block, Heading, Matrix, Paragraph, Section, Table
from annotator.report.phrasing import coefficient, percent, rate, signed
from annotator.report.values import QuestionComparison, Results, ScoreComparison, Side, measured

_SHARES = (
    "This is how often people would give each answer, over all the items. Where an item's raters "
    "chose differently, the interval allows for either choice. A judge's bias is its share minus "
    "people's, in points."
)


def questions(results: Results) -> Section:
    blocks: list[Block] = [questions_table(results.questions)] if results.questions else []
    sides = measured(results)
    if tables := [
        _shares_table(kind, side, question, shares)
        for kind, side in sides.items()
        for question, shares in side.shares.items()
    ]:
        blocks += [Heading("The share of each answer"), Paragraph(_SHARES, "quiet"), *tables]
    names = (name for side in sides.values() for name in (*side.judges, *side.by_question))
    for name in dict.fromkeys(names):
        for kind, side in sides.items():
            if found := list(_detail(side, name)):
                blocks += [Heading(f"The {name} judge on {kind} items"), *found]
    return Section("Question by question", blocks)


def questions_table(asked: Sequence[OwnQuestion]) -> Table:
    """Return the lead's questions, with what each decides."""
    rows = [
        [
            each.name,
            each.text,
            (" < " if each.ordered else "; ").join(own_question_text(each).lines()),
            f"{each.kind} items fail if {' or '.join(each.fails)}" if each.fails else "nothing",
        ]
        for each in asked
    ]
    return Table(["Name", "Question", "Choices", "It decides"], rows)


def _shares_table(kind: Kind, side: Side, question: str, shares: Mapping[str, Estimate]) -> Table:
    judges = {name: own[question] for name, own in side.by_question.items() if question in own}
    return Table(
        [f"{question}, on {kind} items", "People say", *(f"Bias of {name}" for name in judges)],
        [
            [choice, rate(share), *(signed(each.bias[choice]) for each in judges.values())]
            for choice, share in shares.items()
        ],
    )


def _detail(side: Side, judge: str) -> Iterator[Block]:
    if compared := side.by_question.get(judge):
        yield Beside([_matrix(question, found) for question, found in compared.items()])
    detail = side.judges[judge].detail if judge in side.judges else None
    if detail and detail.score:
        yield from _score(detail.score)


def _matrix(question: str, found: QuestionComparison) -> Matrix:
    return Matrix(
        f"{question}: kappa {coefficient(found.kappa)}",
        [f"people: {level}" for level in found.levels],
        [f"judge: {level}" for level in found.levels],
        found.counts,
    )


def _score(score: ScoreComparison) -> Iterator[Block]:
    if score.mean_error.value is not None:
        yield Paragraph(
            "On the scale of 0 to 1, the judge's score differs from people's by "
            f"{signed(score.mean_error, scale=1, decimals=2)} on average. Their rank correlation "
            f"is {coefficient(score.rank_correlation)}, where 1 means the same order of items."
        )
    yield Table(
        ["Score of at least", "The judge says", "People say"],
        [[f"{at.threshold:g}", percent(at.rate), rate(at.human)] for at in score.thresholds],
    )
