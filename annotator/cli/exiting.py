"""How a command ends: the message and the exit status for each kind of error."""

import io
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn, TextIO

import click

from annotator.cli.common import tell
from annotator.domain.errors import AnnotatorError

# Python and click would exit with 1, which we keep for a check that failed.
BAD_INPUT, OUR_FAULT, INTERRUPTED = 2, 70, 130


class Commands(click.Group):
    """A group that lists its commands in the order given, and explains their errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False
        status: int | None
        with _tolerant_streams():
            try:
                with _explained():
                    status = super().main(*args, **options)
                    sys.stdout.flush()
            except click.exceptions.Exit as stop:
                status = stop.exit_code
        sys.exit(status or 0)

    def invoke(self, ctx: click.Context) -> Any:
        # Caught here too, before click gives an interrupt or a broken pipe the status 1.
        with _explained():
            return super().invoke(ctx)


@contextmanager
def _explained() -> Iterator[None]:
    """Say what stopped a command, and exit with the status for it."""
    status = BAD_INPUT
    try:
        yield
        return
    except click.exceptions.Exit:
        raise
    except click.ClickException as error:
        error.show()
    except (AnnotatorError, OSError) as error:
        tell(f"Error: {error}")
    except UnicodeEncodeError as error:
        tell(f"Error: {error.object!r} is not valid text in this terminal's encoding.")
    except (KeyboardInterrupt, click.Abort) as interrupt:
        tell("\n".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        status = INTERRUPTED
    except SystemExit as stop:  # A library's, or that of a user's own judge.
        if not stop.code:
            raise
        tell(f"Error: the command was stopped by sys.exit({stop.code!r}).")
    except Exception:
        tell(traceback.format_exc().rstrip())
        status = OUR_FAULT
    raise click.exceptions.Exit(status)


@contextmanager
def _tolerant_streams() -> Iterator[None]:
    """Drop output that nobody reads, so that a closed pipe cannot change the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or pipe gets UTF-8 whatever the locale; a terminal gets what it can show.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    with (
        redirect_stdout(_tolerant(sys.stdout, ignored=ConnectionError)),
        redirect_stderr(_tolerant(sys.stderr, ignored=OSError)),
    ):
        yield


def _tolerant(stream: TextIO | None, ignored: type[OSError]) -> TextIO:
    if stream is None:  # As after `>&-`.
        return io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    outlet = io.BufferedWriter(_TolerantOutput(stream, ignored))
    return io.TextIOWrapper(outlet, stream.encoding, stream.errors, line_buffering=True)


class _TolerantOutput(io.RawIOBase):
    """Passes bytes on to a stream, and drops them after an error of the `ignored` kind."""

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
