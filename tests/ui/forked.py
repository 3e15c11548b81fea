"""A server forked from a process that has the libraries loaded, which saves seconds a start."""

import multiprocessing
import os
import sys

from tests.ui import guarded
from tests.ui.harness import Server

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["altair", "pandas", "sklearn.metrics", "statsmodels.stats.proportion", "streamlit"]
)


class _Process(_FORKS.Process):
    """With the names that `subprocess.Popen` has."""

    def poll(self):
        return self.exitcode

    def wait(self):
        self.join()


def _serve(log, study, port):
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    sys.addaudithook(guarded.refuse_outside)
    guarded.serve(study, port)


class ForkedServer(Server):
    def _launch(self, arguments):
        process = _Process(target=_serve, args=[self._log, *arguments[1:]])
        process.start()
        return process
