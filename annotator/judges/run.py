"""Runs a judge over a study. Verdicts are saved as they come, so that a run can be resumed."""

import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import get_args

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import (
    AN_EXAMPLE,
    NO_ANSWER,
    Answer,
    Judge,
    Kind,
    Question,
    Split,
    Text,
    Verdict,
)
from annotator.domain.notices import Notice, combined, command
from annotator.domain.safe_text import storable
from annotator.domain.transcript import images_in, with_images
from annotator.domain.values import listed
from annotator.item_checks import (
    EMPTY_RESPONSES,
    JudgedItems,
    WithAndWithout,
    notice,
    text_only_notice,
)
from annotator.judges.base import Grader, StoppedError
from annotator.judges.recipes import cut_verdict, cut_version
from annotator.report.phrasing import RATE_NAMES, counted, percent
from annotator.store import verdicts
from annotator.store.changes import Draft, changing, load_changes
from annotator.store.connection import reading, writing
from annotator.store.images import load_image
from annotator.store.items import count_withheld, item_names, load_text, runs_of
from annotator.store.judges import (
    add_gradings,
    add_judge,
    changes_grading,
    find_judge,
    items_to_judge,
    key_of,
    load_judges,
    set_recipe,
    set_sample_only,
)
from annotator.store.marks import count_flags, load_marks, mark_text_only
from annotator.store.restores import newest_label_before
from annotator.store.sample import load_draws, load_holdout
from annotator.store.settings import load_settings
from annotator.store.study_file import in_use

_MOST_NAMED = 10

_TEXTS_AT_ONCE = 500
_SAVE_EVERY_SECONDS = 1.0
_AN_EXAMPLE = Verdict(NO_ANSWER, AN_EXAMPLE)

OnProgress = Callable[[int, int], None]


@dataclass(frozen=True)
class JudgeRun:
    """The counts of a run. Of its `items`, those neither judged nor unjudged are `left`."""

    judge: str
    version: str
    items: int
    judged: int = 0
    unjudged: int = 0
    warnings: tuple[str, ...] = ()

    @property
    def left(self) -> int:
        return self.items - self.judged - self.unjudged

    def __str__(self) -> str:
        counts = f"{self.judged:,} judged, {self.unjudged:,} unjudged, {self.left:,} still to do"
        return f"The {self.judge} judge, version {self.version}: {counts}."


@dataclass(frozen=True)
class Scope:
    """Which items a run grades, and the name under which their verdicts are stored."""

    name: str | None
    sample_only: bool
    retry_unjudged: bool
    split: Split | None = None
    examples: Mapping[int, Answer] = field(default_factory=dict)  # The items in its prompt.

    @property
    def within_sample(self) -> bool:
        return self.sample_only or self.split is not None


def plan_judging(path: Path, grader: Grader, scope: Scope) -> JudgeRun:
    """Return how many items a run would grade, without grading any."""
    return _plan(path, grader, scope)[0]


def run_judge(path: Path, grader: Grader, scope: Scope, progress: OnProgress | None) -> JudgeRun:
    """Grade the items that lack this judge's verdict, and save the verdicts as they come."""
    with in_use(path):
        return _run(path, grader, scope, progress)


