"""`annotator invite`, `revoke`, `access` and `status`: who rates, and how far they have come."""

from typing import Any

import click

import annotator
from annotator.cli.common import NUMBER, show, study_argument, tell
from annotator.domain.safe_text import one_line

_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)


@click.command()
@study_argument
@_names
@click.option("--base-url", metavar="URL", help="The address at which raters reach the server.")
@click.option("--expires", type=NUMBER, metavar="DAYS", help="End the links after this many days.")
@click.option("--allow-http", is_flag=True, help="Allow an http:// base URL for another machine.")
def invite(
    study: "annotator.Study", names: tuple[str, ...], base_url: str | None, **options: Any
) -> None:
    """Print a private link for each rater. Inviting a rater again replaces their link."""
    for name, link in study.invite(*names, base_url=base_url, **options).items():
        show(f"{name}\t{link}")
    tell("Send each rater their own link. It works while `annotator serve` is running.")
    if base_url is None:
        tell("If you will serve at another address or port, invite again with --base-url.")


@click.command()
@study_argument
@_names
def revoke(study: "annotator.Study", names: tuple[str, ...]) -> None:
    """End these raters' links. Their labels are kept.

    To end the lead's link, give the name `lead`.
    """
    study.revoke(*names)


@click.command()
@study_argument
def access(study: "annotator.Study") -> None:
    """List invitations, revocations, sign-ins and downloads, with their times."""
    events = study.access()
    for each in events:
        show("\t".join(map(one_line, (each.time, each.event, each.person, each.detail))))
    if not events:
        tell("Nothing is on record.")


@click.command()
@study_argument
def status(study: "annotator.Study") -> None:
    """Show how far the labelling has come, and what to do next."""
    show(study.status())
