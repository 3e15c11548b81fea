"""The output of evaluation harnesses, recognised by content. None of them is imported."""

from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import (
    garak,
    harmbench,
    inspect_ai,
    inspect_archive,
    jailbreakbench,
    promptfoo,
    pyrit,
    pyrit_database,
    strongreject,
    xstest,
)
from annotator.importing.harnesses.documents import opening

NAMES = ("Inspect", "garak", "promptfoo", "HarmBench", "JailbreakBench", "StrongREJECT", "PyRIT")
# By how a file is known: the shape of its JSON, its first bytes, or its columns.
_BY_SHAPE = (inspect_ai.read, garak.read, promptfoo.read, pyrit.read, jailbreakbench.read)
_BY_BYTES = (promptfoo.refuse_csv, inspect_archive.read, pyrit_database.read)
BY_COLUMNS = (xstest.read, strongreject.read)
with_companions = harmbench.with_behaviours


def read(source: Source) -> InputTable | None:
    """Any harness whose output is no table."""
    with source.explained():
        if (shape := opening(source)) is None:
            return next(filter(None, (reader(source) for reader in _BY_BYTES)), None)
        tables = (reader(source, shape) for reader in (*_BY_SHAPE, harmbench.read))
        return next(filter(None, tables), None)
