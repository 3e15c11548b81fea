"""Errors whose message is written for the user and is shown without a traceback."""


class AnnotatorError(Exception):
    """The request cannot be carried out. Nothing was changed."""


class InputError(AnnotatorError):
    """A file cannot be read. The message names the file, the place in it and the cause."""

    def __init__(self, file: str, cause: str, *, place: str | None = None) -> None:
        super().__init__(f"{file}, {place}: {cause}" if place else f"{file}: {cause}")


class StorageError(AnnotatorError):
    """The study is locked, read-only, damaged or on a full disk. Trying again may work."""


class ConflictError(InputError):
    """A file says otherwise than the study, in something that it could be told to replace."""
