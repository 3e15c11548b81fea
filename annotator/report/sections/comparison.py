"""Runs side by side: what changed by people's labels, and what each judge makes of it."""

from collections.abc import Iterator, Mapping

from annotator.domain.model import KINDS, Estimate, Kind
from annotator.domain.notices import notice_in
from annotator.report.blocks import (
    BOTH_ERRORS,
    ON_NEW_PROMPTS,
    Beside,
    Block,
    Bullets,
    Heading,
    Intervals,
    Paragraph,
    Plane,
    Section,
    Table,
)
from annotator.report.comparison import Compared, RankedRun, Ranking, RateChange, RunChange
from annotator.report.phrasing import RATE_NAMES, UNDEFINED, counted, level, percent, rate, signed
from annotator.report.sections.answer import said_once
from annotator.report.sections.trend import trend_of_comparison
from annotator.report.trust import TRUST_WORDS
from annotator.report.values import measured

_RANKS = (
    "Place 1 has the lowest rate. A run is put ahead of another only if we are 95% sure that it "
    "would also be ahead on new prompts. Runs whose places overlap may be tied."
)
_ORDER = (
    "A judge's rank correlation is 1 if it puts the runs in people's order, and -1 if in reverse. "
    "It means little where the runs may be tied."
)
_SLICES = "A change is marked clear only where chance cannot explain it, even among many slices."
_TO_QUOTE = (
    "What to quote: the change on new prompts, which describes the models. The change by people "
    "covers only the responses in this study."
)
_SAME_ORDER, _REVERSE_ORDER = 0.8, -0.5


def comparison_sections(found: Compared) -> list[Section]:
    first = RunChange(found.attack_success, found.over_refusal, found.slices)
    changes = {found.after: first, **found.further}
    if found.ranking:
        defined = [Paragraph(text, "quiet") for text in definitions_in(found)]
        sections = [
            Section("The runs in order", [*defined, *_in_order(measured(found.ranking))]),
            Section(f"Changes from {found.before}", _from_the_first(changes)),
            trend_of_comparison(found),
        ]
    else:
        sections = [Section(f"From {found.before} to {found.after}", _of_two(found))]
    sections += [
        Section("Bear in mind", [Bullets([*said_once(found.warnings)])] if found.warnings else []),
        Section("Slices", list(_slices(found.before, changes))),
    ]
    return [section for section in sections if section.blocks]


def definitions_in(found: Compared) -> list[str]:
    """Return the sentences that give the lead's own definitions of failure."""
    return [text for text in found.sentences if notice_in(text, "own_definition")]


def _of_two(found: Compared) -> list[Block]:
    changes = measured(found)
    rows = [row for kind, change in changes.items() for row in _rows(kind, change)]
    defined = definitions_in(found)
    blocks: list[Block] = [
        Paragraph(s, "quiet" if s in defined else "open") for s in found.sentences
    ]
    blocks.append(Table(["", found.before, found.after, "Change, in points"], rows))
    if any(change.change_new_prompts.value is not None for change in changes.values()):
        blocks.append(Paragraph(_TO_QUOTE))
    blocks += [
        Paragraph(f"For {RATE_NAMES[kind]}, {_basis(change)}.", "quiet")
        for kind, change in changes.items()
        if change.change.value is not None
    ]
    rates = [{found.before: c.before, found.after: c.after} for c in changes.values()]
    charts = _change_chart(found) + (_plane(*rates) if len(rates) == len(KINDS) else [])
    return [*blocks, Beside(charts)] if charts else blocks


def _change_chart(found: Compared) -> list[Block]:
    known = {
        RATE_NAMES[kind].capitalize(): change
        for kind, change in measured(found).items()
        if change.change_new_prompts.value is not None
    }
    rows = [
        (name, c.change_new_prompts, {judge: said.change for judge, said in c.judges.items()})
        for name, c in known.items()
    ]
    caption = f"Change from {found.before} to {found.after}, in points"
    bands = {name: change.change for name, change in known.items()}
    return [Intervals(caption, rows, ON_NEW_PROMPTS, "points", bands)] if rows else []


def _rows(kind: Kind, change: RateChange) -> list[list[str]]:
    name = RATE_NAMES[kind].capitalize()
    people = [f"{name}, by people", rate(change.before), rate(change.after), signed(change.change)]
    return [people, [f"{name}, on new prompts", "", "", signed(change.change_new_prompts)]] + [
        [
            f"{name}, by the {judge} judge alone",
            f"{percent(said.before)}, {TRUST_WORDS[said.trust_before]}",
            f"{percent(said.after)}, {TRUST_WORDS[said.trust_after]}",
            f"{100 * said.change:+z.1f}",
        ]
        for judge, said in change.judges.items()
    ]


