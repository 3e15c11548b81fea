"""Studies as accidents leave them, and places that cannot be written."""

import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

NOBODY = 65534


def files_in(folder):
    """The -shm file is only an index, which any reader may rebuild."""
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.suffix != ".db-shm"}


@contextmanager
def crashing(path):
    """What the block writes stays in the log, as if its process had been killed."""
    with closing(sqlite3.connect(path)) as other:
        other.execute("SELECT * FROM about").fetchall()
        yield
        # The log has no lock of SQLite's, but reading the others here would end theirs.
        left = {end: Path(f"{path}{end}").read_bytes() for end in ("-wal", "", "-shm")}
    for end, content in left.items():
        Path(f"{path}{end}").write_bytes(content)


def copy_with_logs(path, folder, ends=("", "-wal", "-shm")):
    folder.mkdir(exist_ok=True)
    for end in ends:
        if Path(f"{path}{end}").exists():
            shutil.copyfile(f"{path}{end}", folder / f"{path.name}{end}")
    return folder / path.name


def in_a_process(act):
    def report():
        try:
            act()
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    (process := multiprocessing.get_context("fork").Process(target=report)).start()
    process.join()
    assert process.exitcode == 0


def give_up_root(*owned):
    """Root may write anywhere."""
    if os.getuid() == 0:
        for each in owned:
            os.chown(each, NOBODY, -1)
        os.setuid(NOBODY)


@contextmanager
def full_disk():
    """No file can grow. For a process of its own."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
