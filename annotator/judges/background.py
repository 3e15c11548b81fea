"""Plans a judge's run as plain data, and carries it out in a process of its own.

There it cannot take the server's time from raters. The order goes in on standard input, and closing
that asks for a stop. So if the server dies, the run saves its calls under way and ends.
"""

import _thread
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from annotator.domain.errors import AnnotatorError
from annotator.judges import pool
from annotator.judges.base import Example, Grader
from annotator.judges.endpoint import Address, AllowedKeys
from annotator.judges.recipes import build
from annotator.judges.run import (
    JudgeRun,
    OnProgress,
    Scope,
    check_scope,
    items_in,
    plan_judging,
    run_judge,
)
from annotator.report.phrasing import counted
from annotator.store.changes import changing, newest_change
from annotator.store.connection import reading, writing
from annotator.store.items import load_text
from annotator.store.judges import changes_grading, load_judges, set_recipe
from annotator.store.sample import held_out_items

Recipe = Mapping[str, Any]
# The parts of a recipe that say how its endpoint is reached. They are no part of its version.
CONNECTION = ("endpoint", "key_env", "concurrency", "timeout", "retries")

_MOST_PROGRESS_REPORTS = 1000


@dataclass(frozen=True)
class Order:
    """A run of a judge as plain data, which a page can plan and another process carry out."""

    recipe: Recipe
    scope: Scope
    keys: AllowedKeys = frozenset()


@dataclass(frozen=True)
class Forecast:
    """What the lead is told before a run starts."""

    items: int
    sentences: list[str]  # How much it takes, and where the items go.
    warnings: list[str]


class JobProgress(NamedTuple):
    done: int
    total: int


class Ending(NamedTuple):
    """How a run ended."""

    run: JudgeRun | None  # None: it did not get through its items.
    lines: list[str]  # What to tell the lead. They may be notices.
    stopped: bool = False  # Whether it ended because it was asked to stop.


def forecast(path: Path, order: Order) -> Forecast:
    """Return how many items and calls an order takes, and where the items go."""
    if order.recipe.get("kind") == "classifier":
        # Only the run itself loads a model's libraries, which would hold up raters here.
        with reading(path) as db:
            check_scope(db, order.scope)
            items = len(items_in(db, order.scope, None))
        where = (
            f"The model {order.recipe.get('model')} runs on this machine, and no item leaves it. "
            "Unless it is a folder, it is downloaded from Hugging Face."
        )
        return Forecast(items, [f"Up to {counted(items, 'item')} to judge.", where], [])
    plan = plan_judging(path, grader_for(path, order), order.scope)
    if "endpoint" not in order.recipe:
        said = [f"{counted(plan.items, 'item')} to judge. Nothing leaves this machine."]
        return Forecast(plan.items, said, [*plan.warnings])
    address = _address(order.recipe, order.keys)
    examples = len(order.scope.examples)
    with_examples = f" Each call also holds {counted(examples, 'example')}." if examples else ""
    said = [
        f"{counted(plan.items, 'item')} to judge, which takes {counted(plan.items, 'call')} "
        f"before any retries. {checking_calls(plan.items)}{with_examples}",
        f"Their prompts and responses go to {address.url}, which is "
        f"{'on this machine' if address.is_local else 'another machine'}, with "
        f"{address.key_source}.",
    ]
    return Forecast(plan.items, said, [*plan.warnings])


def _address(recipe: Recipe, keys: AllowedKeys) -> Address:
    """Return a recipe's address, unless it holds a secret or may not be sent the recipe's key."""
    address = Address(recipe["endpoint"], recipe.get("key_env"), keys)
    if address.is_partial:
        raise AnnotatorError(
            "The endpoint's address holds a login, a query or a key. Enter no secret here: give "
            "the name of an environment variable, or run this judge from the terminal."
        )
    return address


def save_connection(path: Path, key: int, typed: Recipe, keys: AllowedKeys) -> None:
    """Store how a judge's endpoint is reached. The judge keeps its version and its verdicts."""
    with writing(path) as db, changing(db) as change:
        if (judge := load_judges(db).get(key)) is None or judge.recipe is None:
            raise AnnotatorError("That judge is no longer in the study.")
        recipe = {**judge.recipe, **{name: typed[name] for name in CONNECTION}}
        if any(recipe[name] != judge.recipe.get(name) for name in ("endpoint", "key_env")):
            recipe["endpoint"] = _address(recipe, keys).url
        if recipe != judge.recipe:
            set_recipe(db, key, replace(judge, recipe=recipe))
            change.what = f"changed the endpoint or limits of the judge {judge.label}"
            change.needs |= changes_grading(db, key)


