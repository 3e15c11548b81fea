"""What the commands share: arguments, output, and how errors are shown."""

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

import annotator
from annotator.cli.streams import lasting_streams
from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import printable

if TYPE_CHECKING:
    from annotator.history.effects import Effect

# Never 1, which Python and click would give: it says that a check failed.
BAD_INPUT, OUR_FAULT, INTERRUPTED = 2, 70, 130
FILE = click.Path(path_type=Path, readable=False)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False
        status: int | None
        with lasting_streams():
            try:
                with _explained():
                    status = super().main(*args, **options)
                    sys.stdout.flush()
            except click.exceptions.Exit as stop:
                status = stop.exit_code
        sys.exit(status or 0)

    def invoke(self, ctx: click.Context) -> Any:
        # Here too, before click turns an interrupt or a broken connection into 1.
        with _explained():
            return super().invoke(ctx)


@contextmanager
def _explained() -> Iterator[None]:
    """Says what stopped a command, and exits with the status for it."""
    status = BAD_INPUT
    try:
        yield
        return
    except click.exceptions.Exit:
        raise
    except click.ClickException as error:
        error.show()
    except (AnnotatorError, OSError) as error:
        tell(f"Error: {error}")
    except UnicodeEncodeError as error:
        tell(f"Error: {error.object!r} is not valid text in this terminal's encoding.")
    except (KeyboardInterrupt, click.Abort) as interrupt:
        tell("\n".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        status = INTERRUPTED
    except SystemExit as stop:  # A library's, or that of a user's own judge.
        if not stop.code:
            raise
        tell(f"Error: the command was stopped by sys.exit({stop.code!r}).")
    except Exception:
        tell(traceback.format_exc().rstrip())
        status = OUR_FAULT
    raise click.exceptions.Exit(status)


def _as_study(
    _context: click.Context, _parameter: click.Parameter, path: Path
) -> "annotator.Study":
    return annotator.Study(path)


study_argument = click.argument("study", type=FILE, callback=_as_study)
output_option = click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write here, not to standard output."
)


run_option = click.option("--run", metavar="NAME", help="This run alone. Default: all, pooled.")
anonymous_option = click.option(
    "--anonymous",
    is_flag=True,
    help="Number the raters, and withhold notes, guidance and metadata.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Change nothing; show what would change."
)


def pairs(given: Sequence[str], form: str) -> list[tuple[str, str]]:
    if wrong := [each for each in given if "=" not in each]:
        raise AnnotatorError(f"Expected {form}, not {wrong[0]!r}.")
    return [(key.strip(), value) for key, _, value in (each.partition("=") for each in given)]


def wanted_values(where: Sequence[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for column, value in pairs(where, "COLUMN=VALUE"):
        wanted.setdefault(column, []).append(value)
    return wanted


def show_effect(effect: "Effect") -> None:
    show(effect)
    warn(effect.warnings)


def show(result: object) -> None:
    click.echo(printable(str(result)))


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}")


@contextmanager
def counting(doing: str) -> Iterator[Callable[[int], None]]:
    """A spinner with a running count, where standard error is a terminal."""
    from rich.console import Console

    with Console(stderr=True).status(doing) as spinner:
        yield lambda done: spinner.update(f"{doing}: {done:,}")
