"""`annotator check`."""

import sys
from typing import Any

import click

import annotator
from annotator.cli.common import counting, show, study_argument, warn
from annotator.safe_text import one_line


@click.command()
@study_argument
@click.option("--judge", metavar="NAME", help="Default: every judge must pass.")
@click.option("--min-kappa", type=float, metavar="K", help="Ask for a kappa of at least K too.")
@click.option("--require-both", is_flag=True, help="Fail if either rate is not measured.")
def check(study: "annotator.Study", **options: Any) -> None:
    """Exit 0 if the judge is within tolerance, 1 if not, 3 if it is too early to say."""
    with counting("Computing"):
        result = study.check(**options)
    warn(result.warnings)
    show(one_line(str(result)))
    sys.exit({"passed": 0, "failed": 1, "not_enough_evidence": 3}[result.outcome])
