"""Which format a file is in, by its content."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from annotator.domain.values import shown
from annotator.files import tables
from annotator.files.rows import InputTable, Reader
from annotator.files.source import Source
from annotator.importing import exported, harnesses

# The first that knows the file reads it. A file that none knows is a plain table.
ITEM_READERS = (harnesses.read, exported.read_validated_set, *harnesses.BY_COLUMNS)
LABEL_READERS = (exported.read_labels,)


def item_sources(sources: Sequence[Source]) -> list[Source]:
    """The files of one import that hold items. A file that only explains another is left out."""
    return harnesses.with_companions(list(sources))


@contextmanager
def opened(source: Source, readers: tuple[Reader, ...]) -> Iterator[InputTable]:
    table = next(filter(None, (read(source) for read in readers)), None) or tables.read(source)
    if source.sheet is not None and not source.sheets:
        source.warn(f"--sheet {shown(source.sheet)} does not apply, so the whole file was read.")
    with closing(table.rows):
        yield table
