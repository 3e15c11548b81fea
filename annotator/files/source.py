"""Opens a file that a user named, within our limits, so that every failure names the file."""

import codecs
import gzip
import hashlib
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, TextIO

from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.notices import Notice, about_file, option
from annotator.domain.values import listed, shown
from annotator.files.limits import OverLimit, bounded, lines

FRAMES_FOLDER = "annotator-frame-"  # Starts the name of a folder that holds a saved DataFrame.
_HEAD_BYTES = 1 << 16
_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
# zipfile also raises these for a bad offset, an unknown version and an encrypted member.
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError)
_GZIP = b"\x1f\x8b"
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What spreadsheets save in. With more to choose from, short Western files are guessed wrongly.
_LEGACY = ("cp1252", "mac-roman", "cp1251", "cp932", "gb18030", "cp949", "big5")
_GUESS_FROM_BYTES = 2_000_000
# A quote ends a line here too, because a JSON file may have only one.
_DAMAGED_LINE = re.compile(r'(?<![^\n"])[^\n"\ufffd]*+\ufffd[^\n"]*')


@dataclass(frozen=True)
class Source:
    """A file that the user named, with its encoding and the warnings given about it so far."""

    path: Path
    encoding: str = "utf-8"
    # The start of the file, unpacked, for recognising its format: as it is, and as text.
    magic: bytes = b""
    head: str = ""
    doubt: Notice | None = None  # The warning to give if the encoding may be wrong.
    _marked: bool = False  # The encoding leaves a byte-order mark in the text.
    warnings: list[str] = field(default_factory=list)
    # Several readers ask for these, and finding them can mean reading the whole file.
    first_columns: list[str] = field(default_factory=list)
    # Files of the same import that hold no items, and only add facts to this one's.
    companions: tuple["Source", ...] = ()
    # The table to read, where the file holds several: a workbook's sheet, or a list in JSON.
    sheet: str | None = None
    # The tables that such a file has, by name, each with what its reader needs to find it again.
    sheets: dict[str, Any] = field(default_factory=dict)
    # The table to read, where the file is a zip of one table and its images.
    member: str | None = None

    @classmethod
    def at(cls, path: Path, encoding: str | None = None, sheet: str | None = None) -> "Source":
        """Check that the file can be read, and find its encoding unless one is given."""
        unread = cls(path)
        if unread.is_frame:
            encoding, sheet = "utf-8", None
        with unread.explained():
            if path.is_dir():
                raise unread.error("this is a folder. Name the files in it.")
            if not path.exists():
                raise unread.error("there is no such file.")
            if not path.is_file():
                # Recognising a format reads the start more than once, which a pipe cannot give.
                raise unread.error("this is a pipe or a device. Save it as a file first.")
            member = unread._zipped_table()
        with replace(unread, member=member).binary() as stream:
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
        magic = start[:_HEAD_BYTES]
        return cls(path, name, magic, head[marked:], doubt, marked, sheet=sheet, member=member)

    def _zipped_table(self) -> str | None:
        """Return the name of the table in a `.zip` file, or None for any other file."""
        if self.path.suffix.lower() != ".zip" or not zipfile.is_zipfile(self.path):
            return None
        with self._opened_zip() as archive:
            names = archive.namelist()
        # An Inspect log is a zip too. A Mac adds a hidden file for each file.
        if {"header.json", "_journal/start.json"}.intersection(names):
            return None
        tables = [n for n in names if n.lower().endswith(_TABLE_ENDINGS) and Path(n).name[0] != "."]
        if len(tables) > 1:
            found = listed([*map(shown, tables)], 5)
            raise self.error(f"this zip holds several tables: {found}. Make a zip for each.")
        return next(iter(tables), None)

    @contextmanager
    def _opened_zip(self, member: str | None = None) -> Iterator[Any]:
        """Open the file as a zip, or one of its members."""
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                opened = stack.enter_context(open_member(archive, member)) if member else archive
            except ZIP_DAMAGE as error:
                raise self.error(f"this zip cannot be read ({error}).") from None
            yield opened

    @property
    def is_frame(self) -> bool:
        return self.path.parent.name.startswith(FRAMES_FOLDER)

    @property
    def name(self) -> str:
        """What messages call it. The place where a DataFrame was saved would mean nothing."""
        return self.path.name if self.is_frame else str(self.path)

    def quiet(self) -> "Source":
        """Return a copy whose warnings are dropped, for a look ahead of the real reading."""
        return replace(self, warnings=[])

    def error(self, cause: str, place: str | None = None) -> InputError:
        return InputError(self.name, cause, place=place)

    def warn(self, text: str) -> None:
        self.warnings.append(about_file(self.name, text))

    def size(self) -> int:
        """Return the number of bytes on disk."""
        with self.explained():
            return self.path.stat().st_size

    def sha256(self) -> str:
        with self.explained(), self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @contextmanager
    def explained(self, place: str | None = None) -> Iterator[None]:
        """Turn a passed limit, broken compression or a failed read into an `InputError`."""
        try:
            yield
        except OverLimit as error:
            raise self.error(str(error), place) from None
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise self.error(f"the compressed data is damaged or cut short ({error}).") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}.") from error

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, unpacked if it is gzipped or is a zip with a table."""
        if self.member:
            with self.explained(), self._opened_zip(self.member) as table:
                yield bounded(table.read, self.size())
            return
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
        """Open the bytes so that a format that keeps its index at the end can seek in them."""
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
            cause = Notice(
                "undecodable_line",
                "this is not {encoding} text. If only this line is damaged or cut short, mend it. "
                "If the whole file has another encoding, name it with {fix}.",
                encoding=self.encoding.removesuffix("-sig").upper(),
                fix=option("encoding"),
            )
            raise self.error(cause, self._undecodable_line()) from None

    def _undecodable_line(self) -> str | None:
        with self.binary() as stream, io.TextIOWrapper(stream, self.encoding, "replace") as text:
            bad = (number for number, line in enumerate(lines(text), 1) if "\ufffd" in line)
            with suppress(UnicodeError):  # UTF-16 that lacks its mark fails as a whole.
                return next((f"line {number}" for number in bad), None)
        return None


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Open a member of a zip. With other methods than these, zipfile unpacks without a limit."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("it is not compressed with Deflate, the usual method")
    return archive.open(name)


def guess_encoding(start: bytes, among: Sequence[str] = UNICODE + _LEGACY) -> str:
    """Return the encoding that chardet finds in the start of a file.

    One stray byte rules the right encoding out for chardet, which then names a wrong one. So it is
    asked again without the damaged lines. Reading in the right encoding then names such a line.
    """
    guess = _detect(start, among)
    if guess in UNICODE:
        return guess
    for usual in ("utf-8", "cp1252"):
        if usual == guess:
            break
        intact = _DAMAGED_LINE.sub("", start.decode(usual, "replace")).encode(usual)
        if not intact.isascii() and _detect(intact, among) == usual:
            return usual
    return guess


def _detect(start: bytes, among: Sequence[str]) -> str:
    import chardet  # Commands that read no file need not load it.

    most = _GUESS_FROM_BYTES
    found = chardet.detect(start, max_bytes=most, include_encodings=among, compat_names=False)
    name = found["encoding"] or "utf-8"
    # ASCII fits every legacy encoding, and so does the first byte of a letter that was cut in two.
    return "utf-8" if name not in UNICODE and start[: most - 1].isascii() else name


def _doubt(start: bytes, encoding: str, guess: str) -> Notice:
    """Return a warning that shows how the commonest words beyond ASCII were read."""
    words = Counter(re.findall(r"[^\s,;\"]{1,30}", start.decode(encoding, "replace")))
    examples = [repr(word) for word, _ in words.most_common() if not word.isascii()][:4]
    return Notice(
        "doubtful_encoding",
        "{why} it was read as {encoding}, which gives {examples}. If that is wrong, name the "
        "encoding with {fix}.",
        why=f"this seems to be {guess}, but" if guess in UNICODE else "this is not Unicode, so",
        encoding=encoding,
        examples=", ".join(examples),
        fix=option("encoding"),
    )
