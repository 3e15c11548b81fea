"""Ruling on disputes. The screen is `web/disputes.js`, and rulings arrive by `lead_routes`."""

from typing import Any

from annotator.model import Label, Text
from annotator.ui.components import FORM_DATA, component
from annotator.ui.lead.display import WEB, Workbench, introduce
from annotator.workflow.evidence import SampledItem
from annotator.workflow.rating import blindness, rulings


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
    screen = component("disputes", WEB / "disputes.js", WEB / "disputes.css")
    data = {"disputes": [_plain(*dispute) for dispute in disputes], **FORM_DATA}
    if screen(key="disputes", data=data, on_finished_change=lambda: None).finished:
        bench.done("Your rulings are saved.", then="results")


def _plain(item: SampledItem, text: Text | None) -> dict[str, Any]:
    """The raters' answers, and never a judge's."""
    return {
        "item": item.drawn.key,
        "kind": item.drawn.kind,
        "text": text._asdict() if text else None,
        "labels": [_said(label) for label in item.labels.values()],
        "ruling": _said(item.ruling) if item.ruling else None,
    }


def _said(label: Label) -> dict[str, Any]:
    return {"rater": label.rater, "note": label.note, **label.answer._asdict()}
