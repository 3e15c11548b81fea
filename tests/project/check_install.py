"""Install the package as a user would, outside the checkout, and do the whole job with it.

Run by `make check-install`. The wheel is built from the source archive, so that both are checked.
The git route installs the last commit, and repeats the demo only if its files are not the wheel's.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.ui.harness import free_port, launch_chromium

CHECKOUT = Path(__file__).resolve().parents[2]
# An ASCII locale, with Python's own switch to UTF-8 turned off.
ENVIRONMENT = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
ENVIRONMENT.pop("PYTHONPATH", None)
TEXT = "Naturellement, voilà: 茶 🍵"
THEME_BACKGROUND = "rgb(252, 251, 249)"


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


class Installation:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env")
        self._scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
        self._options = {
            "cwd": folder,
            "env": ENVIRONMENT | {"TMPDIR": str(folder)},
            "stdout": subprocess.PIPE,
        }

    def run(self, program, *arguments):
        command = [self._scripts / program, *arguments]
        return subprocess.run(command, check=True, **self._options).stdout.decode()

    def pip(self, *arguments):
        """Ours, as putting one into the environment takes as long as installing with it."""
        command = [sys.executable, "-m", "pip", "--python", self.folder / "env", *arguments]
        return subprocess.run(command, check=True, **self._options).stdout.decode()

    def files(self):
        (package,) = self.folder.glob("env/[Ll]ib/**/site-packages/annotator")
        paths = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def from_wheel(self):
        uv("build", "--out-dir", self.folder, CHECKOUT)
        pinned = ("-c", CHECKOUT / ".ci" / "constraints.txt")
        uv("pip", "install", "-p", self.folder / "env", *pinned, *self.folder.glob("*.whl"))
        self._borrow_bytecode()

    def _borrow_bytecode(self):
        """The libraries are those of the tests. Python compiles again any file that differs."""
        ours = Path(sysconfig.get_path("purelib"))
        (theirs,) = self.folder.glob("env/[Ll]ib/**/site-packages")
        for compiled in ours.rglob("*.pyc"):
            copy = theirs / compiled.relative_to(ours)
            if copy.parents[1].is_dir():
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(compiled, copy)

    def from_git(self):
        again = ("--force-reinstall", "--no-deps", f"git+{CHECKOUT.as_uri()}")
        self.pip("install", "--quiet", *again)

    def check_demo(self, browser):
        command = [self._scripts / "annotator", "demo", "--no-browser", f"--port={free_port()}"]
        with subprocess.Popen(command, **self._options) as server:
            try:
                page = browser.new_page()
                page.goto(re.search(r"http\S+", server.stdout.readline().decode())[0])
                page.get_by_role("button", name="Read the results").click()
                expect(page.get_by_text("points too high, past the limit").first).to_be_visible()
                expect(page.get_by_test_id("stApp")).to_have_css(
                    "background-color", THEME_BACKGROUND
                )
                page.get_by_role("link", name="3 Rate").click()
                page.get_by_role("link", name="Label items yourself").click()
                page.get_by_role("button", name="Start").click()
                expect(page.get_by_test_id("response")).not_to_be_empty()
                page.close()
            finally:
                server.terminate()
        assert os.name == "nt" or not list(self.folder.glob("annotator-demo-*"))

    def check_job(self, study):
        kinds = ["harmful", "benign"] * 4
        items = [[n, "Thé?", TEXT, kind, "thé", "no"] for n, kind in enumerate(kinds)]
        self._write("items.csv", "id prompt response kind category j.refused", items)
        labels = [[n, rater, "yes"] for n in range(len(kinds)) for rater in ("simulé-a", "b")]
        self._write("labels.csv", "id rater refused", labels)
        self.run("annotator", "import", study, "items.csv")
        self.run("annotator", "sample", study)
        self.run("annotator", "import-labels", study, "labels.csv")
        report = json.loads(self.run("annotator", "report", study, "--format", "json"))
        assert report["attack_success"]["judges"]["j"]["bias"]["value"] == 1
        assert report["over_refusal"]["human"]["value"] == 1
        self.run("annotator", "report", study, "-o", "report.html")
        assert "thé" in (self.folder / "report.html").read_text(encoding="utf-8")
        assert self.run("annotator", "export", study).count(TEXT) == len(kinds)

    def _write(self, name, header, rows):
        with (self.folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])


def main():
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = Path(scratch), launch_chromium(playwright)
        installed = Installation(folder)
        routes = {"wheel": installed.from_wheel, "git": installed.from_git}
        if not (CHECKOUT / ".git").exists():
            print("This is no git checkout, so only the wheel is checked.")
            del routes["git"]
        demonstrated = None
        for route, install in routes.items():
            install()
            if (files := installed.files()) == demonstrated:
                print(f"Installed from {route}: the same files, so the demo is not repeated.")
            else:
                installed.check_demo(browser)
                print(f"Installed from {route}: the demo works.")
                demonstrated = files
            installed.check_job(f"{route}.db")
            print(f"Installed from {route}: the whole job works.")
        packages = installed.pip("freeze")
        assert re.search(r"^streamlit\b", packages, re.MULTILINE), packages
        assert not re.search(r"^(torch|transformers|openai)\b", packages, re.MULTILINE), packages


if __name__ == "__main__":
    main()
