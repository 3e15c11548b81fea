"""The `annotator` command. Results go to standard output, all else to standard error."""

import gc

import click

from annotator.cli import history, importing, judge, rating, results, sampling, serve, settings
from annotator.cli.exiting import Commands
from annotator.version import __version__

_GROUPS: dict[str, list[click.Command]] = {
    "Try it": [serve.demo],
    "1. Import": [importing.import_items, settings.set_values, settings.ask],
    "2. Sample": [sampling.sample, sampling.pilot],
    "3. Rate": [
        rating.invite,
        serve.serve,
        rating.status,
        importing.import_labels,
        sampling.rerate,
        rating.revoke,
    ],
    "4. Results": [
        results.report,
        results.compare,
        results.check,
        results.check_run,
        judge.judge,
        sampling.holdout,
    ],
    "5. Export": [results.export],
    "Looking after a study": [
        history.history,
        history.undo,
        history.remove,
        history.rename,
        history.backup,
        history.restore,
        rating.access,
    ],
}


class _CommandsByStep(Commands):
    """Lists the commands under the steps of the job, each with its whole first sentence."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(200)) for each in commands]
                )


@click.group(
    cls=_CommandsByStep,
    commands=[command for commands in _GROUPS.values() for command in commands],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(__version__, prog_name="annotator")
def main() -> None:
    """Measure an automatic safety judge against people.

    Import the judged responses, draw about 100, and have two people label them. The report then
    says whether to trust the judge. Each command takes STUDY, the one file that holds it all.
    """
    # By default Python looks for reference cycles so often that it slows a large study's report.
    gc.set_threshold(50_000)
