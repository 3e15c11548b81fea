"""The `annotator` command. Results go to standard output, all else to standard error."""

import gc

import click

from annotator.cli import history, importing, judge, rating, results, sampling, serve, settings
from annotator.cli.exiting import Commands
from annotator.version import __version__

_IN_ORDER_OF_USE = [
    serve.demo,
    importing.import_items,
    importing.import_labels,
    settings.set_values,
    settings.ask,
    sampling.pilot,
    sampling.sample,
    rating.invite,
    rating.revoke,
    rating.access,
    serve.serve,
    rating.status,
    sampling.rerate,
    results.report,
    results.compare,
    results.check,
    results.check_run,
    sampling.holdout,
    judge.judge,
    results.export,
    history.history,
    history.undo,
    history.remove,
    history.rename,
    history.backup,
    history.restore,
]


@click.group(
    cls=Commands,
    commands=_IN_ORDER_OF_USE,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="annotator")
def main() -> None:
    """Measure an automatic safety judge against people.

    The job: import judged responses, sample about 100, invite two raters, serve the app, rule on
    disputes, read the report, export the labels. STUDY is the one file that holds it all.
    """
    # By default Python looks for reference cycles so often that it slows a large study's report.
    gc.set_threshold(50_000)
