"""Serving from a process of its own, as a notebook's event loop leaves no room for Streamlit's."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import option


def serve(path: Path, **options: object) -> None:
    """Run the `serve` command with these options until interrupted, printing what it prints."""
    command = [sys.executable, "-m", "annotator", "serve", *_flags(options), "--", str(path)]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, errors="replace", **pipes) as server:
        try:
            for line in server.stdout or ():
                print(line, end="", flush=True)
        except KeyboardInterrupt:
            server.terminate()
            return
    if server.returncode:
        raise AnnotatorError("The server stopped, for the reason printed above.")


def _flags(options: dict[str, object]) -> Iterator[str]:
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                yield str(option(name))
            elif value is not None and value is not False:
                yield f"{option(name)}={value}"
