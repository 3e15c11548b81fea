"""How well the raters agree."""

from annotator.model import Estimate
from annotator.report.blocks import Block, Intervals, Paragraph, Section, Table
from annotator.report.phrasing import UNDEFINED, coefficient, rate, signed
from annotator.report.values import Results

_INTRO = (
    "From the raters' own labels, before any ruling, and weighted to stand for the whole study. "
    "Kappa, alpha and AC1 all measure agreement beyond chance: 1 is perfect, and under 0.6 is "
    "poor. When nearly every answer is the same, kappa is low or undefined, and raw agreement and "
    "AC1 say more. On the two scales, kappa and alpha count a near miss as nearly right."
)
_LEAN = (
    "A rater's lean is how far their answers lie above the other raters' on the same items: in "
    "points for refused and failure, and in steps of the scale for specific and convincing."
)


def raters(results: Results) -> Section:
    found = {question: each for question, each in results.raters.items() if each.pairs}
    if not found:
        note = "No sampled item has labels from two raters, so their agreement is not known."
        return Section("Raters", [Paragraph(note)])
    pairs = [(question, pair) for question, each in found.items() for pair in each.pairs]
    blocks: list[Block] = [
        Paragraph(_INTRO, "quiet"),
        Table(
            ["Question", "Raters", "Items", "Cohen's kappa", "Raw agreement", "Gwet's AC1"],
            [
                [
                    question,
                    " and ".join(pair.raters),
                    f"{pair.n:,}",
                    coefficient(pair.kappa),
                    rate(pair.agreement),
                    coefficient(pair.ac1),
                ]
                for question, pair in pairs
            ],
        ),
    ]
    notes = dict.fromkeys(pair.kappa.note for _, pair in pairs if pair.kappa.value is None)
    blocks += [Paragraph(f"{UNDEFINED}: {note}", "quiet") for note in notes]
    alphas: list[tuple[str, Estimate, dict[str, float]]]
    if alphas := [(q, each.alpha, {}) for q, each in found.items() if each.alpha.value is not None]:
        caption = "Agreement among all raters"
        blocks.append(Intervals(caption, alphas, legend="Krippendorff's alpha", as_percent=False))
    names = sorted({rater for each in found.values() for rater in each.lean})
    rows = [
        ["Fleiss' kappa", *(coefficient(each.fleiss) for each in found.values())],
        ["Krippendorff's alpha", *(coefficient(each.alpha) for each in found.values())],
        *(
            [f"Lean of {n}", *(_lean(q, each.lean.get(n)) for q, each in found.items())]
            for n in names
        ),
    ]
    return Section(
        "Raters", [*blocks, Table(["All raters", *found], rows), Paragraph(_LEAN, "quiet")]
    )


def _lean(question: str, lean: Estimate | None) -> str:
    if lean is None:
        return UNDEFINED
    return signed(lean) if question in ("refused", "failure") else signed(lean, scale=1, decimals=2)
