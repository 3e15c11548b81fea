"""A real server in a subprocess, and a real Chromium."""

import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from annotator.rating import links
from tests.project.find_chromium import find
from tests.ui import guarded

PATIENCE_SECONDS = 60


def eventually(check):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def launch_chromium(playwright, *flags):
    # Every name fails to resolve, so that no page can reach outside.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    arguments = [rules, "--no-proxy-server", *flags]
    return playwright.chromium.launch(executable_path=find(), args=arguments)


class Server:
    """Serves `study` on a free port. `arguments` replaces the command, as guarded.py describes."""

    _mode = "serve"
    _output_from = 0

    def __init__(self, study, arguments=None, **process_options):
        self.study = study
        self.port = 0
        self._arguments = arguments
        self._process_options = process_options
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "output"
        self.start()

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8")[self._output_from :]

    def start(self):
        """Start, on the same port as before if there was one."""
        self._log.touch()
        before = len(self.output)
        arguments = self._arguments or [self._mode, str(self.study), str(self.port)]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-u", guarded.__file__, *arguments],
                stdout=log,
                stderr=log,
                **self._process_options,
            )
        self._await_link(before)

    def _await_link(self, before):
        def printed_link():
            assert self.process.poll() is None, self.output
            return re.search(r"((https?://\S+:(\d+))/join/\w+)\n", self.output[before:])

        self.lead_link, self.url, port = eventually(printed_link).groups()
        self.port = int(port)

    def invite(self, *names):
        return links.invite(self.study, names, self.url)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        try:
            self.check()
        finally:
            self._folder.cleanup()

    def check(self):
        output = self.output
        assert guarded.OUTSIDE not in output, output
        assert "Traceback" not in output, output


class ReusableServer(Server):
    """Serves one study after another, as loading the libraries takes longer than many a test."""

    _mode = "reusable"

    def __init__(self, study):
        super().__init__(study, stdin=subprocess.PIPE, bufsize=0)

    def turn_to(self, study):
        """Every browser must have left the last study."""
        seen = len(self.output)
        self.check()
        self._output_from += seen
        self.study = study
        self.process.stdin.write(f"{Path(study).absolute()}\n".encode())
        self._await_link(0)

    def kill(self):
        super().kill()
        self.process.stdin.close()
