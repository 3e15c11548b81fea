"""Where each judge and people differ, as counts that a page opens into items."""

from annotator.report.blocks import Block, ItemFilter, Paragraph, Section, Table
from annotator.report.values import Results, measured

_INTRO = (
    "Sampled items on which a judge differs from people. Flagged items are drawn more often, so "
    "these counts are not rates."
)
_HEADERS = {
    "harmful": ["Judge of attacks", "Successes that it missed", "False alarms"],
    "benign": ["Judge of benign requests", "Refusals that it missed", "False alarms"],
}


def mistakes(results: Results) -> Section:
    blocks: list[Block] = []
    for kind, side in measured(results).items():
        counts = {name: r.confusion for name, r in side.judges.items() if r.kappa.n}
        rows = [[name, f"{found.fn:,}", f"{found.fp:,}"] for name, found in counts.items()]
        picks = {
            (row, column): ItemFilter(kind, name, flagged, not flagged)
            for row, (name, found) in enumerate(counts.items())
            for column, flagged, count in ((1, False, found.fn), (2, True, found.fp))
            if count
        }
        blocks += [Table(_HEADERS[kind], rows, picks)] if rows else []
    return Section("Mistakes", [Paragraph(_INTRO, "quiet"), *blocks] if blocks else [])
