"""Keeping a study on a network file system to one machine at a time.

SQLite's write-ahead log is indexed in shared memory, which two machines cannot share. Locks do not
reach other machines on every such system, so each process says by an empty file that it is there.
"""

import glob
import os
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import psutil

from annotator.domain.errors import StorageError

_NETWORKED = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "9p", "virtiofs", "fuse."),
    *("lustre", "gpfs", "beegfs", "ceph", "glusterfs", "panfs", "wekafs", "gfs2", "ocfs2"),
)

_connections: Counter[Path] = Counter()
_counting = threading.Lock()


@contextmanager
def on_this_machine_alone(path: Path) -> Iterator[None]:
    """`path` has no symbolic link in it."""
    if not _is_on_network(path.parent):
        yield
        return
    machine, prefix = quote(socket.gethostname(), safe=""), f"{path.name}-open-on-"
    sign = path.with_name(f"{prefix}{machine}-{os.getpid()}")
    try:
        with _counting:
            _connections[sign] += 1
            # A read-only reader leaves no sign. Of two that come at once, each sees the other's.
            with suppress(OSError):
                sign.touch(0o600)
            _refuse_others(path, prefix, machine)
        yield
    finally:
        with _counting:
            _connections[sign] -= 1
            if not _connections[sign]:
                with suppress(OSError):
                    sign.unlink()


def _refuse_others(path: Path, prefix: str, machine: str) -> None:
    for sign in path.parent.glob(f"{glob.escape(prefix)}*-[0-9]*"):
        where, _, process = sign.name.removeprefix(prefix).rpartition("-")
        if not process.isdecimal():
            continue
        if where != machine:
            raise StorageError(
                f"The study {path} is on a network file system, where only one machine at a time "
                f"can use it safely, and {where} has it open. Work on {where}, or wait until that "
                f"has finished. If nothing runs there any more, delete {path}-open-on-{where}-"
                f"{process}."
            )
        if not psutil.pid_exists(int(process)):
            with suppress(OSError):
                sign.unlink()


@lru_cache(maxsize=64)
def _is_on_network(folder: Path) -> bool:
    if folder.drive.startswith("\\\\"):
        return True
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    # Of two at one place, such as the automounter's and the real one, the later hides the earlier.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and (
        nearest.fstype.startswith(_NETWORKED) or "remote" in nearest.opts.split(",")
    )
