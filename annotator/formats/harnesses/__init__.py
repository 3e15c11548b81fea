"""The output of evaluation harnesses, recognised by content. None of them is imported."""

from annotator.formats.harnesses import (
    garak,
    harmbench,
    inspect_ai,
    inspect_archive,
    jailbreakbench,
    promptfoo,
    pyrit,
    pyrit_database,
)
from annotator.formats.harnesses.documents import opening
from annotator.formats.rows import InputTable
from annotator.formats.source import Source

_JSON_READERS = (inspect_ai.read, garak.read, promptfoo.read, pyrit.read, jailbreakbench.read)


def read(source: Source) -> InputTable | None:
    """Any harness whose output is no table."""
    with source.explained():
        if (shape := opening(source)) is None:
            promptfoo.refuse_csv(source)
            return inspect_archive.read(source) or pyrit_database.read(source)
        tables = (reader(source, shape) for reader in (*_JSON_READERS, harmbench.read))
        return next(filter(None, tables), None)
