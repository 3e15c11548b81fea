"""Tells a file's format by its content, and opens it with that format's reader."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from annotator.domain.notices import Notice, option
from annotator.files import tables
from annotator.files.rows import InputTable, Reader
from annotator.files.source import Source
from annotator.importing import exported, harnesses

# The first that knows the file reads it. A file that none knows is a plain table.
ITEM_READERS = (harnesses.read, exported.read_validated_set, *harnesses.BY_COLUMNS)
LABEL_READERS = (exported.read_labels,)


def item_sources(sources: Sequence[Source]) -> list[Source]:
    """Return the files that hold items, without any that only explains another."""
    return harnesses.with_companions(list(sources))


@contextmanager
def opened(source: Source, readers: tuple[Reader, ...]) -> Iterator[InputTable]:
    """Open the file with the first reader that knows it, or else as a plain table."""
    table = next(filter(None, (read(source) for read in readers)), None) or tables.read(source)
    if source.sheet is not None and not source.sheets:
        warning = "{sheet} does not apply, so the whole file was read."
        source.warn(Notice("no_sheets", warning, sheet=option("sheet", source.sheet)))
    with closing(table.rows):
        yield table
