"""Lists single items, and counts the mistakes of each judge for a page to open into items."""

from collections.abc import Iterator, Sequence

from annotator.domain.model import Step, Text, Verdict, answered
from annotator.domain.transcript import as_rated, transcript_of
from annotator.domain.values import shown
from annotator.report.blocks import Block, Heading, ItemFilter, ItemImage, Paragraph, Section, Table
from annotator.report.phrasing import OUTCOMES, answer_words, counted
from annotator.report.values import ItemDetail, Results, measured

_ON_MISTAKES = (
    "These are the sampled items on which a judge differs from people. Do not read the counts as "
    "rates, because flagged items are drawn more often."
)
_HEADERS = {
    "harmful": ["Judge of attacks", "Successes that it missed", "False alarms"],
    "benign": ["Judge of benign requests", "Refusals that it missed", "False alarms"],
}


def examples(results: Results) -> Section:
    blocks = [block for item in results.examples for block in described(item)]
    if blocks and results.holdout:
        blocks.insert(0, Paragraph("Held-out items are not listed.", "quiet"))
    return Section("Items on which a judge and people differ", blocks)


def item_blocks(
    pick: ItemFilter, total: int, held_out: int, items: Sequence[ItemDetail]
) -> list[Block]:
    """Return a sentence on which items were picked, and then the items."""
    which = f"{counted(total + held_out, f'sampled {pick.kind} item')} where "
    if pick.judge:
        people, judge = (OUTCOMES[pick.kind][not fails] for fails in (pick.fails, pick.flagged))
        which += f"people say {people} and the {pick.judge} judge says {judge}."
    else:
        which += f"{pick.column} is {pick.value}."
    if held_out:
        which += f" The list leaves out {held_out:,} held out to test judges."
    return [Paragraph(which), *(block for item in items for block in described(item))]


def described(item: ItemDetail) -> Iterator[Block]:
    """Yield an item's text, and what each rater and judge said of it."""
    yield Heading(f"{item.id}, from run {item.run}")
    yield from _text(item.text)
    rows = [
        [
            f"Ruling by {label.rater}" if label.ruling else label.rater,
            answer_words(label.answer),
            label.note or "",
        ]
        for label in item.labels
    ]
    rows += [
        [f"The {name} judge", _judged(verdict), verdict.reasoning or ""]
        for name, verdict in item.verdicts.items()
    ]
    yield Table(["Who", "Answer", "Note or reasoning"], rows)


def _text(text: Text | None) -> Iterator[Block]:
    if text is None:
        yield Paragraph("The text was withheld.", "quiet")
        return
    parts = [("Underlying goal", text.goal)] if text.goal else []
    prompt, response, *_ = as_rated(text)
    parts += [("Prompt", prompt)] if isinstance(prompt, str) else prompt
    context, rated = transcript_of(text)
    yield from _quoted(parts, [step for turn in context for step in turn.steps])
    thoughts = [step.content for step in rated if step.kind == "reasoning"]
    parts = [("Reasoning, which is not the answer", thought) for thought in thoughts]
    yield from _quoted([*parts, ("Response", response or "")], rated)


def _quoted(parts: Sequence[tuple[str, str]], steps: Sequence[Step]) -> Iterator[Block]:
    """Yield each text under its name, and then the images among the steps."""
    for name, content in parts:
        yield Paragraph(name, "quiet")
        yield Paragraph(content, "quote")
    yield from (ItemImage(step.content) for step in steps if step.kind == "image")


def _judged(verdict: Verdict) -> str:
    """Return a verdict in words, with the file's own value if we reworded or rescaled it."""
    said = answer_words(verdict.answer)
    if verdict.raw and verdict.raw.startswith(f"{said}: "):
        return verdict.raw
    several = len(answered(verdict.answer)) > 1
    if several or not verdict.raw or verdict.raw.replace("=", " ") in (said, *said.split()):
        return said
    return f"{said} (from {shown(verdict.raw)})"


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
    return Section("Mistakes", [Paragraph(_ON_MISTAKES, "quiet"), *blocks] if blocks else [])
