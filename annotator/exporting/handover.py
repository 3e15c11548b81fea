"""Writes and reads the two columns that let another study reach a validated set's rates.

Every row has the settings and its own place in the sample. The first row has the design of the
whole sample too. `importing/handover.py` stores them in the study that receives the set.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import zip_longest
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlite_utils import Database

from annotator.analysis.received import stored_caveats
from annotator.analysis.weighting import RUN
from annotator.analysis.withholding import Withholding
from annotator.domain import rubric
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import (
    Draw,
    DrawHistory,
    DrawMethod,
    Kind,
    OwnQuestion,
    SenderCount,
    SenderVerdicts,
    Stratum,
)
from annotator.domain.settings import SETTING_RULES, Settings
from annotator.domain.values import listed
from annotator.files.source import Source
from annotator.report import stored_notices
from annotator.report.stored_notices import StoredCaveat, read_caveat
from annotator.sampling.evidence import DEFAULT_COLUMNS, Evidence, SampledItem
from annotator.store.changes import disclosures
from annotator.store.counts import NO_STRATUM, count_items, count_population
from annotator.store.judges import exported_names
from annotator.store.prompts import load_clusters
from annotator.store.runs import load_runs, only_run
from annotator.store.sample import draws_by_key, load_timings
from annotator.store.settings import study_id
from annotator.store.verdicts import step_of_score

SETTINGS = "study:settings"
DESIGN = "study:design"
MOST_WEIGHT = 10**9
MOST_STOCK = 10**6  # The highest number of a stock refusal.
# A CSV's longer cell does not survive being opened in Excel.
_MOST_CHARACTERS = 30_000
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
# By kind, stratum and whether there is a response; then a column and a value, or "" for all.
_Sizes = Counter[tuple[Kind, int, bool, str, str]]


class SampleDesign(NamedTuple):
    """How the sample was drawn, and what it stands for."""

    draws: Mapping[int, Draw]
    strata: Mapping[int, Stratum]
    counts: Sequence[SenderCount]
    questions: Sequence[OwnQuestion] = ()
    caveats: Sequence[StoredCaveat] = ()  # What the receiver's reports should say.
    judges: Sequence[str] = ()  # Their titles. In `counts`, a judge is its place in this list.


class PlaceInSample(NamedTuple):
    """One item's place in the sample."""

    sample: str  # The same on all the rows of one export.
    stratum: int
    draw: int
    lot: int
    history: DrawHistory | None
    stands_for: float = 1.0  # Its weight, once every row is settled.
    not_run: Sequence[str] = ()  # Judges whose empty cells are no failure to give a verdict.
    rating: int | None = None  # The same on identical items that share their labels.


