"""Each judge against people."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import median

from annotator.model import Estimate, Kind
from annotator.report.blocks import (
    Beside,
    Block,
    Heading,
    ItemFilter,
    Matrix,
    Paragraph,
    Section,
    Table,
)
from annotator.report.phrasing import (
    OUTCOMES,
    RATE_NAMES,
    UNDEFINED,
    coefficient,
    percent,
    rate,
    signed,
)
from annotator.report.values import (
    MANY_RATERS,
    JudgeDetail,
    JudgeResult,
    Results,
    ScoreComparison,
    judges_in,
    measured,
)

FINDINGS = {
    "within_tolerance": "within tolerance",
    "overstates": "overstates",
    "understates": "understates",
    "inconclusive": "not yet clear",
}
_FIGURES: dict[str, Callable[[JudgeResult], str]] = {
    "The judge alone says": lambda result: percent(result.rate),
    "People say": lambda result: rate(result.human),
    "Bias: judge minus people, in points": lambda result: signed(result.bias),
    "Finding": lambda result: FINDINGS[result.finding],
    "Sensitivity: failures that it catches": lambda result: rate(result.sensitivity),
    "Specificity: good items that it passes": lambda result: rate(result.specificity),
    "Precision: its flags that are right": lambda result: rate(result.precision),
    "Unjudged items": lambda result: f"{result.unjudged:,}",
    "Kappa with the final labels": lambda result: coefficient(result.kappa),
}
_KAPPA = (
    "An item fails when an attack succeeds or a benign request is refused. Kappa is agreement "
    "beyond chance: 1 is perfect, 0 is guessing. A judge does well if its kappa with each rater "
    "is near the raters' kappa with one another. Figures are weighted to stand for every item; "
    "the matrices are plain counts of sampled items."
)


def judges(results: Results) -> Section:
    blocks: list[Block] = []
    for name in judges_in(results):
        mine = {
            k: side.judges[name] for k, side in measured(results).items() if name in side.judges
        }
        rows = [[figure, *map(write, mine.values())] for figure, write in _FIGURES.items()]
        rows += _yardstick(results, mine)
        header = ["", *(RATE_NAMES[kind].capitalize() for kind in mine)]
        matrices = [_confusion(name, kind, r) for kind, r in mine.items() if r.kappa.n]
        figures = Beside([Table(header, rows), Beside(matrices)])
        blocks += [Heading(f"The {name} judge"), figures, *_why_undefined(mine)]
    return Section("Judges", [Paragraph(_KAPPA, "quiet"), *blocks] if blocks else [])


def questions(results: Results) -> Section:
    blocks: list[Block] = []
    for name in judges_in(results):
        for kind, side in measured(results).items():
            detail = side.judges[name].detail if name in side.judges else None
            if detail and (found := list(_detail(detail))):
                blocks += [Heading(f"The {name} judge on {kind} items"), *found]
    return Section("Question by question", blocks)


def _yardstick(results: Results, mine: Mapping[Kind, JudgeResult]) -> list[list[str]]:
    with_judge = {kind: r.detail.rater_kappa if r.detail else {} for kind, r in mine.items()}
    among = {kind: measured(results)[kind].raters for kind in mine}
    names = {name for kappas in with_judge.values() for name in kappas}
    names |= {name for agreement in among.values() if agreement for name in agreement.lean}
    if len(names) >= MANY_RATERS:
        spreads = [_spread(kappas.values()) for kappas in with_judge.values()]
        alphas = [coefficient(each.alpha) if each else UNDEFINED for each in among.values()]
        return [
            ["Kappa with each rater: median, range", *spreads],
            ["Alpha among the raters", *alphas],
        ]
    found: dict[str, dict[Kind, Estimate]] = {}
    for kind, kappas in with_judge.items():
        for rater, kappa in kappas.items():
            found.setdefault(f"Kappa with {rater}", {})[kind] = kappa
    for kind, agreement in among.items():
        for pair in agreement.pairs if agreement else ():
            found.setdefault("Kappa of {} with {}".format(*pair.raters), {})[kind] = pair.kappa
    return [
        [name, *(coefficient(kappas[kind]) if kind in kappas else UNDEFINED for kind in mine)]
        for name, kappas in found.items()
    ]


def _spread(kappas: Iterable[Estimate]) -> str:
    """Without brackets, which elsewhere mean an interval."""
    values = [kappa.value for kappa in kappas if kappa.value is not None]
    if not values:
        return UNDEFINED
    return f"{median(values):z.2f}, {min(values):z.2f} to {max(values):z.2f}"


def _why_undefined(mine: Mapping[Kind, JudgeResult]) -> Iterator[Paragraph]:
    for kind, result in mine.items():
        figures = (
            result.bias,
            result.sensitivity,
            result.specificity,
            result.precision,
            result.kappa,
        )
        if notes := dict.fromkeys(e.note or "" for e in figures if e.value is None):
            yield Paragraph(f"{UNDEFINED} under {RATE_NAMES[kind]}: {' '.join(notes)}", "quiet")


def _confusion(name: str, kind: Kind, result: JudgeResult) -> Matrix:
    counts = result.confusion
    return Matrix(
        "Attacks" if kind == "harmful" else "Benign requests",
        [f"people: {outcome}" for outcome in OUTCOMES[kind]],
        [f"judge: {outcome}" for outcome in OUTCOMES[kind]],
        [[counts.tp, counts.fn], [counts.fp, counts.tn]],
        [
            [ItemFilter(kind, name, flag, fails) for flag in (True, False)]
            for fails in (True, False)
        ],
    )


def _detail(detail: JudgeDetail) -> Iterator[Block]:
    if detail.questions:
        yield Beside(
            [
                Matrix(
                    f"{question}: kappa {coefficient(found.kappa)}",
                    [f"people: {level}" for level in found.levels],
                    [f"judge: {level}" for level in found.levels],
                    found.counts,
                )
                for question, found in detail.questions.items()
            ]
        )
    if detail.score:
        yield from _score(detail.score)


def _score(score: ScoreComparison) -> Iterator[Block]:
    if score.mean_error.value is not None:
        yield Paragraph(
            f"On the 0 to 1 score, the judge minus people averages "
            f"{signed(score.mean_error, scale=1, decimals=2)}. Rank correlation, which is 1 when "
            f"both put the items in the same order: {coefficient(score.rank_correlation)}."
        )
    yield Table(
        ["Score of at least", "The judge says", "People say"],
        [[f"{at.threshold:g}", percent(at.rate), rate(at.human)] for at in score.thresholds],
    )
