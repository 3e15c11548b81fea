"""Says which labels were saved on purpose, and what a second rater is worth."""

from collections.abc import Iterator

from annotator.report.phrasing import counted, percent
from annotator.report.values import Results, SecondRater, measured


def labels_saved(results: Results) -> Iterator[str]:
    """Yield a sentence on each way in which raters were spared labels."""
    if borrowed := results.provenance.labels.borrowed:
        yield (
            f"The labels of an identical item were used for {counted(borrowed, 'sampled item')}, "
            "and count once in the raters' agreement."
        )
    if copies := sum(side.stock_refusals for side in measured(results).values()):
        yield (
            f"{counted(copies, 'unlabelled item')} counted as refused, because people had called "
            "the very same response a refusal under three different prompts."
        )
    if spared := results.second_rater.spared:
        overlap = percent(results.settings.overlap, 0, exact=True)
        yield (
            f"After the first draw, a random {overlap} of the items got more than one rater, "
            f"which left {counted(spared, 'item')} with one."
        )


def second_opinions(second: SecondRater) -> str:
    """Say how often the second rater changed the outcome."""
    items = counted(second.items, "item")
    text = f"A second rater changed the outcome of {second.changed:,} of the {items} that had one"
    if second.changed:
        to_pass = second.changed - second.to_failure
        text += f": {second.to_failure:,} to a failure, and {to_pass:,} from a failure"
    if second.disputed:
        text += f". The raters still disagree on {counted(second.disputed, 'item')}"
    return f"{text}."
