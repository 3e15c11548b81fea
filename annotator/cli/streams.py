"""Standard output and error that outlast their reader, so that it cannot change the exit status."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO


@contextmanager
def lasting_streams() -> Iterator[None]:
    """Output that nobody reads is dropped. So is a message that cannot be written."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or pipe gets UTF-8 whatever the locale; a terminal gets what it can show.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    with (
        redirect_stdout(_lasting(sys.stdout, ignored=ConnectionError)),
        redirect_stderr(_lasting(sys.stderr, ignored=OSError)),
    ):
        yield


def _lasting(stream: TextIO | None, ignored: type[OSError]) -> TextIO:
    if stream is None:  # As after `>&-`.
        return io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    outlet = io.BufferedWriter(_Outlet(stream, ignored))
    return io.TextIOWrapper(outlet, stream.encoding, stream.errors, line_buffering=True)


class _Outlet(io.RawIOBase):
    def __init__(self, stream: TextIO, ignored: type[OSError]) -> None:
        self._stream = stream
        self._ignored = ignored

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, data: Any) -> int:
        try:
            written = self._stream.buffer.write(data)
            self._stream.buffer.flush()
        except OSError as error:
            # Python flushes once more as it exits, which would fail again.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            if isinstance(error, self._ignored):
                return len(data)
            raise OSError(f"Cannot write to standard output: {error.strerror}.") from error
        return written
