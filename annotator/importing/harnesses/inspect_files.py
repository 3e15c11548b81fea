"""Opens Inspect AI's logs, which come as one JSON document or as a `.eval` archive."""

import copy
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

from annotator.domain.values import shown
from annotator.files import limits
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.documents import Record, Shape
from annotator.importing.harnesses.inspect_ai import table

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTANDARD = 93
_FIRST_MEMBER = re.compile(
    rb"PK\x03\x04.{26}(_journal/|samples/|(header|summaries|reductions)\.json)", re.DOTALL
)
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_CHUNKED = re.compile(r"samples/.*_epoch_\d+/sample\.json", re.DOTALL)
# A run that is under way, or was killed, has only the second.
_HEADERS = ("header.json", "_journal/start.json")
# zipfile also raises these for a bad offset, an unknown version and an encrypted member.
_DAMAGE = (zipfile.BadZipFile, zstd.ZstdError, ValueError, OverflowError, RuntimeError)

# The reductions are not read, but they grow with the samples.
_OPENED = (
    (),
    ("samples",),
    ("reductions",),
    ("reductions", documents.EACH),
    ("reductions", documents.EACH, "samples"),
)


def read_json(source: Source, shape: Shape) -> InputTable | None:
    if _is_log(shape):
        return table(header := _json_header(source), _json_samples(header))
    match shape:
        case [{"epoch": _, "input": _, "target": _, "scores": _}] | {
            "epoch": _, "input": _, "target": _, "scores": _
        }:  # fmt: skip
            raise source.error(
                "these are samples or summaries from an Inspect log, without the header that says "
                "what was run. Import the whole log: the .eval or .json file."
            )
    return None


def read_archive(source: Source) -> InputTable | None:
    if not _FIRST_MEMBER.match(source.magic):
        return None
    with source.seekable() as stream:
        archive = _Archive(source, stream)
        if any(map(_CHUNKED.fullmatch, archive.members)):
            raise source.error(
                "this Inspect log is in the chunked layout, which cannot be read. Import the "
                ".eval or .json log that it was converted from."
            )
        samples = map(archive.record, filter(_SAMPLE.fullmatch, archive.members))
        return table(archive.header(), samples)


def header_of(source: Source) -> Record | None:
    """Return the header of a log in either format, or None for any other file."""
    if ".eval" in source.path.name.lower()[-8:]:
        with source.seekable() as stream:
            return _Archive(source, stream).header()
    return _json_header(source) if _is_log(documents.opening(source)) else None


def _is_log(shape: Shape | None) -> bool:
    match shape:
        case (
            {"eval": {"created": _} | {"task": _, "model": _}}
            | {"reductions": [{"scorer": _}, *_]}
            | {"samples": [{"epoch": _, "input": _}, *_]}
        ):
            return True
    return False


def _json_header(source: Source) -> Record:
    with closing(documents.walk(source, _OPENED)) as parts:
        return Record(source, "the header", dict(_before_samples(parts)))


def _before_samples(parts: documents.Parts) -> Iterator[tuple[str, Any]]:
    """Yield the task and the plan, which come first even if the keys were sorted."""
    has_task = False
    for path, value in parts:
        if path in (("eval",), ("plan",)):
            has_task |= path == ("eval",)
            yield str(path[0]), value
        elif has_task and path[0] == "samples":
            return


def _json_samples(header: Record) -> Iterator[Record]:
    """Yield the samples, and fill in the rest of the header on the way."""
    for path, value in documents.walk(header.source, _OPENED):
        match path:
            case ("samples", int(at)):
                yield Record(header.source, f"sample {at + 1}", value)
            case ("status" | "plan" | "results" as key,):
                header.values[str(key)] = value


class _Archive:
    """A `.eval` file: a zip with a member for the header, and one for each sample."""

    def __init__(self, source: Source, stream: IO[bytes]) -> None:
        self._source = source
        self._packed = source.path.stat().st_size
        self._unpacked = 0
        try:
            self._zip = zipfile.ZipFile(stream)
        except _DAMAGE:
            raise source.error(
                "this Inspect log is damaged or cut short: its index cannot be read. If the run "
                "is still going, wait for it; otherwise copy the log again."
            ) from None
        # A sample that was run again is added again, and the last counts.
        self.members = {member.filename: member for member in self._zip.infolist()}

    def header(self) -> Record:
        for name in _HEADERS:
            if name in self.members:
                return self.record(name)
        raise self._source.error("this Inspect log has no header.json. Import the original log.")

    def record(self, name: str) -> Record:
        place = f"member {shown(name)}"
        with self._source.explained(place):
            try:
                text = self._unpack(self.members[name]).decode()
            except _DAMAGE as error:
                raise self._source.error(f"the log is damaged ({error}).", place) from None
        return documents.parse(self._source, text, place)

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        self._unpacked += member.file_size
        limits.check_unpacked(self._unpacked, self._packed)
        if member.file_size > limits.RECORD_CHARACTERS:
            raise limits.long_record()
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        if member.compress_type != _ZSTANDARD:
            raise zipfile.BadZipFile(f"unknown compression method {member.compress_type}")
        # zipfile lacks Zstandard before Python 3.14, and a large member is in several frames.
        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC
        with self._zip.open(raw) as packed, zstd.ZstdFile(packed) as frames:
            data = frames.read(member.file_size + 1)
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile("the checksum does not match")
        return data
