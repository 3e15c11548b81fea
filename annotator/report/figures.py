"""Charts as figures that stand alone, and as SVG for the HTML report."""

from collections.abc import Sequence
from copy import deepcopy
from html import escape

from annotator.report import charts, vega
from annotator.report.blocks import Chart
from annotator.report.charts import Spec

IMAGE_FORMATS = ("svg", "png", "pdf")
_TITLE_LETTERS, _NOTE_LETTERS = 50, 60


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
        return as_svg(self._spec).encode() if format == "svg" else vega.draw(self._spec, format)

    def _repr_svg_(self) -> str:
        return as_svg(self._spec)

    def __repr__(self) -> str:
        return f"<Figure: {'; '.join(self.captions)}>"


def as_svg(spec: Spec) -> str:
    """Return a chart as SVG, which a screen reader takes as one image with a description."""
    named = f'<svg role="img" aria-label="{escape(spec["description"])}" '
    return vega.draw(spec, "svg").decode().replace("<svg ", named, 1)
