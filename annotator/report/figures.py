"""Draws charts as SVG, PNG or PDF. vl-convert runs Vega in this process, and fetches nothing."""

from collections.abc import Sequence
from html import escape
from typing import Any

from annotator.report import charts
from annotator.report.blocks import Chart
from annotator.report.charts import Spec

IMAGE_FORMATS = ("svg", "png", "pdf")
_OFFLINE: dict[str, Any] = {"allowed_base_urls": []}
_TITLE_LETTERS, _NOTE_LETTERS = 50, 64
_PRINT_SCALE = 4  # About 400 dots an inch in one column of a paper.


def as_svg(spec: Spec) -> str:
    """Return a chart as SVG, which a screen reader takes as one image with a description."""
    import vl_convert

    named = f'<svg role="img" aria-label="{escape(spec["description"])}" '
    return vl_convert.vegalite_to_svg(spec, **_OFFLINE).replace("<svg ", named, 1)


def as_image(spec: Spec, format: str) -> bytes:
    """Return the content of a file in one of `IMAGE_FORMATS`."""
    import vl_convert

    if format == "png":
        return vl_convert.vegalite_to_png(spec, scale=_PRINT_SCALE, **_OFFLINE)
    if format == "pdf":
        return vl_convert.vegalite_to_pdf(spec, **_OFFLINE)
    return as_svg(spec).encode()


def standing_alone(shown: Sequence[Chart], note: str) -> Spec:
    """Return charts side by side, black on white, each under its caption and the note."""
    panels, said = [], []
    for chart in shown:
        spec = charts.specification(chart)
        title = {
            "text": charts.wrapped(chart.caption, _TITLE_LETTERS).split("\n"),
            "subtitle": charts.wrapped(note, _NOTE_LETTERS).split("\n"),
            "offset": 12,
        }
        panels.append({"title": title, "vconcat": spec.pop("vconcat")})
        said += [" ".join(title["text"]), spec["description"]]  # type: ignore[arg-type]
    return spec | {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "description": "\n".join(said),
        "background": "white",
        "padding": 16,
        "concat": panels,
        "columns": 2,
        "spacing": 30,
    }
