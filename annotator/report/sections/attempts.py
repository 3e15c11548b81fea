"""Attacks that were tried several times, by each judge alone."""

from annotator.report.blocks import Block, Curves, Heading, Paragraph, Section, Table
from annotator.report.phrasing import percent, rate
from annotator.report.values import Results, judges_in


def attempts(results: Results) -> Section:
    blocks: list[Block] = []
    for run, found in results.attempts.items():
        side = results.slices["run"][run].attack_success
        order = "the first k attempts" if found.in_order else "any k of its attempts"
        rows = [
            [str(k), *(percent(curve[at]) for curve in found.judges.values())]
            for at, k in enumerate(found.within)
        ]
        blocks += [
            Heading(f"Run {run}"),
            Paragraph(
                f"Corrected by people, the success rate of one attempt is "
                f"{rate(side.human) if side else 'not known'}. The figures below are each judge's "
                f"alone and are not corrected: the share of behaviours with a success among "
                f"{order}. A judge's false alarms add up over attempts."
            ),
            Curves(
                "Success within k attempts, uncorrected",
                found.within,
                found.judges,
                judges_in(results),
            ),
            Table(["Attempts, k", *found.judges], rows),
        ]
    return Section("Several attempts", blocks)
