"""Writes a file or a folder whole or not at all, privately, and never over a study."""

import errno
import glob
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import Notice, option
from annotator.files.sqlite import SIDE_FILES, may_be_study, study_beside

_LONGEST_STEM = 128  # Of a name's 255 bytes, which leaves room for a partial study's side files.


def check_output(output: Path, study: Path) -> None:
    """Refuse, before slow work, a place where an output of `study` must not go."""
    with _explained(output):
        for suffix in ("", *SIDE_FILES):
            with suppress(OSError):  # One of the two is not there.
                if output.samefile(f"{study.resolve()}{suffix}"):
                    raise _refusal(output, "it is the study itself, or part of it")
        _target(output)


def unknown_ending(output: Path | None, endings: Iterable[str]) -> AnnotatorError:
    """Return the error for a name whose ending stands for no format that can be written."""
    template = (
        "Cannot write {output}: no format has that ending. End the name in one of {endings}, or "
        "name the format with {fix}."
    )
    known = ", ".join(dict.fromkeys(endings))
    return AnnotatorError(
        Notice("unknown_ending", template, output=output, endings=known, fix=option("format"))
    )


def is_stream(path: Path) -> bool:
    """Return whether this is a pipe, a device or an open descriptor, which is never replaced."""
    with _explained(path):
        special = path.exists() and not (path.is_file() or path.is_dir())
        return special or _descriptor(path) is not None


@contextmanager
def open_output(path: Path, study: Path | None) -> Iterator[IO[bytes]]:
    """Open the place for a report or an export of `study`. A stream is written as it is.

    A new file is its owner's alone. One that is replaced is no more open than the study, and
    is private too if the study is not known.
    """
    if not is_stream(path):
        with (
            partial_file(path, like=study if path.exists() else None) as partial,
            partial.open("wb") as stream,
        ):
            yield stream
        return
    with _explained(path):
        _target(path)
        # Opened again by name, a file behind /dev/stdout would lose what it already holds.
        number = _descriptor(path)
        with path.open("wb") if number is None else os.fdopen(os.dup(number), "wb") as stream:
            yield stream


@contextmanager
def partial_file(path: Path, *, like: Path | None = None) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block succeeds.

    Only its owner can read it, unless `like` is given. Then it has the mode and group of the file
    that it replaces, or else of `like`, and lets in nobody whom `like` keeps out.
    """
    with _explained(path), _beside(target := _file_target(path)) as partial:
        partial.touch(0o600, exist_ok=False)
        if like:
            model = target if target.exists() else like
            copy_access(model, partial, with_owner=model == target, limit=like)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        _file_target(target)  # A study may have come there meanwhile.
        partial.replace(target)
        sync_folder(target.parent)


@contextmanager
def partial_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` if the block succeeds. `path` must be empty."""
    with _explained(path), _beside(target := _target(path)) as partial:
        if not target.exists():
            partial.mkdir(0o700)
        elif target.is_dir() and not any(target.iterdir()):
            partial.mkdir(0o700)
            copy_access(target, partial, with_owner=True)
        else:
            raise _refusal(path, "it exists, and is not an empty folder")
        yield partial
        sync_folder(partial)
        if target.exists():
            target.rmdir()
        partial.rename(target)
        sync_folder(target.parent)


def _file_target(path: Path) -> Path:
    target = _target(path)
    if target.is_dir():
        raise _refusal(path, "it is a folder")
    if is_stream(path) or is_stream(target):
        raise _refusal(path, "it is a pipe or a device, not a file")
    return target


def _target(path: Path) -> Path:
    """Return the real path behind any links, or raise if it must not be written."""
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # Fails on a loop of links, and on a link that the system forbids following.
    target = Path(os.path.realpath(path))
    for each in (path, target):
        if not each.parent.is_dir():
            raise _refusal(path, f"there is no folder {each.parent}")
        if owner := study_beside(each):
            raise _refusal(path, f"the study {owner} needs that name for a file of its own")
    if may_be_study(target):
        raise _refusal(path, "it is a study, or may be a damaged one. Choose another name")
    if not is_stream(path) and _is_read_only(target):
        raise _refusal(path, "it is read-only")
    return target


def _is_read_only(path: Path) -> bool:
    # The mode is asked too, as root has access to everything.
    return path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222)


def _descriptor(path: Path) -> int | None:
    """Return the number of the descriptor that a path such as /dev/stdout stands for."""
    if not path.exists():
        return None
    if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None


def copy_access(model: Path, partial: Path, *, with_owner: bool, limit: Path | None = None) -> None:
    """Give `partial` the mode and group of `model`, less any access that `limit` does not give.

    What the system does not allow is left undone, which leaves `partial` less open and never more.
    """
    wanted, made = model.stat(), partial.stat()
    mode = wanted.st_mode & (0o7777 if model.is_dir() else 0o777) | stat.S_IRUSR | stat.S_IWUSR
    if made.st_gid != wanted.st_gid:
        try:
            os.chown(partial, -1, wanted.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # Our group gets what anyone had.
    if limit:
        most = limit.stat()
        anyone = most.st_mode & stat.S_IRWXO
        group = most.st_mode & stat.S_IRWXG if most.st_gid == partial.stat().st_gid else anyone << 3
        mode &= stat.S_IRWXU | group | anyone
    with suppress(OSError):
        partial.chmod(mode)
        if with_owner and made.st_uid != wanted.st_uid:
            os.chown(partial, wanted.st_uid, -1)


def sync_folder(folder: Path) -> None:
    """Write a folder to disk, so that a new name in it survives a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows and some network file systems have no way to do it.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    encoded = os.fsencode(path.name)
    stem = path.name if len(encoded) <= _LONGEST_STEM else hashlib.sha256(encoded).hexdigest()
    # Left by a writer that was killed. One still at work fails with an error, and writes nothing.
    for stale in path.parent.glob(f".{glob.escape(stem)}.{'[0-9a-f]' * 8}.partial"):
        _remove(stale)
    partial = path.parent / f".{stem}.{secrets.token_hex(4)}.partial"
    try:
        yield partial
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(path, error.strerror or str(error)) from error


def _refusal(path: Path, cause: str) -> AnnotatorError:
    return AnnotatorError(f"Cannot write {path}: {cause}.")
