"""Reads the output of evaluation harnesses, which is recognised by its content.

To add a harness, write a module whose `read` gathers `HarnessItems`, and list it below. A reader
returns None for a file that is not its own. None of the harnesses needs to be installed.
"""

from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import (
    garak,
    harmbench,
    inspect_files,
    jailbreakbench,
    promptfoo,
    pyrit,
    pyrit_database,
    strongreject,
    xstest,
)
from annotator.importing.harnesses.documents import opening

NAMES = ("Inspect", "garak", "promptfoo", "HarmBench", "JailbreakBench", "StrongREJECT", "PyRIT")
# A file is known by the shape of its JSON, by its first bytes, or by its columns.
_BY_SHAPE = (
    inspect_files.read_json,
    garak.read,
    promptfoo.read,
    pyrit.read,
    jailbreakbench.read,
    harmbench.read,
)
_BY_BYTES = (promptfoo.refuse_csv, inspect_files.read_archive, pyrit_database.read)
BY_COLUMNS = (xstest.read, strongreject.read)
with_companions = harmbench.with_behaviours


def read(source: Source) -> InputTable | None:
    """Return the items of any harness whose output is not a plain table."""
    with source.explained():
        if (shape := opening(source)) is None:
            return next(filter(None, (reader(source) for reader in _BY_BYTES)), None)
        return next(filter(None, (reader(source, shape) for reader in _BY_SHAPE)), None)
