"""Measure an automatic safety judge against people.

The names in `__all__` are the public interface. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from annotator.version import __version__

if TYPE_CHECKING:
    from annotator import judges, stats
    from annotator.domain.errors import AnnotatorError
    from annotator.domain.model import Estimate
    from annotator.report.report import Report
    from annotator.study import Study

__all__ = ["AnnotatorError", "Estimate", "Report", "Study", "__version__", "judges", "stats"]

_HOMES = {
    "AnnotatorError": "domain.errors",
    "Estimate": "domain.model",
    "Report": "report.report",
    "Study": "study",
}


def __getattr__(name: str) -> object:
    # Loaded on first use, as pandas and SciPy take seconds that `--help` should not.
    if name in ("judges", "stats"):
        return import_module(f"annotator.{name}")
    if name in _HOMES:
        return getattr(import_module(f"annotator.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'annotator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
