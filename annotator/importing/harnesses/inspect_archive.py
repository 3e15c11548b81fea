"""Inspect AI's `.eval`: a zip with a member for the header and one for each sample."""

import copy
import re
import sys
import zipfile
import zlib
from typing import IO

from annotator.domain.values import shown
from annotator.files import limits
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents, inspect_ai
from annotator.importing.harnesses.records import Record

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


def read(source: Source) -> InputTable | None:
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
        return inspect_ai.table(archive.header(), samples)


def header_of(source: Source) -> Record:
    with source.seekable() as stream:
        return _Archive(source, stream).header()


class _Archive:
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
