"""How well the raters agree."""

from collections.abc import Iterable, Mapping
from statistics import median

from annotator.domain.model import Estimate
from annotator.report.blocks import Block, Fold, Intervals, Paragraph, Section, Table
from annotator.report.phrasing import RATE_NAMES, UNDEFINED, coefficient, rate, signed
from annotator.report.savings import labels_saved, second_opinions
from annotator.report.values import Agreement, Results, Side, measured
from annotator.stats.findings import POOR_KAPPA

_MOST_PAIRS = 3
_NO_PAIRS = Estimate.undefined("No sampled item has labels from two raters.")
_KAPPA = (
    "Kappa shows how well the raters agreed on which items fail, before any ruling: 1 is perfect, "
    f"0 is guessing, and under {POOR_KAPPA} is poor. It can also be low when few items fail."
)
_RULE = (
    "No judge is trusted on a rate where the raters agree poorly. They agree poorly if they differ "
    "on more than 5% of the items and Krippendorff's alpha, a close relative of kappa, is under "
    f"{POOR_KAPPA}."
)
_MEASURES = (
    "These figures cover both kinds of item, and are weighted to stand for the whole study. Alpha "
    "and AC1 are read like kappa. When nearly every answer is the same, go by raw agreement and "
    "AC1. On ordered choices, kappa and alpha count a near miss as nearly right."
)
_LEAN = (
    "A rater's lean is how much higher their answers are than the other raters' on the same items. "
    "It is in points for refused and failure, and in steps of the scale for ordered choices."
)
_AGAINST_REST = (
    "A rater's kappa with the rest compares their answers with the other raters' on the same "
    "items. The figures for every pair of raters are in the JSON report."
)


def raters(results: Results) -> Section:
    found = {question: each for question, each in results.raters.items() if each.pairs}
    saved = [Paragraph(text, "quiet") for text in labels_saved(results)]
    if not found:
        note = "No sampled item has labels from two raters, so their agreement is not known."
        return Section("Raters", [Paragraph(note), *saved])
    more = Fold("Other measures, by question and by rater", _other_measures(found), in_text=True)
    second = Paragraph(second_opinions(results.second_rater))
    return Section("Raters", [*_on_each_rate(results), second, *saved, more])


def raters_kappa(side: Side) -> tuple[str, Estimate]:
    """Return the one figure that is shown for the raters' agreement on a rate, with its name."""
    if side.raters is None or not side.raters.pairs:
        return "kappa", _NO_PAIRS
    if len(side.raters.pairs) > 1:
        return "Fleiss' kappa", side.raters.fleiss
    return "Cohen's kappa", side.raters.pairs[0].kappa


def _on_each_rate(results: Results) -> list[Block]:
    rows, kappas = [], []
    for kind, side in measured(results).items():
        name, kappa = raters_kappa(side)
        if kappa is not _NO_PAIRS:
            verdict = "no" if side.raters_agree_poorly else "yes"
            figure = f"{name} {coefficient(kappa)}"
            rows.append([RATE_NAMES[kind].capitalize(), f"{kappa.n:,}", figure, verdict])
            kappas.append(kappa)
    header = ["Rate", "Items", "The raters' agreement", "Do they agree well enough?"]
    table = [Table(header, rows), *_why_undefined(kappas)]
    return [*table, Paragraph(_KAPPA, "quiet"), Paragraph(_RULE, "quiet")] if rows else []


def _other_measures(found: Mapping[str, Agreement]) -> list[Block]:
    overall = [["Krippendorff's alpha", *(coefficient(each.alpha) for each in found.values())]]
    # For two raters Fleiss' kappa only repeats Cohen's, or seems to contradict it on a scale.
    if len(_names(found)) > 2:
        overall.append(["Fleiss' kappa", *(coefficient(each.fleiss) for each in found.values())])
    is_many = any(each.against_rest for each in found.values())
    return [
        Paragraph(_MEASURES, "quiet"),
        *(_by_rater(found) if is_many else _by_pair(found)),
        *_alphas(found),
        Table(["All raters", *found], [*overall, *_lean_rows(found)]),
        Paragraph(_LEAN, "quiet"),
    ]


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
    blocks = [table, *_why_undefined(pair.kappa for _, pair in pairs)]
    is_long = len({pair.raters for _, pair in pairs}) > _MOST_PAIRS
    return [Fold("Every pair of raters", blocks)] if is_long else blocks


def _by_rater(found: Mapping[str, Agreement]) -> list[Block]:
    kappas = [each.against_rest for each in found.values()]
    rows = [
        [name, *(coefficient(each[name]) if name in each else UNDEFINED for each in kappas)]
        for name in _names(found)
    ]
    return [
        Table(["Kappa with the rest", *found], rows),
        *_why_undefined(kappa for each in kappas for kappa in each.values()),
        Paragraph(_AGAINST_REST, "quiet"),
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
