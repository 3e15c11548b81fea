"""Opens a file that a user named, within our limits, so that every failure names the file."""

import codecs
import gzip
import hashlib
import io
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

from annotator.domain.errors import AnnotatorError, InputError, SheetError
from annotator.domain.notices import about_file
from annotator.domain.safe_text import storable

# How much a file may hold. Each limit is far above real use, and stops a runaway file early.


FIELD_CHARACTERS = 16_000_000
RECORD_CHARACTERS = 128_000_000
COLUMNS = 100_000
NESTING = 100
# A compressed file may unpack to the larger of these.
UNPACKED_BYTES = 256_000_000
UNPACKED_RATIO = 250
# And to the larger of these in lines, since each line takes time even if it is blank.
UNPACKED_LINES = 2_000_000
LINES_PER_BYTE = 10


class OverLimit(Exception):
    """Its text is the cause. `Source.explained` adds the file's name."""


def long_field() -> OverLimit:
    return OverLimit(f"a field is longer than the limit of {FIELD_CHARACTERS:,} characters.")


def long_record() -> OverLimit:
    return OverLimit(f"a record is longer than the limit of {RECORD_CHARACTERS:,} characters.")


def deep_nesting() -> OverLimit:
    return OverLimit(f"the JSON is nested too deeply: the limit is {NESTING} levels.")


def wide_row() -> OverLimit:
    return OverLimit(f"a row has more than the limit of {COLUMNS:,} cells or keys.")


def check_width(cells: int) -> None:
    if cells > COLUMNS:
        raise wide_row()


