"""Make sure that the browser tests have a Chromium, installing one if need be."""

import os
import shutil
import subprocess
import sys


def find():
    """The system's Chromium, or None to use Playwright's own."""
    # The headless shell opens a page in half the time, as it builds no browser window around it.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


def install():
    if shutil.which("apt-get") and os.geteuid() == 0:
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        packages = ["--no-install-recommends", "chromium-headless-shell", "fonts-dejavu-core"]
        subprocess.run(["apt-get", "install", "-y", "-qq", *packages], env=quiet, check=False)
    if not find():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__":
    if not find():
        install()
    print("Chromium:", find() or "Playwright's own")
