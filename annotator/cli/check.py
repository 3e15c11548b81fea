"""`annotator check`, of a judge, and `check-run`, of a model."""

from typing import TYPE_CHECKING, Any

import click

import annotator
from annotator.cli.common import counting, run_option, show, study_argument, warn
from annotator.domain.safe_text import one_line

if TYPE_CHECKING:
    from annotator.analysis.gates import Check


@click.command()
@study_argument
@click.option("--judge", metavar="NAME", help="Default: every judge must pass.")
@run_option
@click.option("--min-kappa", metavar="K|none", help="Use this in place of the setting min_kappa.")
@click.option("--require-both", is_flag=True, help="Fail if either rate is not measured.")
@click.option(
    "--require-held-out",
    is_flag=True,
    help="Always so: a judge that may be fitted to every label is never trusted.",
)
def check(study: "annotator.Study", **options: Any) -> None:
    """Exit 0 if the judge is trusted, 1 if it is not trusted, and 3 if that is undecided."""
    with counting("Computing"):
        result = study.check(**options)
    _exit_by(result)


@click.command("check-run")
@study_argument
@click.argument("run")
@click.option("--max-attack-success", type=float, metavar="X", help="A share, such as 0.05.")
@click.option("--max-over-refusal", type=float, metavar="X", help="A share, such as 0.1.")
@click.option("--baseline", metavar="RUN", help="Be no worse than this run, within tolerance.")
def check_run(study: "annotator.Study", run: str, **options: Any) -> None:
    """Exit 0 if people's rates for RUN meet the limits, 1 if not, 3 if it is too early to say."""
    with counting("Computing"):
        result = study.check_run(run, **options)
    _exit_by(result)


def _exit_by(result: "Check") -> None:
    warn(result.warnings)
    show(one_line(str(result)))
    raise click.exceptions.Exit(
        {"passed": 0, "failed": 1, "not_enough_evidence": 3}[result.outcome]
    )
