"""Asking for sampled items again. `annotator.rounds` says which answers then count."""

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.formats.values import listed
from annotator.model import Where
from annotator.report.phrasing import counted, where_words
from annotator.store import raters
from annotator.store.changes import Draft
from annotator.store.columns import check_values
from annotator.store.rounds import add_round
from annotator.workflow.evidence import gather
from annotator.workflow.rating.links import find_rater


def rerate(
    disputed: bool, where: Where, rater: str | None, db: Database, change: Draft
) -> list[str]:
    check_values(db, where)
    only = None if rater is None else find_rater(db, rater)
    evidence = gather(db, list(where))
    asks = [
        (item.drawn.key, name)
        for item in evidence.items
        if item.state == "disputed" or not disputed
        if all(item.drawn.values[evidence.columns.index(c)] in where[c] for c in where)
        for name in item.record.fresh
        if only in (None, name)
    ]
    scope = f" whose {where_words(where)}" if where else ""
    noun = "disputed item" if disputed else "sampled item"
    if not asks:
        is_under_way = any(item.record.awaited for item in evidence.items)
        under_way = " A re-rating is under way already." * is_under_way
        whose = f" of {only}" if only else ""
        raise AnnotatorError(
            f"No {noun}{scope} has a label{whose} that could be asked for again.{under_way}"
        )
    keys = {name: raters.rater_key(db, name) for name in {name for _, name in asks}}
    add_round(db, "disputed" if disputed else "rerating", [(at, keys[name]) for at, name in asks])
    items = counted(len({item for item, _ in asks}), noun)
    change.what = f"had {items}{scope} rated again" + (f" by {only}" if only else "")
    agreement = "; agreement is that of the answers before" if disputed else ""
    change.disclosure = f"{change.what}, and the new answers decide{agreement}"
    if unlinked := sorted(keys.keys() - raters.linked_names(db)):
        return [
            f"These raters have no link: {listed(unlinked)}. Invite them, send them a worksheet or "
            "import their new labels. Otherwise other raters are given their items."
        ]
    return []
