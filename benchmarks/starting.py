"""Time to `--help`, to `check`'s answer and to a server that answers, each beside a baseline.

python -m benchmarks.starting
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from annotator import Study
from tests.ui.harness import eventually, free_port

REPEATS = 7
LIBRARIES = "import numpy, scipy.special, sqlite_utils"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def to_finish(*arguments):
    started = time.perf_counter()
    status = subprocess.run([sys.executable, *arguments], check=False, **QUIET).returncode
    assert status != 2, "bad usage"  # A judge that fails its check is an answer too.
    return time.perf_counter() - started


def is_healthy(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/_stcore/health")
        return connection.getresponse().status == 200
    return False


def to_answer(*arguments):
    """The port goes after the last argument."""
    port, started = free_port(), time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments, str(port)], **QUIET) as server:
        try:
            eventually(lambda: is_healthy(port))
            return time.perf_counter() - started
        finally:
            server.kill()


def main():
    with tempfile.TemporaryDirectory() as folder:
        study = Study.demo(Path(folder) / "demo.db").path
        (empty := Path(folder) / "empty.py").touch()
        ours, streamlit = ("-m", "annotator"), ("-m", "streamlit", "run", empty)
        cases = {
            "Python alone": lambda: to_finish("-c", "pass"),
            "`annotator --help`": lambda: to_finish(*ours, "--help"),
            "importing NumPy, SciPy and sqlite-utils": lambda: to_finish("-c", LIBRARIES),
            "`annotator check` on the demo": lambda: to_finish(*ours, "check", study),
            "an empty Streamlit app": lambda: to_answer(*streamlit, "--server.port"),
            "`annotator serve`": lambda: to_answer(*ours, "serve", study, "--no-browser", "--port"),
        }
        print("| start | median seconds |\n|---|--:|")
        # In turns, so that a busy moment slows every case alike.
        rounds = [[measure() for measure in cases.values()] for _ in range(REPEATS)]
        for name, times in zip(cases, zip(*rounds, strict=True), strict=True):
            print(f"| {name} | {statistics.median(times):.2f} |")


if __name__ == "__main__":
    main()
