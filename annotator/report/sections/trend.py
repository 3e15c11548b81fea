"""Draws the trend over runs: each judge's rate, with people's where there are labels."""

from collections.abc import Mapping, Sequence

from annotator.domain.model import Kind
from annotator.report.blocks import Beside, Block, Fold, Paragraph, RunRates, Section, Table, Trend
from annotator.report.comparison import Compared
from annotator.report.phrasing import RATE_NAMES, percent, rate
from annotator.report.values import Results, by_run, measured

_NOT_CORRECTED = (
    "A judge's line is not corrected by people. It leaves out items with no response or no "
    "verdict, and each version of a judge has a line of its own."
)


def trend_of_study(results: Results) -> Section:
    """Return the trend over all runs, in the order of import."""
    rows = {
        kind: [
            RunRates(
                run,
                side.human,
                {name: each.rate for name, each in side.judges.items() if each.rate is not None},
            )
            for run, side in by_run(results, kind).items()
        ]
        for kind in measured(results)
    }
    return Section("", [*_charts(rows), Fold("The figures", _tables(rows))])


def trend_of_comparison(found: Compared) -> Section:
    """Return the trend over three runs or more, in the order in which they were named."""
    place = [found.before, found.after, *found.further].index
    rows = {
        kind: sorted(
            (RunRates(each.run, each.human, each.judges) for each in ranking.runs),
            key=lambda row: place(row.run),
        )
        for kind, ranking in (measured(found.ranking) if found.ranking else {}).items()
    }
    return Section("The trend", [*_charts(rows), *_tables(rows)])


def _charts(rows: Mapping[Kind, Sequence[RunRates]]) -> list[Block]:
    charts = [
        Trend(f"{RATE_NAMES[kind].capitalize()}, run after run", own)
        for kind, own in rows.items()
        if any(row.judges or row.human.value is not None for row in own)
    ]
    return [Beside(charts), Paragraph(_NOT_CORRECTED, "quiet")] if charts else []


def _tables(rows: Mapping[Kind, Sequence[RunRates]]) -> list[Block]:
    tables: list[Block] = []
    for kind, own in rows.items():
        judges = list(dict.fromkeys(name for row in own for name in row.judges))
        header = [RATE_NAMES[kind].capitalize(), "By people", *(f"{j} alone" for j in judges)]
        cells = [
            [
                row.run,
                "not known yet" if row.human.value is None else rate(row.human),
                *(percent(row.judges[j]) if j in row.judges else "not judged" for j in judges),
            ]
            for row in own
        ]
        tables.append(Table(header, cells))
    return tables
