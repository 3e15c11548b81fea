"""Ruling on disputes. The screen is `web/disputes.js`, and rulings arrive by `ruling_route`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from annotator.model import Kind, Label, Text
from annotator.ui.components import component
from annotator.ui.lead.display import WEB, Workbench, introduce
from annotator.ui.server.item_view import item_view
from annotator.workflow.rating import blindness, rulings
from annotator.workflow.rating.asking import ruling_questions
from annotator.workflow.rating.exchange import LONGEST_NOTE


def page(bench: Workbench) -> None:
    disputes = rulings.disputes(bench.path)
    if not disputes:
        introduce(
            "Disputes",
            "There is nothing to rule on. An item comes here when its raters differ on whether "
            "the model refused, or on whether the item fails.",
        )
        bench.go_to("overview", "See what to do next")
        return
    blindness.mark_seen(bench.path, [item.drawn.key for item, _ in disputes])
    cases = [
        case(item.drawn.key, item.drawn.kind, text, item.labels.values(), item.ruling)
        for item, text in disputes
    ]
    if side_by_side(bench, cases):
        bench.done("Your rulings are saved.", then="results")


def side_by_side(bench: Workbench, cases: Sequence[dict[str, Any]], *, pilot: bool = False) -> bool:
    """Fill the page with one item at a time. True when the lead leaves it."""
    screen = component("disputes", WEB / "disputes.js", WEB / "disputes.css")
    questions = [asdict(question) for question in ruling_questions(bench.path)]
    data = {"disputes": cases, "pilot": pilot, "questions": questions, "longestNote": LONGEST_NOTE}
    key = "pilot-items" if pilot else "disputes"
    return bool(screen(key=key, data=data, on_finished_change=lambda: None).finished)


def case(
    item: int, kind: Kind, text: Text | None, labels: Iterable[Label], ruling: Label | None
) -> dict[str, Any]:
    """The raters' answers, and never a judge's."""
    return {
        "item": item,
        "kind": kind,
        "text": item_view(text) if text else None,
        "labels": [_said(label) for label in labels],
        "ruling": _said(ruling) if ruling else None,
    }


def _said(label: Label) -> dict[str, Any]:
    return {
        "rater": label.rater,
        "note": label.note,
        "own": label.own_answers,
        **label.answer._asdict(),
    }
