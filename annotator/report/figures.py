"""Draws charts as SVG, PNG or PDF. vl-convert runs Vega in this process, and fetches nothing."""

from collections.abc import Sequence
from copy import deepcopy
from html import escape
from threading import Thread
from typing import Any

from annotator.report import charts
from annotator.report.blocks import Chart
from annotator.report.charts import Spec

IMAGE_FORMATS = ("svg", "png", "pdf")
_OFFLINE: dict[str, Any] = {"allowed_base_urls": []}
_TITLE_LETTERS, _NOTE_LETTERS = 50, 60
_PRINT_SCALE = 4  # Some 400 dots an inch in one column of a paper.


class Figure:
    """Charts side by side, black on white, each under its caption and a note."""

    def __init__(self, shown: Sequence[Chart], note: str) -> None:
        self.captions = [chart.caption for chart in shown]
        panels, said = [], []
        for chart in shown:
            spec = charts.specification(chart)
            caption = charts.wrapped(chart.caption, _TITLE_LETTERS).split("\n")
            subtitle = charts.wrapped(note, _NOTE_LETTERS).split("\n")
            title = {"text": caption, "subtitle": subtitle, "offset": 12}
            panels.append({"title": title, "vconcat": spec.pop("vconcat")})
            said += [" ".join(caption), spec["description"]]
        self._spec = spec | {
            "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
            "description": "\n".join(said),
            "background": "white",
            "padding": 16,
            "concat": panels,
            "columns": 2,
            "spacing": 30,
        }

    def to_dict(self) -> Spec:
        """Return the Vega-Lite specification."""
        return deepcopy(self._spec)

    def image(self, format: str) -> bytes:
        """Return the content of a file in one of `IMAGE_FORMATS`."""
        import vl_convert

        if format == "png":
            return vl_convert.vegalite_to_png(self._spec, scale=_PRINT_SCALE, **_OFFLINE)
        if format == "pdf":
            return vl_convert.vegalite_to_pdf(self._spec, **_OFFLINE)
        return as_svg(self._spec).encode()

    def _repr_svg_(self) -> str:
        return as_svg(self._spec)

    def __repr__(self) -> str:
        return f"<Figure: {'; '.join(self.captions)}>"


def as_svg(spec: Spec) -> str:
    """Return a chart as SVG, which a screen reader takes as one image with a description."""
    import vl_convert

    named = f'<svg role="img" aria-label="{escape(spec["description"])}" '
    return vl_convert.vegalite_to_svg(spec, **_OFFLINE).replace("<svg ", named, 1)


def warm_up() -> None:
    """Start Vega in the background, which takes most of a second, while results are computed."""
    empty = {"description": "", "data": {"values": []}, "mark": "point"}
    Thread(target=as_svg, args=[empty]).start()
