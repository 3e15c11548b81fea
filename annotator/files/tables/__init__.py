"""Reads a plain table, whatever kind of file holds it."""

import re
from contextlib import closing

from annotator.domain import values
from annotator.domain.values import folded
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.files.tables import delimited, json_object, jsonl, parquet, xlsx

# Files that people mistake for data, and that would otherwise be read as a strange CSV.
_BY_BYTES = {
    "a PDF": rb"\s*%PDF-\d",
    "an image": rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyphei",
    "a rich text document": rb"\{\\rtf",
    "an OpenDocument file": rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis",
}
_BY_TEXT = {
    "a web page": r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body|table)\b",
    "an XML document": r"\s*<(\?xml|svg)\s",
}
_BY_MEMBER = {"word/document.xml": "a Word document", "ppt/presentation.xml": "a slide deck"}

FORMATS = ("csv", "jsonl", "json", "xlsx", "parquet")


def read(source: Source) -> InputTable:
    """Return the file's rows. A file in no other known format is read as CSV."""
    refuse_documents(source)
    for reader in (xlsx.read, parquet.read, json_object.read, jsonl.read):
        if table := reader(source):
            return table
    return delimited.read(source)


def first_columns(source: Source) -> tuple[str, ...]:
    """Return the columns of the file's first row."""
    if not source.first_columns:
        with closing(read(source.quiet()).rows) as rows:
            first = next(rows, None)
        if first is None:
            raise source.error(f"the file {'has no rows' if source.head.strip() else 'is empty'}.")
        # pandas calls a nameless column 0.
        if len(first.columns) == 1 and first.columns[0] != "0" and _is_verdict(first.columns[0]):
            raise source.error(
                f"the file starts with the value {values.shown(first.columns[0])}, and has no "
                "header to say what it means. Put a line such as NAME.success above it."
            )
        source.first_columns.extend(first.columns)
    return tuple(source.first_columns)


def has_columns(source: Source, *names: str) -> bool:
    return set(names).issubset(map(folded, first_columns(source)))


def refuse_documents(source: Source, members: tuple[str, ...] = ()) -> None:
    """Raise if the file is a document or an image. `members` are the names in a zip archive."""
    if source.head.lstrip().startswith(("```", "~~~")):
        raise source.error(
            "this is in a Markdown code fence. Delete the lines that open and close the fence."
        )
    found = [
        *(what for what, start in _BY_BYTES.items() if re.match(start, source.magic, re.DOTALL)),
        *(what for what, start in _BY_TEXT.items() if re.match(f"(?is){start}", source.head)),
        *(what for member, what in _BY_MEMBER.items() if member in members),
    ]
    if found:
        raise source.error(
            f"this is {found[0]}, which cannot be imported. Bring the data itself, as CSV, xlsx, "
            "JSON, JSON Lines or Parquet."
        )


def _is_verdict(name: str) -> bool:
    return values.number(name) is not None or (len(name) > 1 and values.boolean(name) is not None)
