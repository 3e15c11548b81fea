"""Serving from a process of its own, as a notebook's event loop leaves no room for Streamlit's."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from annotator.domain.errors import AnnotatorError


def serve(path: Path, options: list[str]) -> None:
    """Run the `serve` command until interrupted, printing what it prints."""
    command = [sys.executable, "-m", "annotator", "serve", *options, "--", str(path)]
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