def check_fields(cells: Iterable[str | None]) -> None:
    if max(map(len, filter(None, cells)), default=0) > FIELD_CHARACTERS:
        raise long_field()


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(NESTING + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        level = [
            inner
            for each in holders
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    raise deep_nesting()


def check_unpacked(unpacked: int, packed: int) -> None:
    """`packed` is the size of the whole file on disk."""
    most = max(UNPACKED_BYTES, UNPACKED_RATIO * packed)
    if unpacked > most:
        raise OverLimit(
            f"it unpacks to more than {most // 10**6:,} MB, the limit for a file of its size. "
            "If it is sound, import it uncompressed."
        )


def bounded(read: Callable[[int], bytes], packed: int) -> io.BufferedReader:
    """The bytes that a decompressor's `read` gives, until they pass the unpacked limit."""
    return io.BufferedReader(_Bounded(read, packed), 1 << 16)


class _Bounded(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes], packed: int) -> None:
        self._read = read
        self._packed = packed
        self._unpacked = self._lines = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        self._unpacked += len(data)
        check_unpacked(self._unpacked, self._packed)
        self._lines += data.count(b"\n") or data.count(b"\r")
        if self._lines > (most := max(UNPACKED_LINES, LINES_PER_BYTE * self._packed)):
            raise OverLimit(
                f"it unpacks to more than {most:,} lines, the limit for a file of its size. "
                "If it is sound, import it uncompressed."
            )
        buffer[: len(data)] = data
        return len(data)


# A file that a user named, opened so that every failure names the file and the cause.


_HEAD_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What spreadsheets save in. With more to choose from, short Western files are guessed wrongly.
_LEGACY = ("cp1252", "mac-roman", "cp1251", "cp932", "gb18030", "cp949", "big5")
_GUESS_FROM_BYTES = 2_000_000
_FEWEST_TO_TELL = 10  # With fewer letters beyond ASCII, none can be called a stray.


def guess_encoding(start: bytes, among: Sequence[str] = UNICODE + _LEGACY) -> str:
    import chardet  # Commands that read no file need not load it.

    most = _GUESS_FROM_BYTES
    guess = chardet.detect(start, max_bytes=most, include_encodings=among, compat_names=False)
    name = guess["encoding"]
    # ASCII fits every legacy encoding, and so does the first byte of a letter that was cut in two.
    if name in UNICODE or not name or start[: most - 1].isascii():
        return name if name in UNICODE else "utf-8"
    # One stray byte rules UTF-8 out for chardet. Reading it as UTF-8 names the damaged line.
    runs = re.findall(rb"[\x80-\xff]+", start)
    intact = sum("\ufffd" not in run.decode("utf-8", "replace") for run in runs)
    if 4 * intact > len(runs):
        return "utf-8"
    # So does one of the five bytes that Windows-1252 lacks, and it would be read as Mac Roman.
    rest = start.translate(None, b"\x81\x8d\x8f\x90\x9d")
    has_stray = len(rest) == len(start) - 1 and len(runs) >= _FEWEST_TO_TELL
    return "cp1252" if has_stray and guess_encoding(rest, among) == "cp1252" else name


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str = "utf-8"
    # The start of the file, unpacked, for recognising its format: as it is, and as text.
    magic: bytes = b""
    head: str = ""
    doubt: str | None = None  # What to tell the user, if the encoding may be wrong.
    _marked: bool = False  # The encoding leaves a byte-order mark in the text.
    warnings: list[str] = field(default_factory=list)
    # Several readers ask for these, and finding them can mean reading the whole file.
    first_columns: list[str] = field(default_factory=list)
    # Files of the same import that only explain this one.
    companions: tuple["Source", ...] = ()
    # The table to read, where the file holds several: a workbook's sheet, or a list in JSON.
    sheet: str | None = None
    # The tables that such a file has, by name, each with what its reader needs to find it again.
    sheets: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def at(cls, path: Path, encoding: str | None = None, sheet: str | None = None) -> "Source":
        unread = cls(path)
        with unread.explained():
            if path.is_dir():
                raise unread.error("this is a folder. Name the files in it.")
            if not path.exists():
                raise unread.error("there is no such file.")
            if not path.is_file():
                # Recognising a format reads the start more than once, which a pipe cannot give.
                raise unread.error("this is a pipe or a device. Save it as a file first.")
        with unread.binary() as stream:
            start = stream.read(_GUESS_FROM_BYTES)
        guess = guess_encoding(start)
        try:
            name = codecs.lookup(guess if encoding is None else encoding).name
            head = start[:_HEAD_BYTES].decode(name, "replace")
        except (LookupError, ValueError):
            cause = f"There is no encoding {encoding!r}. Name one such as utf-8, cp1252 or cp932."
            raise AnnotatorError(cause) from None
        # A stated encoding holds for every file of a command, though one of them may be Unicode.
        is_sure = name in UNICODE or (encoding and (guess not in UNICODE or start.isascii()))
        doubt = None if is_sure else _doubt(start, name, guess)
        marked = head.startswith("\ufeff")
        return cls(path, name, start[:_HEAD_BYTES], head[marked:], doubt, marked, sheet=sheet)

    def quiet(self) -> "Source":
        """For a look at the start, which must leave no warnings that the real reading repeats."""
        return replace(self, warnings=[])

    def error(
        self, cause: str, place: str | None = None, *, kind: type[InputError] = InputError
    ) -> InputError:
        return kind(str(self.path), cause, place=place)

    def unchosen(self, cause: str, names: Sequence[str]) -> SheetError:
        cause = storable(f"{cause} Name the one to read with --sheet.")
        return SheetError(storable(str(self.path)), cause, names)

    def warn(self, text: str) -> None:
        self.warnings.append(about_file(self.path, text))

    def size(self) -> int:
        """On disk."""
        with self.explained():
            return self.path.stat().st_size

    def sha256(self) -> str:
        with self.explained(), self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @contextmanager
    def explained(self, place: str | None = None) -> Iterator[None]:
        """Turns a passed limit, broken compression or a failed read into a message."""
        try:
            yield
        except OverLimit as error:
            raise self.error(str(error), place) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"the compressed data is damaged or cut short ({error}).") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}.") from error

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The file's bytes, unpacked if it is gzipped."""
        with self.explained(), self.path.open("rb", buffering=1 << 18) as stream:
            is_gzipped = stream.read(2) == _GZIP
            stream.seek(0)
            if not is_gzipped:
                yield stream
                return
            with gzip.GzipFile(fileobj=stream) as unpacked:
                yield bounded(unpacked.read, self.size())

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The same bytes, for formats that keep their index at the end."""
        with self.binary() as stream:
            if stream.seekable():
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy

    @contextmanager
    def text(self, *, newline: str) -> Iterator[TextIO]:
        # No header holds NUL; nearly every binary format has one at once.
        if "\0" in self.head[:512].lstrip().partition("\n")[0]:
            raise self.error("this is not text. Save it as CSV, xlsx, Parquet or JSON Lines.")
        if self.doubt:
            self.warn(self.doubt)
        try:
            with self.binary() as raw, io.TextIOWrapper(raw, self.encoding, None, newline) as text:
                text.read(self._marked)
                yield text
        except UnicodeError:
            raise self.error(
                f"this is not {self.encoding.removesuffix('-sig').upper()} text. If the other "
                "lines are, mend this one, which is damaged or cut short. If the whole file has "
                "another encoding, name it with --encoding.",
                self._undecodable_line(),
            ) from None

    def _undecodable_line(self) -> str | None:
        with self.binary() as stream, io.TextIOWrapper(stream, self.encoding, "replace") as text:
            bad = (number for number, line in enumerate(lines(text), 1) if "\ufffd" in line)
            with suppress(UnicodeError):  # UTF-16 that lacks its mark fails as a whole.
                return next((f"line {number}" for number in bad), None)
        return None


def _doubt(start: bytes, encoding: str, guess: str) -> str:
    # The commonest, as the first may be the one stray byte of a UTF-8 file.
    words = Counter(re.findall(r"[^\s,;\"]{1,30}", start.decode(encoding, "replace")))
    examples = [repr(word) for word, _ in words.most_common() if not word.isascii()][:4]
    why = f"this seems to be {guess}, but" if guess in UNICODE else "this is not Unicode, so"
    return (
        f"{why} it was read as {encoding}, which gives {', '.join(examples)}. If that is wrong, "
        "name the encoding with --encoding."
    )


def lines(stream: TextIO) -> Iterator[str]:
    """A file with no line ends must not fill the memory."""
    most = RECORD_CHARACTERS
    for line in iter(partial(stream.readline, most), ""):
        if len(line) == most:
            raise long_record()
        yield line
