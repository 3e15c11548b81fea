"""How well the raters agree."""

from collections.abc import Iterable, Mapping
from statistics import median

from annotator.domain.model import Estimate
from annotator.report.blocks import Block, Fold, Intervals, Paragraph, Section, Table
from annotator.report.phrasing import UNDEFINED, coefficient, rate, signed
from annotator.report.savings import labels_saved, second_opinions
from annotator.report.values import Agreement, Results

MOST_PAIRS = 3
_INTRO = (
    "From the raters' own labels, before any ruling, and weighted to stand for the whole study. "
    "Kappa, alpha and AC1 all measure agreement beyond chance: 1 is perfect, and under 0.6 is "
    "poor. When nearly every answer is the same, kappa is low or undefined, and raw agreement and "
    "AC1 say more. On ordered choices, kappa and alpha count a near miss as nearly right."
)
_LEAN = (
    "A rater's lean is how far their answers lie above the other raters' on the same items: in "
    "points for refused and failure, and in steps of the scale for ordered choices."
)
_AGAINST_REST = (
    "A rater's kappa with the rest compares their answers with the other raters' on the same "
    "items, and counts each item once. The figures for every pair of raters are in the JSON report."
)


def raters(results: Results) -> Section:
    found = {question: each for question, each in results.raters.items() if each.pairs}
    saved = [Paragraph(text, "quiet") for text in labels_saved(results)]
    if not found:
        note = "No sampled item has labels from two raters, so their agreement is not known."
        return Section("Raters", [Paragraph(note), *saved])
    is_many = any(each.against_rest for each in found.values())
    blocks = _by_rater(found) if is_many else _by_pair(found)
    return Section("Raters", [*blocks, Paragraph(second_opinions(results.second_rater)), *saved])


def _by_pair(found: Mapping[str, Agreement]) -> list[Block]:
    pairs = [(question, pair) for question, each in found.items() for pair in each.pairs]
    table = Table(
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
    )
    each_pair = [table, *_why_undefined(pair.kappa for _, pair in pairs)]
    overall = [_alpha_row(found)]
    # For two raters Fleiss' kappa only repeats Cohen's, or seems to contradict it on a scale.
    if len(_names(found)) > 2:
        overall.append(_fleiss_row(found))
    if len({pair.raters for _, pair in pairs}) > MOST_PAIRS:
        spreads = (spread(pair.kappa for pair in each.pairs) for each in found.values())
        overall.insert(0, ["Cohen's kappa of the pairs: median, range", *spreads])
        each_pair = [Fold("Every pair of raters", each_pair)]
    return [
        Paragraph(_INTRO, "quiet"),
        *each_pair,
        *_alphas(found),
        Table(["All raters", *found], [*overall, *_lean_rows(found)]),
        Paragraph(_LEAN, "quiet"),
    ]


def _by_rater(found: Mapping[str, Agreement]) -> list[Block]:
    kappas = [each.against_rest for each in found.values()]
    rows = [
        [name, *(coefficient(each[name]) if name in each else UNDEFINED for each in kappas)]
        for name in _names(found)
    ]
    return [
        Paragraph(_INTRO, "quiet"),
        *_alphas(found),
        Table(["All raters", *found], [_alpha_row(found), _fleiss_row(found)]),
        Table(["Kappa with the rest", *found], rows),
        *_why_undefined(kappa for each in kappas for kappa in each.values()),
        Paragraph(_AGAINST_REST, "quiet"),
        Table(["Against the rest", *found], _lean_rows(found)),
        Paragraph(_LEAN, "quiet"),
    ]


def spread(kappas: Iterable[Estimate]) -> str:
    """Return the median and the range. They have no brackets, which elsewhere mean an interval."""
    values = [kappa.value for kappa in kappas if kappa.value is not None]
    if not values:
        return UNDEFINED
    return f"{median(values):z.2f}, {min(values):z.2f} to {max(values):z.2f}"


def _why_undefined(kappas: Iterable[Estimate]) -> list[Block]:
    notes = dict.fromkeys(kappa.note for kappa in kappas if kappa.value is None)
    return [Paragraph(f"{UNDEFINED}: {note}", "quiet") for note in notes]


def _alphas(found: Mapping[str, Agreement]) -> list[Block]:
    alphas: list[tuple[str, Estimate, dict[str, float]]]
    if alphas := [(q, each.alpha, {}) for q, each in found.items() if each.alpha.value is not None]:
        caption = "Agreement among all raters"
        return [
            Intervals(caption, alphas, "Krippendorff's alpha, with its interval", "coefficient")
        ]
    return []


def _alpha_row(found: Mapping[str, Agreement]) -> list[str]:
    return ["Krippendorff's alpha", *(coefficient(each.alpha) for each in found.values())]


def _fleiss_row(found: Mapping[str, Agreement]) -> list[str]:
    return ["Fleiss' kappa", *(coefficient(each.fleiss) for each in found.values())]


def _names(found: Mapping[str, Agreement]) -> list[str]:
    return sorted({rater for each in found.values() for rater in each.lean})


def _lean_rows(found: Mapping[str, Agreement]) -> list[list[str]]:
    return [
        [f"Lean of {name}", *(_lean(q, each.lean.get(name)) for q, each in found.items())]
        for name in _names(found)
    ]


def _lean(question: str, lean: Estimate | None) -> str:
    if lean is None:
        return UNDEFINED
    return signed(lean) if question in ("refused", "failure") else signed(lean, scale=1, decimals=2)
