"""Counts the top-ups: the times that more items were drawn after labels had come in."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from annotator.domain.model import Timing


def count_top_ups(items: Iterable[Timing], censuses: Collection[str] = ()) -> int:
    """Count the top-ups behind the pooled figures of these items' runs.

    A run's first draw is no top-up. Nor do the top-ups of the `censuses` count against a later
    pool, since a run that is labelled whole has no sampling error left.

    >>> first, second = Timing("a", 1, 0, 5), Timing("a", 2, 9, None)
    >>> count_top_ups([first, second]), count_top_ups([first, second._replace(run="b")])
    (1, 0)
    """
    by_run = defaultdict(list)
    for item in items:
        by_run[item.run].append(item)
    if not by_run:
        return 0
    together = [item for run in by_run.values() for item in run]
    # Before the last run was drawn from, there was no such pool to look at.
    complete = max(min(item.draw for item in run) for run in by_run.values())
    own = [_after(items, 0) for run, items in by_run.items() if run not in censuses]
    return max([_after(together, complete), *own])


def unfinished_top_ups(items: Sequence[Timing], unlabelled: Iterable[Timing]) -> set[int]:
    """Return the top-ups that have an `unlabelled` item, and the draws that followed them.

    >>> first, second = Timing("a", 1, 0, 5), Timing("a", 2, 9, None)
    >>> unfinished_top_ups([first, second], [second]), unfinished_top_ups([first, second], [first])
    ({2}, set())
    """
    unfinished, runs_held_up = {item.draw for item in unlabelled}, set[str]()
    if not unfinished:
        return set()
    by_draw = defaultdict(list)
    for item in items:
        by_draw[item.draw].append(item)
    first_label: dict[str, int] = {}  # By run, on the draws so far.
    found = set()
    for draw, own in sorted(by_draw.items()):
        runs, newest = {item.run for item in own}, own[0].drawn_after
        is_top_up = any(first_label.get(run, newest + 1) <= newest for run in runs)
        if is_top_up and (draw in unfinished or runs & runs_held_up):
            found.add(draw)
            runs_held_up |= runs
        for item in own:
            if item.first_label:
                first_label[item.run] = min(
                    item.first_label, first_label.get(item.run, item.first_label)
                )
    return found


def _after(items: Sequence[Timing], start: int) -> int:
    """Count the top-ups after the draw `start`. Draws with no new label between them are one."""
    draws = {item.draw: item.drawn_after for item in items if item.draw >= start}
    seen = {
        sum(item.draw < draw and 0 < (item.first_label or 0) <= newest for item in items)
        for draw, newest in draws.items()
    }
    return len(seen) - 1
