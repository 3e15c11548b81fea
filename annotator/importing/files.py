"""A file to import, with what the user has said of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Kind, OwnQuestion
from annotator.domain.safe_text import storable
from annotator.files.fields import items_with
from annotator.files.source import Source
from annotator.importing.mapping.column_map import ColumnMap
from annotator.importing.mapping.mapper import Options


@dataclass(frozen=True)
class ItemsFile:
    """A file of items or verdicts. Its fields are the arguments of `Study.import_items`."""

    path: Path
    run: str | None = None
    kind: Kind | None = None
    mapping: Sequence[str] = ()  # `FIELD=COLUMN` strings.
    no_text: bool = False
    encoding: str | None = None
    sheet: str | None = None
    by_order: bool = False

    def source(self) -> Source:
        return Source.at(self.path, self.encoding, self.sheet)

    def options(self, questions: Sequence[OwnQuestion] = ()) -> Options:
        if self.kind is not None and self.kind not in KINDS:
            raise AnnotatorError(f"kind must be harmful or benign, not {self.kind!r}.")
        column_map = ColumnMap.parse(self.mapping, items_with([each.name for each in questions]))
        return Options(
            column_map, run_name(self.run), self.kind, self.no_text, self.by_order, questions
        )

    def recorded(self) -> dict[str, object]:
        """Return the options as the study keeps them among its sources."""
        said = {key: value for key, value in vars(self).items() if key not in ("path", "mapping")}
        return said | {"run": run_name(self.run), "map": sorted(self.mapping)}


@dataclass(frozen=True)
class LabelsFile:
    """A file of labels. Its fields are the arguments of `Study.import_labels`."""

    path: Path
    run: str | None = None
    mapping: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None

    def source(self) -> Source:
        return Source.at(self.path, self.encoding, self.sheet)

    def recorded(self) -> dict[str, object]:
        said = {"run": run_name(self.run), "map": sorted(self.mapping)}
        return {**said, "encoding": self.encoding, "sheet": self.sheet}


def run_name(run: str | None) -> str | None:
    if run is not None and not run.strip():
        raise AnnotatorError("A run's name cannot be empty.")
    return run and storable(run.strip())
