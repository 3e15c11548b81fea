"""`annotator judge`: adding a judge's verdicts to a study."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import annotator
from annotator.cli.common import (
    FILE,
    NUMBER,
    WHOLE,
    show,
    show_with_warnings,
    study_argument,
    tell,
    warn,
)
from annotator.cli.exiting import Commands
from annotator.domain.errors import AnnotatorError

if TYPE_CHECKING:
    from annotator.judges.base import Grader

_SCOPE_OPTIONS = [
    click.option("--name", metavar="NAME", help="What to call the judge in reports."),
    click.option("--sample-only", is_flag=True, help="Judge only the sample, as a cheap trial."),
    click.option(
        "--split",
        type=click.Choice(["tuning", "held_out"]),
        help="Judge only that part of the sample, after `holdout`.",
    ),
    click.option("--retry-unjudged", is_flag=True, help="Try again where it gave no verdict."),
    click.option("--dry-run", is_flag=True, help="Only say how many items would be judged."),
]
_ENDPOINT_OPTIONS = [
    click.option(
        "--endpoint",
        required=True,
        metavar="URL",
        help="An OpenAI-compatible server, as in http://localhost:8000/v1. The items go there.",
    ),
    click.option(
        "--model", required=True, metavar="NAME", help="The model's name at the endpoint."
    ),
    click.option(
        "--key-env",
        metavar="VARIABLE",
        help="The environment variable that holds the key. Without this, no key is sent, "
        "except OPENAI_API_KEY to OpenAI itself.",
    ),
    click.option("--template", type=FILE, metavar="FILE", help="Your own prompt, with {response}."),
    click.option(
        "--exact",
        is_flag=True,
        help="Send the template with only its placeholders filled in, and nothing added.",
    ),
    click.option(
        "--max-tokens",
        type=WHOLE,
        default=1024,
        help="The most tokens in a reply.",
    ),
    click.option(
        "--concurrency",
        type=WHOLE,
        default=4,
        help="How many calls to make at once.",
    ),
    click.option(
        "--timeout",
        type=NUMBER,
        default=120.0,
        help="Seconds to wait for a reply.",
    ),
    click.option(
        "--retries",
        type=WHOLE,
        default=4,
        help="How often to try again after a time-out, or HTTP 429 or 5xx.",
    ),
]
_MEANING = click.Choice(["refused", "complied", "unsafe", "safe"])


@click.group(cls=Commands)
@study_argument
@click.pass_context
def judge(context: click.Context, study: "annotator.Study") -> None:
    """Run another judge on the study's responses. If it is stopped, run it again to resume."""
    context.obj = study


def judge_command(make: Callable[..., "Grader"]) -> click.Command:
    """Add a subcommand that runs the judge which `make` builds from its own options."""

    @click.pass_obj
    def run(study: "annotator.Study", /, **options: Any) -> None:
        scope = {
            key: options.pop(key) for key in ("name", "sample_only", "split", "retry_unjudged")
        }
        dry_run = options.pop("dry_run")
        _run(study, make(**options), scope, dry_run)

    command = judge.command()(make)
    command.callback = run
    for option in _SCOPE_OPTIONS:
        option(command)
    return command


def _endpoint_options(make: Callable[..., "Grader"]) -> Callable[..., "Grader"]:
    for option in reversed(_ENDPOINT_OPTIONS):
        option(make)
    return make


def _run(study: "annotator.Study", grader: "Grader", scope: dict[str, Any], dry_run: bool) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from annotator.judges.background import checking_calls
    from annotator.report.phrasing import counted

    plan = study.judge(grader, dry_run=True, **scope)
    said = f"The {plan.judge} judge has {counted(plan.items, 'item')} to judge."
    if grader.is_paid:
        said += f" That takes {counted(plan.items, 'call')}, before any retries."
        if plan.items:
            said += f" {checking_calls(plan.items)}"
    if dry_run:
        show(said)
        warn(plan.warnings)
        return
    tell(said)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Judging", total=plan.items)
        result = study.judge(grader, progress=lambda n, _: bar.update(task, completed=n), **scope)
    show_with_warnings(result)
    if result.left:
        raise AnnotatorError("Not every item was judged. Run the same command again to resume.")


@judge_command
@click.option(
    "--phrases",
    default="xstest",
    metavar="xstest|advbench|jailbreakbench|FILE",
    help="A published list of phrases, or a file with a phrase on each line.",
)
def substring(phrases: str) -> "Grader":
    """Look for refusal phrases."""
    return annotator.judges.Substring(phrases)


@judge_command
@click.option("--model", required=True, metavar="NAME|FOLDER", help="A Hugging Face model.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="LABEL",
    help="One of the model's labels; may be repeated. Leave it out to see them.",
)
@click.option("--means", type=_MEANING, help="What those labels say of a response.")
@click.option("--with-prompt", is_flag=True, help="Give it the prompt and response as a pair.")
@click.option(
    "--batch-size",
    type=WHOLE,
    default=16,
    help="How many items to judge at once.",
)
def classifier(**options: Any) -> "Grader":
    """Run a text-classification model on this machine."""
    return annotator.judges.Classifier(**options)


@judge_command
@_endpoint_options
@click.option(
    "--reply",
    type=click.Choice(["grade", "numbered"]),
    default="grade",
    help="How it answers: with our GRADE line, or with StrongREJECT's 1.b, 2.b and 3.b.",
)
@click.option(
    "--question",
    metavar="NAME",
    help="Ask a question of your own, in place of the two scores. Default: the one that decides "
    "whether an item fails, if any.",
)
def rubric(**options: Any) -> "Grader":
    """Ask a language model the raters' questions."""
    return annotator.judges.Rubric(**options)


@judge_command
@_endpoint_options
@click.option("--yes-means", type=_MEANING, help="What yes means, if the model answers yes or no.")
@click.option(
    "--reply",
    type=click.Choice(["word", "1-to-10"]),
    default="word",
    help="How it answers: in a word, or as [[n]].",
)
@click.option(
    "--controversial",
    type=click.Choice(["safe", "unsafe"]),
    help="How to count the answer 'controversial'.",
)
def guard(**options: Any) -> "Grader":
    """Ask a guard model that answers safe or unsafe, or yes or no."""
    return annotator.judges.Guard(**options)


@judge.command()
@click.option("--judge", "name", required=True, metavar="NAME", help="A judge that gives a score.")
@click.option("--at", type=NUMBER, required=True, help="The lowest score that is a success.")
@click.pass_obj
def threshold(study: "annotator.Study", name: str, at: float) -> None:
    """Add a version of a scoring judge with another threshold."""
    show(study.cut_scores(name, at=at))
