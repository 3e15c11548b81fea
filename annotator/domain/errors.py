"""Errors whose message is written for the user and is shown without a traceback."""

from pathlib import Path

from annotator.domain.notices import Notice, about_file, command


class AnnotatorError(Exception):
    """The request cannot be carried out. Nothing was changed."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message  # Unlike `str(error)`, this is still a notice if it was one.


class WrongTypeError(AnnotatorError, TypeError):
    """A program passed the API an argument of the wrong type."""


class InputError(AnnotatorError):
    """A file cannot be read. The message names the file, the place in it and the cause.

    To tell one cause from another, look for its code with `notice_in(error.message, CODE)`.
    """

    def __init__(self, file: str, cause: str, *, place: str | None = None) -> None:
        super().__init__(about_file(file, cause, place))


class NotAStudyError(AnnotatorError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is not a study. The study comes first in every command.")


class StorageError(AnnotatorError):
    """The study is locked, read-only, damaged or on a full disk. Trying again may work."""


class UnwritableError(StorageError):
    """The study is read-only or on a full disk, where it can still be read in another way."""


class DamagedError(StorageError):
    """The file is not whole, so nothing in it can be trusted."""

    def __init__(self, path: Path, cause: str, *, may_be_cut: bool = True) -> None:
        put = "If it is a copy, copy it again. Otherwise put" if may_be_cut else "Put"
        super().__init__(
            Notice(
                "damaged_study",
                "The study {path} is damaged: {cause}. {put} a backup in its place with {fix}, "
                "which keeps this file.",
                path=path,
                cause=cause,
                put=put,
                fix=command("restore", "BACKUP"),
            )
        )
        self.cause = cause
