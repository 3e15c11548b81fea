"""Runs Vega in a process of its own, through vl-convert. It fetches nothing.

vl-convert holds the interpreter while it works, so in the server it would keep raters waiting. In
its own process it can also start, which takes most of a second, while results are computed.
"""

import atexit
import os
import pickle
import signal
import sys
from functools import cache
from subprocess import PIPE, Popen
from threading import Lock
from typing import Any

_PRINT_SCALE = 4  # Some 400 dots an inch in one column of a paper.
_ONE_AT_A_TIME = Lock()


def draw(spec: dict[str, Any], format: str) -> bytes:
    """Return a Vega-Lite specification as the content of an `svg`, `png` or `pdf` file."""
    with _ONE_AT_A_TIME:
        if (process := _process(os.getpid())).poll() is not None:
            _process.cache_clear()
            process = _process(os.getpid())
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump((spec, format), process.stdin)
            process.stdin.flush()
            return bytes(pickle.load(process.stdout))
        except BaseException:
            _end(process)  # Its answer would otherwise be taken for the next one.
            raise


def start() -> None:
    """Start the process ahead of the first drawing, without waiting for it."""
    with _ONE_AT_A_TIME:
        _process(os.getpid())


@cache
def _process(_parent: int) -> "Popen[bytes]":
    """Return the process that draws for this one. A forked copy of ours gets its own."""
    process = Popen([sys.executable, "-P", __file__], stdin=PIPE, stdout=PIPE)
    atexit.register(_end, process)
    return process


def _end(process: "Popen[bytes]") -> None:
    process.kill()
    process.wait()


def _serve() -> None:
    """Answer each request on standard input, until the parent is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
    import vl_convert

    vl_convert.vegalite_to_svg({"data": {"values": []}, "mark": "point"})
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        spec, format = pickle.load(sys.stdin.buffer)
        options = {"scale": _PRINT_SCALE} if format == "png" else {}
        drawn = getattr(vl_convert, f"vegalite_to_{format}")(spec, allowed_base_urls=[], **options)
        pickle.dump(drawn.encode() if format == "svg" else drawn, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
