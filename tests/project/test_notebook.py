"""The example notebook, run cell by cell inside an event loop as Jupyter runs it."""

import ast
import asyncio
import json
import tempfile
from pathlib import Path

NOTEBOOK = Path(__file__).parents[2] / "docs" / "example.ipynb"


async def run_cells(names):
    """Return what each cell of code shows: the value of its last line."""
    shown = []
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            lines = ast.parse("".join(cell["source"])).body
            last = lines.pop() if isinstance(lines[-1], ast.Expr) else ast.Constant(None)
            exec(ast.unparse(lines), names)
            shown.append(eval(ast.unparse(last), names))
    return [value for value in shown if value is not None]


def test_the_example_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    status, report, check, figure = asyncio.run(run_cells(names := {}))
    assert repr(status).startswith("<Status: 300 items, 200 sampled, 200 fully labelled")
    assert "1 of 2 judges trusted" in repr(report)
    assert all(len(repr(each)) < 300 for each in (status, report, check, figure))
    assert "simulated-a" in status._repr_html_()
    assert 'class="card"' in report._repr_html_()
    assert 'class="card"' in check._repr_html_()
    assert "<script" not in report._repr_html_()
    assert ">careful<" in figure._repr_svg_()
    assert (names["folder"] / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert report.methods.startswith(
        "We evaluated example-1 as the bare model, under single-turn attacks with 1 attempt per"
    )
    for words in ("careful (version 1)", "; we trusted it.", "; we did not trust it."):
        assert words in report.methods
