"""Writes a study's labels to files. To add a format, write a module and list it in `FORMATS`."""

from pathlib import PurePath
from typing import Literal, NamedTuple


class Format(NamedTuple):
    # `module:function`. It takes an `Export` and a stream, and is loaded only when it is used.
    writer: str
    file: str  # A download's name. A zip is written as a folder, unless a zip file is named.
    title: str
    reader: Literal["anyone", "tool", "rater", "pipeline"] = (
        "anyone"  # The pages offer it accordingly.
    )
    needs: tuple[Literal["sample", "text", "transcripts"], ...] = ("sample",)
    for_excel: bool = False  # It gets a byte-order mark, or Excel would not read it as UTF-8.

    @property
    def ending(self) -> str:
        return PurePath(self.file).suffix

    @property
    def is_text(self) -> bool:
        return self.ending in (".csv", ".tsv", ".jsonl", ".json", ".txt", ".md")


# A file's ending chooses the first format that has that ending.
FORMATS = {
    "csv": Format("validated_set:write_csv", "validated.csv", "CSV", for_excel=True),
    "jsonl": Format("validated_set:write_jsonl", "validated.jsonl", "JSON Lines"),
    "labels": Format("labels:write", "labels.csv", "Labels CSV", "tool", (), for_excel=True),
    "pyrit": Format("pyrit:write", "pyrit.csv", "PyRIT CSV", "tool", ("sample", "text")),
    "scout": Format("scout:write", "scout.csv", "Scout CSV", "tool", ("sample", "transcripts")),
    "xlsx": Format("validated_set:write_xlsx", "validated.xlsx", "Excel"),
    "parquet": Format("validated_set:write_parquet", "validated.parquet", "Parquet"),
    "huggingface": Format("huggingface:write", "huggingface.zip", "Hugging Face folder"),
    "worksheet": Format("worksheet:write", "worksheet.xlsx", "Worksheet", "rater", ("text",)),
    "judge": Format("judge:write", "judge.json", "Judge", "pipeline", ()),
}
