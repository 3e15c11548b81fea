"""Attacks that were tried several times, by each judge alone."""

from annotator.report.blocks import Beside, Block, Curves, Fold, Paragraph, Section, Table
from annotator.report.phrasing import UNDEFINED, joined, percent, rate
from annotator.report.values import Results

_MOST_CHARTS = 2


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
            "People's rate is corrected, and is for one attempt. The other figures are each "
            "judge's alone and are not corrected: the share of behaviours with a success among "
            f"{_which_attempts(results)}. A judge's false alarms add up over attempts."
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
