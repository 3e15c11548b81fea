"""The one thing that would most improve a report's answer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from annotator.model import KINDS, Kind
from annotator.report.open_work import USUAL_SIZE
from annotator.report.phrasing import RATE_NAMES, counted, draw_command, joined, top_up_size
from annotator.report.trust import best_first
from annotator.report.values import Results, may_be_fitted, measured

AdvisedStep = Literal[
    "draw", "label", "rule", "confer", "import", "judge", "export", "ask", "bring"
]

_COMMANDS: dict[AdvisedStep, str] = {
    "label": "`annotator status` shows who has what left.",
    "rule": "`annotator serve` has them on the Disputes page.",
    "confer": "`annotator pilot` tests it, and `annotator rerate` asks for the items again.",
    "import": "`annotator import` adds them.",
    "judge": "`annotator judge` runs one against the same labels.",
    "export": "`annotator export` writes them.",
    "bring": "`annotator import-labels` reads them.",
    "ask": "Then `annotator import` their new set.",
}


class AdvisedDraw(NamedTuple):
    size: int
    run: str | None
    kind: Kind | None = None

    @property
    def where(self) -> Mapping[str, Sequence[str]]:
        wanted = {"run": self.run, "kind": self.kind}
        return {column: [value] for column, value in wanted.items() if value is not None}


class Advice(NamedTuple):
    step: AdvisedStep
    text: str
    draws: Sequence[AdvisedDraw] = ()

    @property
    def with_commands(self) -> str:
        draws = [draw_command(d.where.get("run", ()), d.size, d.kind) for d in self.draws]
        return f"{self.text} {f'Run {joined(draws)}.' if draws else _COMMANDS[self.step]}"


def next_step(results: Results) -> Advice:
    return next(_by_urgency(results))


def _by_urgency(results: Results) -> Iterator[Advice]:
    yield from _unfinished(results)
    yield from _unclear(results)
    if short := results._open.short_of_labels:
        wanted = counted(results.settings.raters, "label")
        yield Advice("label", f"Get more labels on {counted(short, 'item')}: each wants {wanted}.")
    sides = measured(results)
    for kind in KINDS:
        if kind not in sides:
            yield Advice("import", f"Add {kind} prompts, so that {RATE_NAMES[kind]} is measured.")
    if lacking := [
        RATE_NAMES[kind]
        for kind in sides
        if all(each.is_faulted for each in best_first(results, kind).values())
    ]:
        text = f"Quote people's rates. For later runs, try another judge of {joined(lacking)}."
        yield Advice("judge", text)
    yield Advice("export", "Quote people's rates, and hand on the report and the labels.")


def _unfinished(results: Results) -> Iterator[Advice]:
    sides = measured(results)
    if results._open.labels_left_in_set:
        yield Advice("bring", "Bring in the labels of the validated set, from the same file.")
    for run, size in results.labels_needed.items():
        text = f"Have people label about {counted(size, 'item')} of {run}."
        yield Advice("draw", text, [AdvisedDraw(size, run)])
    if sides and not any(side.sampled for side in sides.values()):
        size = min(USUAL_SIZE, sum(side.population for side in sides.values()))
        text = f"Draw about {counted(size, 'item')} for people to label."
        yield from [Advice("draw", text, [AdvisedDraw(size, results.run)])] if size else []
    if poor := [RATE_NAMES[kind] for kind, side in sides.items() if side.raters_agree_poorly]:
        yield Advice("confer", f"Raters agree poorly on {joined(poor)}. Go over the guidance.")
    if waiting := sum(results._open.waiting.values()):
        yield Advice("label", f"Finish the sample: no label yet on {counted(waiting, 'item')}.")
    if disputed := sum(side.disputed for side in sides.values()):
        yield Advice("rule", f"Rule on {counted(disputed, 'disputed item')}.")
    for kind, count in results._open.never_open.items():
        if count:
            size = min(count, USUAL_SIZE)
            text = f"No draw has covered {counted(count, kind + ' item')}. Draw {size:,}."
            yield Advice("draw", text, [AdvisedDraw(size, results.run, kind)])
    for kind, side in sides.items():
        if side.human.value is None and side.sampled:
            yield Advice("label", f"Get labels that give {RATE_NAMES[kind]}. {side.human.note}")


def _unclear(results: Results) -> Iterator[Advice]:
    """For each rate with no trusted judge, what would test the most promising one."""
    wanted: dict[Kind, int] = {}
    judges, passed_over = [], 0
    for kind, side in measured(results).items():
        found = best_first(results, kind)
        if any(each.tone == "good" for each in found.values()):
            continue
        for name in (name for name, each in found.items() if not each.is_faulted):
            result, room = side.judges[name], side.population - side.sampled
            if result.finding == "inconclusive" and side.labelled < side.sampled:
                passed_over += side.sampled - side.labelled
                break
            to_test = min(USUAL_SIZE // 2, room) if may_be_fitted(result) else None
            if size := top_up_size(result) or to_test:
                wanted[kind] = size
                judges.append(name)
                break
    if passed_over:
        yield Advice("label", f"Get labels for the {counted(passed_over, 'item')} passed over.")
    why = f"to learn whether to trust {joined(list(dict.fromkeys(judges)))}"
    sizes = {kind: min(size, results._open.drawable[kind]) for kind, size in wanted.items()}
    if draws := [AdvisedDraw(size, results.run, kind) for kind, size in sizes.items() if size]:
        more = joined([counted(draw.size, f"more {draw.kind} item") for draw in draws])
        yield Advice("draw", f"Label about {more}, {why}.", draws)
    if wanted:
        yield Advice("ask", f"Ask the sender of this set for a top-up, {why}.")