def design_cells(db: Database, evidence: Evidence, withheld: Withholding) -> dict[int, str]:
    """Return the design cell of each sampled item. The first imported has the whole design."""
    if not evidence.items:
        return {}
    # Numbered afresh, so that what was undone leaves no trace.
    strata = {key: number for number, key in enumerate([NO_STRATUM, *evidence.strata])}
    timings, clusters, made = load_timings(db), load_clusters(db), draws_by_key(db)
    drawn_after = dict(sorted({(each.draw, each.drawn_after) for each in timings.values()}))
    draws = {key: number for number, key in enumerate(drawn_after, 1)}
    # A text that is withheld could be guessed from its number.
    texts = dict.fromkeys(each.stock for each in evidence.strata.values() if each.stock)
    stock: dict[int | None, int] = {text: number for number, text in enumerate(texts, 1)}
    counts = _with_verdicts(db, evidence, _counts(db, evidence))
    design = SampleDesign(
        {n: replace(made[key], where=withheld.where(made[key].where)) for key, n in draws.items()},
        {
            strata[key]: replace(s, name=withheld.stratum(s.name), stock=stock.get(s.stock))
            for key, s in evidence.strata.items()
        },
        [count._replace(stratum=strata[count.stratum]) for count in counts],
        [*map(withheld.question, evidence.questions)],
        list(_caveats(db, evidence, withheld)),
        [judge.title for judge in evidence.judges.values()],
    )
    # A sample keeps its name whichever judges have been added since.
    sizes = repr([c._replace(verdicts={}) for c in design.counts]).replace(", verdicts={}", "")
    sample = blake2b(sizes.encode(errors="replace"), digest_size=4).hexdigest()
    # A prompt that is withheld could be guessed from its digest.
    salt = study_id(db).encode() if withheld.no_text else b""
    weights = {(c.stratum, c.run): 1 + c.unsent / c.sent for c in design.counts if c.sent}
    lots: dict[str, int] = {}
    shared = Counter(item.task.rated_as for item in evidence.items)
    ratings = {key: at for at, key in enumerate(key for key, count in shared.items() if count > 1)}
    cells, first = {}, min(item.drawn.key for item in evidence.items)
    for item in evidence.items:
        drawn = item.drawn
        label, (name, in_run, in_all) = timings[drawn.key].first_label, clusters[drawn.key]
        next_draw = label and 1 + sum(newest < label for newest in drawn_after.values())
        if salt:
            name = int.from_bytes(blake2b(b"%d" % name, key=salt, digest_size=7).digest())
        is_passed_over = item.state == "passed_over"
        history = DrawHistory(draws[drawn.draw], next_draw, is_passed_over, name, in_run, in_all)
        lot = lots.setdefault(drawn.lot, len(lots))
        stratum, draw = strata[drawn.stratum], draws[drawn.draw]
        not_run = [j.title for key, j in evidence.judges.items() if key not in item.verdicts]
        place = PlaceInSample(
            sample,
            stratum,
            draw,
            lot,
            history,
            weights[stratum, drawn.run],
            not_run,
            ratings.get(item.task.rated_as),
        )
        cells[drawn.key] = _design_cell(place, design if drawn.key == first else None)
    return cells


def _design_cell(place: PlaceInSample, design: SampleDesign | None) -> str:
    cell = place._asdict() | {"history": place.history and place.history._asdict()}
    if design is None:
        return _compact(cell)
    whole: dict[str, Any] = {
        "draws": [{"key": key, **vars(draw)} for key, draw in design.draws.items()],
        "strata": [{"key": key, **vars(stratum)} for key, stratum in design.strata.items()],
        "counts": [count._asdict() for count in design.counts],
        "questions": [vars(question) for question in design.questions],
        # The sentences are for people, and for a release that does not know a caveat's code.
        "caveats": list(map(str, design.caveats)),
        "caveat_facts": msgspec.to_builtins(design.caveats),
        "judges": design.judges,
    }
    for detail in ("slices", "verdicts"):
        if len(_compact(whole)) > _MOST_CHARACTERS:
            whole["counts"] = [count | {detail: {}} for count in whole["counts"]]
    return _compact(cell | {"whole": whole})


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _counts(db: Database, evidence: Evidence) -> Iterator[SenderCount]:
    """Yield how many items of each stratum and run are in the set, and how many are not."""
    by_run = defaultdict(list)
    for item in evidence.items:
        by_run[item.drawn.run].append(item)
    rest, has_several = _sizes(db), len(load_runs(db)) > 1
    for run, items in by_run.items():
        # A large study has the counts of its whole ready, and those of a run only once asked.
        with only_run(db, run if has_several else None):
            sizes = _sizes(db)
        rest -= sizes
        yield from _with_slices(run, sizes, _sent(items))
    # Runs that a draw from several happened to miss are still a part of its strata.
    reached = {item.drawn.stratum for item in evidence.items} - {NO_STRATUM}
    yield from (each for each in _with_slices(None, rest, Counter()) if each.stratum in reached)


