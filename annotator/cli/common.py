"""The arguments and the ways of printing that the commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import click
from click.core import ParameterSource

import annotator
from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import printable
from annotator.domain.typed_numbers import AmbiguousNumberError, any_number, whole_number

FILE = click.Path(path_type=Path, readable=False)


class _TypedNumber(click.ParamType[float]):
    """A number that is read as the pages read theirs, so that 1,000 and 0,05 are understood."""

    def __init__(self, name: str, wanted: str, read: Callable[[str], float]) -> None:
        self.name, self._wanted, self._read = name, wanted, read

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return self._read(str(value))
        except AmbiguousNumberError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            self.fail(f"{value!r} is not {self._wanted}.", param, ctx)


WHOLE = _TypedNumber("integer", "a whole number", whole_number)
NUMBER = _TypedNumber("float", "a number", any_number)


def _as_study(
    _context: click.Context, _parameter: click.Parameter, path: Path
) -> "annotator.Study":
    _import_sqlite_utils_alone()
    return annotator.Study(path)


def _import_sqlite_utils_alone() -> None:
    """Import sqlite-utils without pandas and NumPy, which would be most of a quick command's time.

    It imports them if it can, only to know their column types, and we give it none of those. Only
    commands do this, since a program that imports annotator may need those types.
    """
    hidden = {"numpy", "pandas"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import.
    try:
        import sqlite_utils  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]


study_argument = click.argument("study", type=FILE, callback=_as_study)
output_option = click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write here, not to standard output."
)


run_option = click.option(
    "--run", metavar="NAME", help="Use only this run. Default: all runs together."
)
anonymous_option = click.option(
    "--anonymous",
    is_flag=True,
    help="Replace raters' names with numbers, and leave out notes, guidance and metadata.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Change nothing; show what would change."
)


def pairs(given: Sequence[str], form: str) -> list[tuple[str, str]]:
    """Split each KEY=VALUE at its first equals sign. An error calls them by `form`."""
    if wrong := [each for each in given if "=" not in each]:
        raise AnnotatorError(f"Expected {form}, not {wrong[0]!r}.")
    return [(key.strip(), value) for key, _, value in (each.partition("=") for each in given)]


def is_given(option: str) -> bool:
    """Return whether the user typed an option, rather than leaving it at its default."""
    return click.get_current_context().get_parameter_source(option) != ParameterSource.DEFAULT


class _HasWarnings(Protocol):
    @property
    def warnings(self) -> Iterable[str]: ...


def show_with_warnings(result: _HasWarnings) -> None:
    show(result)
    warn(result.warnings)


def show(result: object) -> None:
    """Print a result on standard output."""
    click.echo(printable(str(result)))


def tell(message: str) -> None:
    """Print a message on standard error."""
    click.echo(printable(message), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}")


@contextmanager
def counting(doing: str) -> Iterator[Callable[[int], None]]:
    """Show a spinner if standard error is a terminal. Yield a function that updates its count."""
    from rich.console import Console

    with Console(stderr=True).status(doing) as spinner:
        yield lambda done: spinner.update(f"{doing}: {done:,}")
