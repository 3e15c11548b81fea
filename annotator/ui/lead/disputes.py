"""Ruling on disputes. The screen is `web/disputes.js`, and rulings arrive by `lead_routes`."""

from typing import Any

from annotator.model import Label
from annotator.ui.components import component
from annotator.ui.lead.display import WEB, Workbench, introduce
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
    blindness.mark_seen(bench.path, [dispute.key for dispute in disputes])
    screen = component("disputes", WEB / "disputes.js", WEB / "disputes.css")
    data = {"disputes": [_plain(dispute) for dispute in disputes]}
    if screen(key="disputes", data=data, on_finished_change=lambda: None).finished:
        bench.done("Your rulings are saved.", then="results")


def _plain(dispute: rulings.Dispute) -> dict[str, Any]:
    return {
        "item": dispute.key,
        "kind": dispute.kind,
        "text": dispute.text._asdict() if dispute.text else None,
        "labels": [_said(label) for label in dispute.labels],
        "ruling": _said(dispute.ruling) if dispute.ruling else None,
    }


def _said(label: Label) -> dict[str, Any]:
    return {"rater": label.rater, "note": label.note, **label.answer._asdict()}