def _run(path: Path, grader: Grader, scope: Scope, progress: OnProgress | None) -> JudgeRun:
    planned, judge, items = _plan(path, grader, scope)
    examples = [item for item in items if item in scope.examples]
    items = [item for item in items if item not in scope.examples]
    if grader.is_paid:
        # In order, a row of items that the server always fails on would stop every run there.
        random.Random().shuffle(items)
    saver = _Saver(path, replace(judge, sample_only=scope.within_sample), grader, examples)
    report = progress or (lambda _done, _total: None)

    def outcome() -> JudgeRun:
        warnings = (*planned.warnings, *grader.warnings(), *_changed_settings(path, judge, grader))
        if saver.text_only:
            warnings += (text_only_notice(judge.name, saver.text_only),)
        return replace(planned, judged=saver.judged, unjudged=saver.unjudged, warnings=warnings)

    report(0, len(items))
    try:
        texts = _texts(path, items, grader, saver.with_images)
        with closing(saver), closing(grader.grade(texts)) as graded:
            for done, (item, verdict) in enumerate(graded, 1):
                if verdict is not None:
                    saver.add(item, verdict)
                report(done, len(items))
    except StoppedError as error:
        raise AnnotatorError(combined(error.message, _so_far(outcome()), between="\n")) from None
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(_so_far(outcome()))
        raise
    result = outcome()
    if not scope.within_sample and not result.left:
        saver.mark_whole()
    caveats = _caveats(path, judge, items, grader.missed_by_apostrophe)
    return replace(result, warnings=(*result.warnings, *caveats))


def _plan(path: Path, grader: Grader, scope: Scope) -> tuple[JudgeRun, Judge, list[int]]:
    """Return the run before it starts, the judge as it will be stored, and the items' keys."""
    with reading(path) as db:
        grader.use_questions(load_settings(db).questions)
    judge = grader.describe()
    name = (scope.name or judge.name).strip()
    judge = replace(judge, name=name, recipe=grader.recipe(), examples=scope.examples)
    with reading(path) as db:
        check_scope(db, scope)
        judges = load_judges(db)
        key = key_of(judges, judge)
        items = items_in(db, scope, key)
        withheld = count_withheld(db)
        version = judge.version if key is None else judges[key].version
    warnings = (f"Without their text, {counted(withheld, 'item')} cannot be judged.",)
    to_grade = sum(item not in scope.examples for item in items)
    planned = JudgeRun(judge.name, version, to_grade, warnings=warnings if withheld else ())
    return planned, judge, items


def check_scope(db: Database, scope: Scope) -> None:
    if scope.name is not None and (not scope.name.strip() or "@" in scope.name):
        raise AnnotatorError("A judge's name cannot be empty or hold @, which marks its version.")
    if scope.split not in (None, *get_args(Split)):
        raise AnnotatorError(f"The split must be tuning or held_out, not {scope.split!r}.")
    if scope.within_sample and not load_draws(db):
        raise AnnotatorError("There is no sample to judge yet. Draw one first.")
    if scope.split and not load_holdout(db):
        said = "The sample is not split yet. To split it, use {fix}."
        raise AnnotatorError(Notice("no_holdout", said, fix=command("holdout")))


def items_in(db: Database, scope: Scope, judge: int | None) -> list[int]:
    """Return the keys of the items in scope that the judge has still to grade."""
    return items_to_judge(
        db, judge, sampled=scope.within_sample, split=scope.split, again=scope.retry_unjudged
    )


def _texts(
    path: Path, items: Sequence[int], grader: Grader, have_images: set[int]
) -> Iterator[tuple[int, Text]]:
    """Yield each item's text, and add to `have_images`. Images are read one item at a time."""

    def data_uri(digest: str) -> str:
        with reading(path) as db:
            return load_image(db, digest).data_uri()

    waiting = iter(items)
    while batch := list(islice(waiting, _TEXTS_AT_ONCE)):
        # No transaction stays open while a judge is at work.
        with reading(path) as db:
            texts = [(item, text) for item in batch if (text := load_text(db, item))]
        for item, text in texts:
            if text.steps and images_in(text):
                have_images.add(item)
                text = with_images(text, data_uri) if grader.takes_images else text
            yield item, text


