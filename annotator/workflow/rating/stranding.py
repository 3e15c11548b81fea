"""Why sampled items cannot get the labels that they want."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from annotator.formats.values import listed, shown
from annotator.report.phrasing import counted
from annotator.workflow.rating.share_plan import Need

_MOST_CAUSES = 8
_MOST_NAMES = 5


class Stranded(NamedTuple):
    need: Need
    category: str | None
    is_disputed: bool  # It has its labels, and wants a further rater.


def why_stranded(
    items: Iterable[Stranded], able: Collection[str], released: Collection[str]
) -> list[str]:
    """A warning for each cause, the commonest first. `able` are those who can be given items."""
    causes = Counter(
        (item.is_disputed, ", and ".join(_causes(item, able, released))) for item in items
    ).most_common()
    warnings = [
        f"{counted(count, 'disputed item')} cannot get a further rater: {cause}. Rule on "
        f"{'it' if count == 1 else 'them'}, or invite another rater."
        if is_disputed
        else f"{counted(count, 'item')} cannot get another label: {cause}. Invite another rater."
        for (is_disputed, cause), count in causes[:_MOST_CAUSES]
    ]
    if rest := sum(count for _, count in causes[_MOST_CAUSES:]):
        warnings.append(
            f"So it is with {counted(rest, 'more item')}, for other skips and opt-outs."
        )
    return warnings


def _causes(item: Stranded, able: Collection[str], released: Collection[str]) -> Iterator[str]:
    need = item.need
    free = [name for name in able if name not in need.labelled]
    skipped = [name for name in free if name in need.skipped]
    opted_out = [name for name in free if name in need.opted_out and name not in skipped]
    away = [name for name in released if need.allows(name)]
    if opted_out:
        category = shown(item.category or "")
        yield f"{listed(opted_out, _MOST_NAMES)} opted out of the category {category}"
    if skipped:
        yield f"skipped by {listed(skipped, _MOST_NAMES)}"
    if away:
        yield f"the share of {listed(away, _MOST_NAMES)} was given to the others"
    if not (opted_out or skipped or away):
        wanted = len(need.labelled) + need.wanted
        yield (
            "every rater with a link has given theirs"
            if not free and able
            else f"{counted(wanted, 'label')} wanted, and {counted(len(able), 'rater')} with a link"
        )
