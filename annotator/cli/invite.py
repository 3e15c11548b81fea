"""`annotator invite`, and `revoke`, which takes it back."""

from typing import TYPE_CHECKING

import click

from annotator.cli.common import show, study_argument, tell

if TYPE_CHECKING:
    from annotator.study import Study


_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)


@click.command()
@study_argument
@_names
@click.option("--base-url", metavar="URL", help="The address at which raters reach the server.")
def invite(study: "Study", names: tuple[str, ...], base_url: str | None) -> None:
    """Print a private link for each rater. A new link replaces the old."""
    for name, link in study.invite(*names, base_url=base_url).items():
        show(f"{name}\t{link}")
    if base_url is None:
        tell("If you will serve at another address or port, invite again with --base-url.")


@click.command()
@study_argument
@_names
def revoke(study: "Study", names: tuple[str, ...]) -> None:
    """End raters' links, or with `lead` the lead's. Labels are kept."""
    study.revoke(*names)