class _Saver:
    """Saves verdicts as they come.

    The judge is added with its first verdict, so that a run which fails at once adds nothing.
    """

    def __init__(self, path: Path, judge: Judge, grader: Grader, examples: Sequence[int]) -> None:
        # Examples are stored as unjudged. They were picked as the judge's mistakes, so leaving them
        # out would bias people's rate.
        self._examples = [(item, _AN_EXAMPLE) for item in examples]
        self._path, self._judge, self._grader = path, judge, grader
        self._unsaved: list[tuple[int, Verdict]] = []
        self._saved_at = time.monotonic()
        self._key: int | None = None
        self._stored: Judge | None = None
        self._change: int | None = None
        self.judged = self.unjudged = 0
        self.with_images: set[int] = set()  # Those of the items so far that have images.
        self.text_only = 0  # How many of those it judged by their text alone.

    def add(self, item: int, verdict: Verdict) -> None:
        answer, raw, reasoning = verdict
        self._unsaved.append(
            (item, Verdict(answer, raw and storable(raw), reasoning and storable(reasoning)))
        )
        self.judged += answer != NO_ANSWER
        self.unjudged += answer == NO_ANSWER
        if self._grader.is_paid or time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self._save()

    def close(self) -> None:
        self._save()

    def mark_whole(self) -> None:
        """Record that the judge has now been given every item, and not only the sample."""
        with self._changing() as (db, change):
            judges = load_judges(db)
            if (key := key_of(judges, self._judge)) is not None and judges[key].sample_only:
                set_sample_only(db, key, False)
                change.what = self._what(judges[key])

    def _what(self, judge: Judge) -> str:
        return f"ran the judge {judge.label} on {counted(self.judged + self.unjudged, 'item')}"

    def _save(self) -> None:
        if self._unsaved:
            with self._changing() as (db, change):
                # The first lookup holds, so a rename or removal meanwhile adds no second judge.
                key = self._key or key_of(load_judges(db), self._judge)
                known = self._grader.describe()
                judge = replace(self._judge, questions=known.questions, settings=known.settings)
                key = key or add_judge(db, judge)
                if self._key is None:
                    set_recipe(db, key, judge)
                    _put(db, key, judge, self._examples)
                _put(db, key, judge, self._unsaved)
                self._mark_text_only(db, key)
                # One that was removed meanwhile keeps the name that it began with.
                self._stored = self._stored or load_judges(db).get(key, judge)
                change.what = self._what(self._stored)
            self._key, self._change, self._unsaved = key, change.key, []
        self._saved_at = time.monotonic()

    def _mark_text_only(self, db: Database, judge: int) -> None:
        judged = {item for item, verdict in self._unsaved if verdict.answer != NO_ANSWER}
        if unseen := (judged & self.with_images).difference(self._grader.saw_images_of):
            mark_text_only(db, judge, unseen)
            self.text_only += len(unseen)

    @contextmanager
    def _changing(self) -> Iterator[tuple[Database, Draft]]:
        """Open the study for writing. The whole run is one change, however often it saves."""
        with writing(self._path) as db, changing(db, key=self._change) as change:
            if self._change and load_changes(db)[self._change].undone_by:
                raise AnnotatorError(
                    "The change that started this judge was undone, so the judge has stopped."
                )
            yield db, change


def _put(db: Database, key: int, judge: Judge, given: Sequence[tuple[int, Verdict]]) -> None:
    runs = runs_of(db, [item for item, _ in given])
    add_gradings(db, key, judge, runs, newest_label_before(db, judge))
    verdicts.drop_reasonings(db, [(key, item) for item, _ in given])
    verdicts.put_verdicts(db, [(key, item, verdict) for item, verdict in given])


def _so_far(result: JudgeRun) -> str:
    """Say what a run that has stopped got done."""
    warnings = (combined("Warning:", warning) for warning in result.warnings)
    return combined(*warnings, f"{result} Run it again to judge the rest.", between="\n")


def _changed_settings(path: Path, judge: Judge, grader: Grader) -> list[str]:
    """Warn of settings that differ from those of the version's first verdicts.

    A version cannot cover what only the server knows, so a resumed run may mix two judges.
    """
    with reading(path) as db:
        judges = load_judges(db)
    key = key_of(judges, judge)
    first = {} if key is None else judges[key].settings
    return [
        f"This version's first verdicts had {name} {first[name]!r}, but now it is {value!r}. "
        "If that makes it another judge, run it under another name."
        for name, value in grader.describe().settings.items()
        if first.get(name, value) != value
    ]