def _with_verdicts(
    db: Database, evidence: Evidence, counts: Iterable[SenderCount]
) -> Iterator[SenderCount]:
    """Add each judge's verdicts to the counts, so that the receiver finds the same trust."""
    # By kind, run and stratum; then by judge, flag and step of the score.
    sent: dict[object, Counter[tuple[int, bool | None, int | None]]] = defaultdict(Counter)
    given: dict[object, Counter[tuple[int, bool | None, int | None]]] = defaultdict(Counter)
    for item in evidence.items:
        for judge, flag in item.flags.items():
            scores = rubric.gives_score(evidence.judges[judge].questions)
            step = step_of_score(item.verdicts[judge].answer) if scores else None
            sent[item.drawn.kind, item.drawn.run, item.drawn.stratum][judge, flag, step] += 1
    runs, numbers = {item.drawn.run for item in evidence.items}, [*evidence.judges]
    populations = count_population(db, DEFAULT_COLUMNS, evidence.judges, evidence.settings)
    for kind, whole in populations.items():
        parts = [(run, part) for run, part in whole.slices[RUN].items() if run in runs]
        for run, part in [(None, whole), *parts]:
            for stratum, judge, flag, step, items in part.verdicts:
                given[kind, run, stratum][judge, flag, step] += items
                given[kind, None, stratum][judge, flag, step] -= items if run else 0
    for count in counts:
        at = count.kind, count.run, count.stratum
        found = [
            SenderVerdicts(numbers.index(key[0]), *key[1:], sent[at][key], items - sent[at][key])
            for key, items in given[at].items()
            if items and count.responded
        ]
        rule = rubric.failure_rule(count.kind, evidence.settings)
        yield count._replace(verdicts={rule: found} if found else {})


def _sizes(db: Database) -> _Sizes:
    sizes: _Sizes = Counter()
    for kind, whole in count_items(db, DEFAULT_COLUMNS).items():
        parts = [("", "", whole)] + [
            (column, value, part)
            for at, column in enumerate(DEFAULT_COLUMNS)
            if column != "run" and at not in whole.uncounted
            for value, part in whole.slices[at].items()
        ]
        for column, value, part in parts:
            for stratum, responded, items in part.items:
                sizes[kind, stratum, responded, column, value] += items
    return sizes


def _sent(items: Sequence[SampledItem]) -> _Sizes:
    return Counter(
        (item.drawn.kind, item.drawn.stratum, True, column, value)
        for item in items
        for column, value in [("", ""), *zip(DEFAULT_COLUMNS, item.drawn.values, strict=False)]
    )


def _with_slices(run: str | None, sizes: _Sizes, sent: _Sizes) -> Iterator[SenderCount]:
    groups: dict[tuple[Kind, int, bool], dict[str, dict[str, Sequence[int]]]] = defaultdict(dict)
    for key, size in sizes.items():
        groups[key[:3]].setdefault(key[3], {})[key[4]] = [sent[key], size - sent[key]]
    for (kind, stratum, responded), slices in sorted(groups.items()):
        given, unsent = slices.pop("")[""]
        yield SenderCount(stratum, run, kind, responded, given, unsent, slices, {})


def _caveats(db: Database, evidence: Evidence, withheld: Withholding) -> Iterator[StoredCaveat]:
    """Yield what the receiver's reports should say, beginning with what earlier senders said."""
    yield from map(withheld.caveat, stored_caveats(db))
    items = evidence.items
    sampled = {item.drawn.run for item in items}
    if left_out := [run.name for run in load_runs(db) if run.name not in sampled]:
        yield stored_notices.RunsNotSent(listed(left_out, 5))
    if fitted := tuple(
        name
        for key, name in exported_names(evidence.judges).items()
        if any(evidence.could_fit(key, item) for item in items)
    ):
        yield stored_notices.FittedJudges(fitted)
    if conferred := sum(
        item.independent != {name: label.answer for name, label in item.labels.items()}
        for item in items
    ):
        yield stored_notices.RatersConferred(conferred)
    if disclosed := len(disclosures(db)):
        yield stored_notices.SenderDiscloses(disclosed)
    if withheld.anonymous:
        yield stored_notices.SentAnonymously()


