"""Streamlit components made of plain JavaScript modules, with no build step."""

import re
from functools import cache
from pathlib import Path

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer

WEB = Path(__file__).parent / "web"

_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)
_SHARED_STYLES = [WEB / f"{name}.css" for name in ("base", "item", "steps", "pictures", "form")]


@cache
def component(name: str, script: Path, *styles: Path) -> ComponentRenderer:
    """Return a component whose entry point is the default export of `script`.

    Streamlit takes one script, so the modules that `script` imports by relative path are put in
    front of it. They share one scope: names at the top level must differ. The styles of the item
    view and the form are always included, and apply inside an element of class `an`.
    """
    return st.components.v2.component(
        name,
        js=_with_imports(script.resolve(), set()),
        css="\n".join(path.read_text(encoding="utf-8") for path in (*_SHARED_STYLES, *styles)),
        isolate_styles=False,
    )


def _with_imports(module: Path, included: set[Path]) -> str:
    if module in included:
        return ""
    included.add(module)
    return _IMPORT.sub(
        lambda found: _with_imports((module.parent / found[1]).resolve(), included),
        module.read_text(encoding="utf-8"),
    )