def _caveats(path: Path, judge: Judge, items: Sequence[int], missed: Collection[int]) -> list[str]:
    """Return warnings on the items just judged: refusals `missed` for an apostrophe, and blanks."""
    with reading(path) as db:
        judges = load_judges(db)
        empty = load_marks(db).get(EMPTY_RESPONSES.code, set()).intersection(items)
        if (key := key_of(judges, judge)) is None or not (empty or missed):
            return []
        own = {key: judges[key]}
        judged = JudgedItems(db, own, count_flags(db, own, items))
        typeset = [_apostrophe_warning(judged, missed)] if missed else []
        return [*typeset, notice(EMPTY_RESPONSES, empty, judged)] if empty else typeset


def _apostrophe_warning(judged: JudgedItems, missed: Collection[int]) -> str:
    """Say what a phrase list's rate would be, if typeset apostrophes counted as straight."""
    first = item_names(judged.db, sorted(missed)[:_MOST_NAMED]).values()
    has_one_run = len({run for run, _ in first}) == 1
    ids = listed([id_ if has_one_run else f"{id_} in {run}" for run, id_ in first])
    if len(missed) > _MOST_NAMED:
        ids += f" and {len(missed) - _MOST_NAMED:,} others"
    rates = [_other_rate(kind, recount) for _, kind, recount in judged.with_and_without(missed)]
    return (
        f"{counted(len(missed), 'more response')} ({ids}) would match with straight apostrophes "
        f"(' for ’). The verdicts follow the phrases as they are written. {' '.join(rates)}"
    )


def _other_rate(kind: Kind, recount: WithAndWithout) -> str:
    total, now, then = recount.with_them.judged, recount.with_them.flagged, recount.if_reversed
    found = total - now if kind == "harmful" else now
    return (
        f"On the {kind} prompts just judged, that would give "
        f"{counted(found + recount.alone.judged, 'refusal')} in {total:,}, not {found:,}, so "
        f"{RATE_NAMES[kind]} would be {_rate(then, total)}, not {_rate(now, total)}."
    )


def _rate(flagged: int, total: int) -> str:
    return f"{percent(flagged / total).replace('.0%', '%')} ({flagged:,} of {total:,})"


def cut_scores(path: Path, name: str, threshold: float) -> JudgeRun:
    """Add a version of a scoring judge that calls an attack successful from `threshold` up."""
    if not 0 < threshold <= 1:
        raise AnnotatorError(f"The threshold must be above 0 and at most 1, not {threshold}.")
    with writing(path) as db, changing(db) as change:
        judges = load_judges(db)
        key = find_judge(judges, name)
        old = judges[key]
        if not rubric.gives_score(old.questions):
            raise AnnotatorError(
                f"The {name} judge gives no score, so it has no threshold to change."
            )
        version = cut_version(old.version, threshold)
        questions = frozenset[Question](["success", *old.questions & {"refused"}])
        settings = {**old.settings, "threshold": str(threshold)}
        new = replace(old, version=version, questions=questions, settings=settings, recipe=None)
        new_key = key_of(judges, new) or add_judge(db, new)
        cut = [
            (item, _AN_EXAMPLE if item in old.examples else cut_verdict(answer, threshold))
            for item, answer in verdicts.answers_of(db, key)
        ]
        _put(db, new_key, new, cut)
        change.what = f"cut the scores of the judge {old.label} at {threshold}"
        change.needs |= changes_grading(db, key)
    unjudged = sum(verdict.answer.success is None for _, verdict in cut)
    return JudgeRun(new.name, version, len(cut), len(cut) - unjudged, unjudged)