def read_settings(source: Source, place: str, cell: str) -> Settings:
    """Return the sender's settings. A setting that a later release added is passed over."""
    pairs = (word.partition("=") for word in cell.split())
    try:
        return Settings().changed({name: to for name, _, to in pairs if name in SETTING_RULES})
    except AnnotatorError as error:
        raise source.error(f"in {SETTINGS}, {error}", place) from None


def read_design(source: Source, place: str, cell: str) -> tuple[PlaceInSample, SampleDesign | None]:
    """Return a row's place in the sample, and the whole design if this row carries it."""
    try:
        found = msgspec.json.decode(cell, type=_DesignCell)
    except (ValueError, RecursionError) as error:
        is_json = isinstance(error, msgspec.ValidationError)
        raise source.error(
            f"it is not {'as it was written' if is_json else 'valid JSON'} ({error}), so this "
            "cell must have been edited. Ask for the file again, or delete the column to use "
            "only the weights.",
            f"{place}, {DESIGN}",
        ) from None
    history = DrawHistory(*msgspec.structs.astuple(found.history))
    own = PlaceInSample(*msgspec.structs.astuple(found)[:-1])._replace(history=history)
    if (whole := found.whole) is None:
        return own, None
    caveats = zip_longest(whole.caveats, whole.caveat_facts)
    return own, SampleDesign(
        {d.key: Draw(d.method, d.seed, d.where, d.size) for d in whole.draws},
        {s.key: Stratum(s.kind, s.name, s.size, s.expected, s.stock) for s in whole.strata},
        [SenderCount(*msgspec.structs.astuple(count)) for count in whole.counts],
        whole.questions,
        [read_caveat(facts or "", text) for text, facts in caveats if text],
        whole.judges,
    )


class _HistoryCell(msgspec.Struct):
    drawn_after: _Count
    first_label: _Count | None
    passed_over: bool
    cluster: _Count
    in_run: _Count
    in_all: _Count


class _DrawCell(msgspec.Struct):
    key: _Count
    method: DrawMethod
    seed: _Count
    where: dict[str, tuple[str, ...]]
    size: _Count


class _StratumCell(msgspec.Struct):
    key: _Count
    kind: Kind
    name: str
    size: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
    expected: Annotated[float, msgspec.Meta(ge=0, le=1)]
    stock: Annotated[int, msgspec.Meta(ge=1, le=MOST_STOCK)] | None = None


class _VerdictsCell(NamedTuple):
    judge: _Count
    flag: bool | None
    score_step: _Count | None
    sent: _Count
    unsent: _Count


class _CountCell(msgspec.Struct):
    stratum: _Count
    run: str | None
    kind: Kind
    responded: bool
    sent: _Count
    unsent: _Count
    slices: dict[str, dict[str, tuple[_Count, _Count]]]
    verdicts: dict[str, list[_VerdictsCell]] = {}


class _WholeCell(msgspec.Struct):
    draws: list[_DrawCell]
    strata: list[_StratumCell]
    counts: list[_CountCell]
    questions: tuple[OwnQuestion, ...] = ()
    caveats: tuple[str, ...] = ()
    caveat_facts: tuple[msgspec.Raw, ...] = ()  # A set from before format 3 has none.
    judges: tuple[str, ...] = ()


class _DesignCell(msgspec.Struct):
    """The JSON in a design cell. A key that a later release added is passed over."""

    sample: str
    stratum: _Count
    draw: _Count
    lot: _Count
    history: _HistoryCell
    stands_for: Annotated[float, msgspec.Meta(ge=1, le=MOST_WEIGHT)]
    not_run: tuple[str, ...] = ()
    rating: _Count | None = None
    whole: _WholeCell | None = None  # The fields before it are those of `PlaceInSample`, in order.
