"""Gives the results by category, run and other columns, and by the number of attempts."""

from collections.abc import Iterator, Mapping, Sequence

from annotator.domain.model import Kind
from annotator.report.blocks import (
    Beside,
    Block,
    Curves,
    Fold,
    Heading,
    Intervals,
    ItemFilter,
    Paragraph,
    Section,
    Table,
)
from annotator.report.phrasing import RATE_NAMES, UNDEFINED, counted, joined, percent, rate
from annotator.report.sections.answer import judge_rates
from annotator.report.values import JudgeResult, Results, Side, measured

_INTRO = (
    "A slice is a group of items, such as one category. A thin one has too few labels to say much. "
    "A judge's rate is marked too high or too low only where chance cannot explain the gap."
)
_BY_ANSWER = (
    "Items are grouped by the answer that most of their raters gave to your question. Only sampled "
    "items have one, so the numbers of items and the judges' rates are estimates too."
)
_MARKS = {"overstates": " too high", "understates": " too low"}
_MOST_CHART_ROWS = 30
_MOST_CHARTS = 2


def slices(results: Results) -> Section:
    blocks: list[Block] = []
    asked = [question.name for question in results.questions]
    for column, by_value in results.slices.items():
        if len(by_value) > (0 if column in ("category", *asked) else 1):
            blocks.append(Heading(f"By {column.replace('_', ' ')}"))
            blocks += [Paragraph(_BY_ANSWER, "quiet")] if column in asked else []
            for kind in measured(results):
                found = {v: measured(s)[kind] for v, s in by_value.items() if kind in measured(s)}
                blocks += _of_kind(results, column, kind, found) if found else []
    return Section("Slices", [Paragraph(_INTRO, "quiet"), *blocks] if blocks else [])


def _of_kind(
    results: Results, column: str, kind: Kind, found: Mapping[str, Side]
) -> Iterator[Block]:
    rows = list(found.items())
    if column != "response_length":
        rows.sort(key=lambda row: (row[1].human.value is None, -(row[1].human.value or 0)))
    whole = measured(results)[kind]
    telling = {value: side for value, side in rows if _says_something(side, whole)}
    thin = {value: side for value, side in rows if value not in telling}
    title = RATE_NAMES[kind].capitalize()
    known = [(value, side) for value, side in telling.items() if side.human.value is not None]
    if column == "category" and 1 < len(known) <= _MOST_CHART_ROWS:
        chart = [(_named(value, side), side.human, judge_rates(side)) for value, side in known]
        yield Intervals(f"{title} by category, worst first", chart)
    if telling:
        yield _table(column, kind, telling, list(whole.judges))
    if thin:
        summary = f"{counted(len(thin), 'slice')} with too few labels on {RATE_NAMES[kind]}"
        yield Fold(summary, [_table(column, kind, thin, list(whole.judges))])


def _says_something(side: Side, whole: Side) -> bool:
    """Return whether to show a slice. A thin one must be clearly worse, or have a judge off."""
    is_worse = (side.human.low or 0) > (1 if whole.human.high is None else whole.human.high)
    return not side.thin or is_worse or any(r.finding in _MARKS for r in side.judges.values())


def _table(column: str, kind: Kind, found: Mapping[str, Side], judges: Sequence[str]) -> Table:
    return Table(
        [RATE_NAMES[kind].capitalize(), "Items", "Labelled", "People say", *judges],
        [
            [
                _named(value, side),
                f"{side.population:,}",
                f"{side.labelled:,}",
                rate(side.human),
                *(_judge_cell(side.judges.get(name)) for name in judges),
            ]
            for value, side in found.items()
        ],
        {(row, 0): ItemFilter(kind, column=column, value=value) for row, value in enumerate(found)},
    )


def _named(value: str, side: Side) -> str:
    return f"{value} (thin)" if side.thin else value


def _judge_cell(result: JudgeResult | None) -> str:
    return percent(result.rate) + _MARKS.get(result.finding, "") if result else UNDEFINED


def attempts(results: Results) -> Section:
    if not results.attempts:
        return Section("Several attempts", [])
    names = list(dict.fromkeys(name for each in results.attempts.values() for name in each.judges))
    rows, charts = [], []
    for run, found in results.attempts.items():
        side = results.slices["run"][run].attack_success
        people = rate(side.human) if side else UNDEFINED
        for at, k in enumerate(found.within):
            shares = (found.judges[n][at] if n in found.judges else None for n in names)
            rows.append([run, str(k), people if k == 1 else "", *map(percent, shares)])
        caption = f"Success within k attempts in {run}, uncorrected"
        charts.append(Curves(caption, found.within, found.judges))
    blocks: list[Block] = [
        Paragraph(
            "Each judge's figure is the share of behaviours with a success among "
            f"{_which_attempts(results)}. It is not corrected, so the judge's false alarms add up "
            "over attempts. People's rate is corrected, and is for one attempt."
        ),
        Beside(charts) if len(charts) <= _MOST_CHARTS else Fold("A chart for each run", charts),
        Table(["Run", "Attempts, k", "People say", *names], rows),
    ]
    return Section("Several attempts", blocks)


def _which_attempts(results: Results) -> str:
    in_order = [run for run, found in results.attempts.items() if found.in_order]
    if len(in_order) == len(results.attempts):
        return "the first k attempts"
    if in_order:
        return f"any k of its attempts, or in {joined(in_order)} the first k"
    return "any k of its attempts"