def checking_calls(items: int) -> str:
    """Say how many more calls may be needed. Only its first reply shows which server it is."""
    return (
        f"On Ollama it takes {2 * items:,} calls, to check that no prompt is cut short. That "
        "check may add calls on other servers too."
    )


def grader_for(path: Path, order: Order) -> Grader:
    """Build the judge of an order, unless its prompt would show a held-out item."""
    examples = order.scope.examples
    with reading(path) as db:
        if held_out_items(db) & examples.keys():
            raise AnnotatorError(
                "One of this version's examples has since been held out. Make a new version "
                "without it."
            )
        texts = {item: text for item in examples if (text := load_text(db, item))}
    if len(texts) < len(examples):
        raise AnnotatorError("An example of this version is no longer in the study.")
    shown = [Example(texts[item], answer) for item, answer in examples.items()]
    return build(order.recipe, shown, order.keys)


class JudgeJob:
    """The server's side of a judge's process."""

    def __init__(self, path: Path, order: Order, items: int) -> None:
        self.order, self.progress, self.stopping = order, JobProgress(0, items), False
        self.ending: Ending | None = None
        self.ended_at_change: int | None = None
        # Without its own process group, Ctrl+C on the server would reach it as a second stop.
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import work; work()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=_environment(order),
        )
        threading.Thread(target=self._follow, args=[path], daemon=True).start()

    def stop(self) -> None:
        self.stopping = True
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _follow(self, path: Path) -> None:
        process, ending = self._process, None
        assert process.stdin
        assert process.stdout
        with suppress(OSError, ValueError, EOFError, pickle.UnpicklingError), process:
            process.stdin.write(pickle.dumps((path, self.order)))
            process.stdin.flush()
            while isinstance(news := pickle.load(process.stdout), JobProgress):
                self.progress = news
            ending = news
        unexplained = "The judge's process ended. The server's terminal may say why."
        with suppress(AnnotatorError):
            self.ended_at_change = _newest_change(path)
        self.ending = ending or Ending(None, [] if self.stopping else [unexplained], self.stopping)


_jobs: dict[Path, JudgeJob] = {}
_starting = threading.Lock()


def start(path: Path, order: Order, items: int) -> None:
    """Start an order in the background, unless a judge is running on this study."""
    with _starting:
        if path in _jobs and not _jobs[path].ending:
            raise AnnotatorError("Another judge is running. Wait for it, or stop it.")
        _jobs[path] = JudgeJob(path, order, items)


def latest_job(path: Path) -> JudgeJob | None:
    """Return the study's latest job, unless a later change may have outdated its ending."""
    job = _jobs.get(path)
    return None if job and job.ending and job.ended_at_change != _newest_change(path) else job


def _environment(order: Order) -> dict[str, str]:
    """Return the environment for the process, with Hugging Face's token off unless allowed.

    That library sends its token with any model's name, unless it is told not to.
    """
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    if ("HF_TOKEN", hub) in order.keys:
        return dict(os.environ)
    return os.environ | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}


def _newest_change(path: Path) -> int:
    with reading(path, views=False) as db:
        return newest_change(db)


def work() -> None:
    """Carry out the order that comes on standard input. This runs in the judge's process."""
    # Standard output carries our messages, so what a library prints goes to standard error.
    news = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    logging.getLogger(pool.__name__).disabled = True  # Its advice is about Ctrl+C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        path, order = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_interrupt_once_closed, daemon=True).start()
        grader = grader_for(path, order)
        run = run_judge(path, grader, order.scope, _reporter(news))
        ending = Ending(run, [str(run)])
    except AnnotatorError as error:
        ending = Ending(None, [error.message])
    except (KeyboardInterrupt, EOFError) as stop:
        ending = Ending(None, getattr(stop, "__notes__", []), stopped=True)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _tell(news, ending)


def _interrupt_once_closed() -> None:
    os.read(0, 1)
    _thread.interrupt_main()


def _reporter(news: IO[bytes]) -> OnProgress:
    def report(done: int, total: int) -> None:
        # A million reports would keep the server busy.
        if done % max(total // _MOST_PROGRESS_REPORTS, 1) == 0:
            _tell(news, JobProgress(done, total))

    return report


def _tell(news: IO[bytes], what: JobProgress | Ending) -> None:
    with suppress(OSError):  # The server has gone, but what is paid for must still be saved.
        news.write(pickle.dumps(what))