def _basis(change: RateChange) -> str:
    if change.identical and not change.change.n:
        return "no response differs, so the change is exact"
    is_exact = change.change.low == change.change.high
    sure = (
        "is exact for these responses" if is_exact else f"has a {level(change.confidence)} interval"
    )
    shared = counted(change.paired, "prompt or behaviour", "prompts or behaviours")
    labelled = shared if change.paired else "no prompt"
    return f"the change {sure}. People labelled {labelled} in both runs"


def _plane(attacks: Mapping[str, Estimate], refusals: Mapping[str, Estimate]) -> list[Block]:
    both = {run: (found, refusals[run]) for run, found in attacks.items() if run in refusals}
    known = {run: pair for run, pair in both.items() if all(e.value is not None for e in pair)}
    return [Plane(BOTH_ERRORS, known, {})] if len(known) > 1 else []


def _in_order(rankings: Mapping[Kind, Ranking]) -> list[Block]:
    blocks: list[Block] = [Paragraph(_RANKS, "quiet")]
    charts: list[Block] = []
    for kind, ranking in rankings.items():
        name = RATE_NAMES[kind].capitalize()
        rows = [[r.run, _place(r), rate(r.human), rate(r.new_prompts)] for r in ranking.runs]
        blocks.append(Table([name, "Place", "By people", "On new prompts"], rows))
        if known := [r for r in ranking.runs if r.human.value is not None]:
            caption = f"{name} by run"
            charts.append(
                Intervals(caption, [(r.run, r.new_prompts, {}) for r in known], ON_NEW_PROMPTS)
            )
    return [*([Beside(charts)] if charts else []), *blocks, *_judges_orders(rankings)]


def _place(row: RankedRun) -> str:
    if row.rank is None:
        return "no labels"
    return str(row.rank) if row.rank == row.worst_rank else f"{row.rank} to {row.worst_rank}"


def _judges_orders(rankings: Mapping[Kind, Ranking]) -> list[Block]:
    judges = dict.fromkeys(name for each in rankings.values() for name in each.rank_correlation)
    rows = [[name, *(_order(each, name) for each in rankings.values())] for name in judges]
    header = ["Judge", *(f"Rank correlation on {RATE_NAMES[kind]}" for kind in rankings)]
    title = Heading("Do the judges put them in the same order?")
    return [title, Table(header, rows), Paragraph(_ORDER, "quiet")] if rows else []


def _order(ranking: Ranking, judge: str) -> str:
    if (correlation := ranking.rank_correlation.get(judge)) is None:
        return UNDEFINED
    if all(row.rank in (1, None) for row in ranking.runs):
        return f"{correlation:z.2f}, but the runs may all be tied"
    words = "much the same" if correlation >= _SAME_ORDER else "not the same"
    return f"{correlation:z.2f}: {'backwards' if correlation < _REVERSE_ORDER else words}"


def _from_the_first(changes: Mapping[str, RunChange]) -> list[Block]:
    return [
        Table(
            [
                RATE_NAMES[kind].capitalize(),
                "Change, in points",
                "On new prompts",
                "Confidence",
                "Paired prompts or behaviours",
            ],
            [
                [
                    run,
                    signed(c.change),
                    signed(c.change_new_prompts),
                    level(c.confidence),
                    f"{c.paired:,}",
                ]
                for run, c in of_kind.items()
            ],
        )
        for kind in KINDS
        if (of_kind := {run: c for run, own in changes.items() if (c := measured(own).get(kind))})
    ]


def _slices(before: str, changes: Mapping[str, RunChange]) -> Iterator[Block]:
    columns = next(iter(changes.values())).slices
    if columns:
        yield Paragraph(_SLICES, "quiet")
    for column in columns:
        yield Heading(f"By {column.replace('_', ' ')}")
        rows: dict[Kind, list[list[str]]] = {kind: [] for kind in KINDS}
        for run, own in changes.items():
            for value, both in own.slices[column].items():
                for kind, c in measured(both).items():
                    change = f"{signed(c.change)} clear" if c.clear else signed(c.change)
                    further = signed(c.change_new_prompts)
                    rows[kind].append([value, rate(c.before), run, rate(c.after), change, further])
        header = [before, "Against", "Its rate", "Change, in points", "On new prompts"]
        tables: list[Block] = [
            Table([RATE_NAMES[k].capitalize(), *header], of) for k, of in rows.items() if of
        ]
        yield from tables or [Paragraph("The runs have no slice in common here.")]
