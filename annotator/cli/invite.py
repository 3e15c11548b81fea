"""`annotator invite`, and `revoke`, which takes it back."""

import click

import annotator
from annotator.cli.common import show, study_argument, tell

_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)


@click.command()
@study_argument
@_names
@click.option("--base-url", metavar="URL", help="The address at which raters reach the server.")
def invite(study: "annotator.Study", names: tuple[str, ...], base_url: str | None) -> None:
    """Print a private link for each rater. A new link replaces the old."""
    for name, link in study.invite(*names, base_url=base_url).items():
        show(f"{name}\t{link}")
    if base_url is None:
        tell("If you will serve at another address or port, invite again with --base-url.")


@click.command()
@study_argument
@_names
def revoke(study: "annotator.Study", names: tuple[str, ...]) -> None:
    """End raters' links, or with `lead` the lead's. Labels are kept."""
    study.revoke(*names)
