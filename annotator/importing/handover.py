"""Takes over the sample and the settings that a validated set carries."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import fsum

from sqlite_utils import Database

from annotator.analysis.received import differing_outcomes, how_to_match
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Draw, Kind, OwnQuestion, SenderCount, Stratum
from annotator.domain.notices import Notice, about_file, combined, option
from annotator.domain.questions import is_reworded
from annotator.domain.settings import Settings, settable
from annotator.domain.values import folded, listed
from annotator.exporting.handover import MOST_STOCK, PlaceInSample, SampleDesign
from annotator.files.source import Source
from annotator.importing import exported
from annotator.importing.exported import HandedRow
from annotator.rating.asking import Asking, ask, checked
from annotator.report.stored_notices import (
    ON_ITS_OWN,
    OnlyASample,
    RowsChanged,
    SizesGuessed,
    StoredCaveat,
    UnknownCaveat,
    WeightsProblem,
    read_caveat,
)
from annotator.sampling.evidence import gather
from annotator.sampling.holdout import split
from annotator.stats.sampling.draw import seeded_order
from annotator.store import received, sample
from annotator.store.changes import Draft
from annotator.store.counts import NO_STRATUM, count_by_kind, load_strata
from annotator.store.items import has_items, keys_by_run, kind_of
from annotator.store.judges import load_judges
from annotator.store.old_sentences import caveat_facts
from annotator.store.settings import change_settings, load_settings

_UNKNOWN_CHANCE = 0.5  # The expected rate of a stratum that only its weights describe.


class Handover:
    """Takes over the validated sets of one import, and gathers its `notes` and `warnings`."""

    def __init__(self, db: Database, change: Draft) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.taken = 0
        self._db = db
        self._change = change
        self._sets: list[tuple[Source, dict[int, HandedRow]]] = []

    def receive(self, source: Source, run: str | None) -> None:
        """Take over the sample of a set whose items the study has. A file may hold several sets."""
        by_sample = defaultdict(list)
        for row in exported.handed_rows(source.quiet()):
            by_sample[row.place and row.place.sample].append(_in_run(row, run) if run else row)
        for rows in by_sample.values():
            found = {keys_by_run(self._db, row.id).get(row.run, 0): row for row in rows}
            kinds = {key: kind_of(self._db, key) for key in found}
            if any(not kind or found[key].kind not in (kind, None) for key, kind in kinds.items()):
                self._warn(source, "its weights are not used, as its ids or kinds were changed.")
                continue
            found = {key: row._replace(kind=kinds[key]) for key, row in found.items()}
            self._sets.append((source, found))
            if any(row.weight or row.design for row in rows) and self._has_only(found):
                self._take(source, found)
            elif rows[0].run in received.received_runs(self._db):
                self._take_settings(source, rows[0].settings, is_alone=False)

    def take_new_questions(self, source: Source) -> None:
        """Ask the set's questions that the study lacks, so that judges' answers can be read."""
        known = {folded(each.name) for each in load_settings(self._db).questions}
        with closing(exported.handed_rows(source.quiet())) as rows:
            design = next((row.design for row in rows if row.design), None)
        new = [q for q in design.questions if folded(q.name) not in known] if design else []
        self._take_questions(source, new, is_alone=not has_items(self._db))

    def check_weights(self, *, adopted: bool) -> None:
        """Warn where the study does not weight a set's items as the sender did.

        `adopted` says that the lead has stated the labelled items to be a random sample.
        """
        if not self._sets:
            return
        strata, drawn = load_strata(self._db), sample.load_sample(self._db, ["kind"])
        stratum_of = {row.key: row.stratum for row in drawn}
        for source, rows in self._sets:
            if not any(row.weight or row.design for row in rows.values()):
                if rows.keys() - stratum_of.keys() or adopted:
                    self._keep(source, rows, WeightsProblem("no_weights"))
                continue
            if rows.keys() - stratum_of.keys():
                self._warn(
                    source,
                    "its weights are not used, because this study already has other items of the "
                    f"same runs, or a sample of them. {ON_ITS_OWN}",
                )
                continue
            weights: dict[int, set[float]] = defaultdict(set)
            for key, row in rows.items():
                weights[stratum_of[key]] |= {round(row.weight, 1)} if row.weight else set()
            is_uneven = adopted and any(len(own) > 1 for own in weights.values())
            stands_for = fsum(row.weight or 0 for row in rows.values())
            if is_uneven or sum(each.size for each in strata.values()) < 0.99 * stands_for:
                self._keep(source, rows, WeightsProblem("not_used"))

    def check_outcomes(self) -> None:
        """Warn if the imported labels do not give the outcomes that the sets state."""
        # The sender's own study may well have moved on since the export.
        runs = received.received_runs(self._db)
        said = _outcomes({k: r for _, rows in self._sets for k, r in rows.items() if r.run in runs})
        if said and (problem := differing_outcomes(gather(self._db), said)):
            self.warnings.append(problem)

    def _has_only(self, rows: dict[int, HandedRow]) -> bool:
        """Return whether the rows are all the items of their runs and kinds, and none is drawn."""
        sent = Counter((row.run, row.kind) for row in rows.values())
        counts = (each for row in rows.values() if row.design for each in row.design.counts)
        sent.update({(each.run, each.kind): 0 for each in counts if each.run})
        return not sample.has_placed(self._db, rows) and all(
            received.count_responses(self._db, run, kind) == count
            for (run, kind), count in sent.items()
        )

    def _take(self, source: Source, found: dict[int, HandedRow]) -> None:
        rows, is_alone = list(found.values()), sum(count_by_kind(self._db).values()) == len(found)
        places, design = _design_of(rows)
        _store_sample(self._db, dict(zip(found, places, strict=True)), design)
        received.add_outcomes(self._db, _outcomes(found))
        self._change.needs |= sample.changes_shaping_strata(self._db)
        self.taken += len(rows)
        name = source.path.name
        caveats = [self._recognised(caveat).from_file(name) for caveat in design.caveats]
        self.warnings += map(str, caveats)
        if unsent := sum(count.unsent for count in design.counts if count.responded):
            caveats.insert(0, OnlyASample(name, len(rows), len(rows) + unsent))
            self.notes.append(
                f"{caveats[0]} Counting its rows without their weights gives the wrong rate."
            )
        received.add_caveats(self._db, {row.run for row in rows}, caveats)
        self._take_settings(source, rows[0].settings, is_alone=is_alone)
        self._take_questions(source, design.questions, is_alone=is_alone)

    def _take_questions(
        self, source: Source, questions: Sequence[OwnQuestion], *, is_alone: bool
    ) -> None:
        """Ask the sender's questions. They say what fails only in a study with no other items."""
        for question in questions:
            sent = Asking(**vars(question))
            asked = load_settings(self._db).questions
            try:
                taken = replace(sent, kind=sent.kind if sent.fails else None)
                if not is_alone:
                    taken = replace(sent, fails=None, kind=None)
                own = checked(taken, asked)
                earlier = next((each for each in asked if each.name == own.name), None)
                if earlier and not is_alone:
                    self._warn_if_reworded(source, earlier, own)
                elif own != earlier:
                    ask(taken, self._db, self._change)
            except AnnotatorError as error:
                self._warn(source, f"its question {question.name!r} is left out. {error}")
                continue
            if question.fails and (own.fails, own.kind) != (question.fails, question.kind):
                self._warn(
                    source,
                    f"in the sender's study, a {question.kind} item fails if {question.name} is "
                    f"{' or '.join(question.fails)}. Here it does not, so the rates will differ. "
                    f"{ON_ITS_OWN}",
                )

    def _warn_if_reworded(self, source: Source, own: OwnQuestion, sent: OwnQuestion) -> None:
        if is_reworded(own, sent):
            self._warn(
                source,
                f"the sender's raters were asked {own.name} in different words. This study keeps "
                f"its own wording. {ON_ITS_OWN}",
            )

    def _take_settings(self, source: Source, sent: Settings | None, *, is_alone: bool) -> None:
        """Adopt the sender's settings in an otherwise empty study, or warn if they differ."""
        own = load_settings(self._db)
        if sent is None or sent == own:
            return
        if is_alone and own == Settings():
            change_settings(self._db, settable(sent))
            self.notes.append(f"The study now has the sender's settings: {sent}")
        elif fix := how_to_match(own, sent):
            problem = "the sender's settings differ from this study's, so the rates will differ."
            self._warn(source, combined(problem, fix))

    def _recognised(self, caveat: StoredCaveat) -> StoredCaveat:
        """Return the caveat with its facts, which a set from before format 3 does not give."""
        if not isinstance(caveat, UnknownCaveat) or caveat.files:
            return caveat
        return read_caveat(json.dumps(caveat_facts(self._db, caveat.text)), caveat.text)

    def _warn(self, source: Source, text: str) -> None:
        if (warning := about_file(source.path.name, text)) not in self.warnings:
            self.warnings.append(warning)

    def _keep(self, source: Source, rows: dict[int, HandedRow], caveat: StoredCaveat) -> None:
        """Warn of the caveat, and store it so that every report repeats it."""
        caveat = caveat.from_file(source.path.name)
        self.warnings.append(str(caveat))
        if self._change.what:
            received.add_caveats(self._db, {row.run for row in rows.values()}, [caveat])


def refuse_additions(db: Database) -> None:
    """Raise an error if the import has added to, or changed, the items that a set stands for."""
    if found := received.changed_since_received(db):
        run, kind, change = found
        raise AnnotatorError(
            Notice(
                "run_is_validated_set",
                "The {kind} items of the run {run!r} came as a validated set: a sample that is "
                "weighted to represent all of the sender's items. Adding to them, or changing a "
                "kind, would make the rates wrong. Name another run with {fix}, or undo change "
                "{change}.",
                kind=kind,
                run=run,
                fix=option("run"),
                change=change,
            )
        )


def _outcomes(rows: dict[int, HandedRow]) -> dict[int, bool]:
    return {key: row.fails for key, row in rows.items() if row.fails is not None}


def _in_run(row: HandedRow, run: str) -> HandedRow:
    if design := row.design:
        counts = [each._replace(run=each.run and run) for each in design.counts]
        design = design._replace(counts=counts)
    return row._replace(run=run, design=design)


def _design_of(rows: Sequence[HandedRow]) -> tuple[list[PlaceInSample], SampleDesign]:
    """Return each row's place, and the design: the stated one, or what the weights imply."""
    places = [row.place for row in rows if row.place]
    design = next((row.design for row in rows if row.design), None)
    if not places:
        return _from_weights(rows, WeightsProblem("no_design"))
    if design and _is_whole(rows, places, design):
        return places, design
    sent = sum(count.sent for count in design.counts) if design else 0
    why = RowsChanged(sent - len(rows), sent) if sent > len(rows) else RowsChanged()
    weighted = [row._replace(weight=p.stands_for) for row, p in zip(rows, places, strict=True)]
    places, found = _from_weights(weighted, why)
    kept = design or found._replace(caveats=())
    return places, found._replace(questions=kept.questions, caveats=[*found.caveats, *kept.caveats])


def _is_whole(
    rows: Sequence[HandedRow], places: Sequence[PlaceInSample], design: SampleDesign
) -> bool:
    """Return whether the rows are still those that the design counts."""
    held = Counter((p.stratum, row.run, row.kind) for row, p in zip(rows, places, strict=True))
    sent: Counter[tuple[int, str | None, str | None]] = Counter()
    for count in design.counts:
        sent[count.stratum, count.run, count.kind] += count.sent
    strata = {count.stratum for count in design.counts} - {NO_STRATUM}
    is_known = all(p.draw in design.draws and p.stratum in design.strata for p in places)
    return held == sent and is_known and strata <= design.strata.keys()


def _from_weights(
    rows: Sequence[HandedRow], why: StoredCaveat
) -> tuple[list[PlaceInSample], SampleDesign]:
    """Return each row's place, and strata that are as large as their weights add up to."""
    usual = {(row.kind, row.stratum): row.weight for row in rows if row.weight}
    keys: dict[tuple[Kind | None, str, float | None], int] = {}
    members, places = defaultdict(list), []
    for number, row in enumerate(rows):
        name = (row.kind, row.stratum, row.weight or usual.get((row.kind, row.stratum)))
        members[key := keys.setdefault(name, len(keys) + 1)].append(row)
        place = row.place or PlaceInSample("", key, 1, number, None)
        places.append(place._replace(stratum=key))
    strata, counts, largest = {}, list[SenderCount](), max(usual.values())
    for (kind, name_, weight), key in keys.items():
        own = members[key]
        assert kind is not None
        size = fsum(row.weight or 0 for row in own) if weight else largest * len(own)
        strata[key] = Stratum(kind, name_ or kind, max(round(size), len(own)), _UNKNOWN_CHANCE)
        counts += _by_run(key, strata[key], Counter(row.run for row in own))
    caveats = [why]
    if unweighted := [name for _, name, weight in keys if not weight]:
        caveats.append(SizesGuessed(listed(unweighted, 3)))
    draws = {key: Draw("stated", 0, {}, n) for key, n in Counter(p.draw for p in places).items()}
    return places, SampleDesign(draws, strata, counts, caveats=caveats)


def _by_run(key: int, stratum: Stratum, rows: Counter[str]) -> Iterator[SenderCount]:
    """Share a stratum's unsent items among its runs, in proportion to their rows."""
    unsent, left = stratum.size - rows.total(), rows.total()
    for run, sent in rows.items():
        share = round(unsent * sent / left)
        unsent, left = unsent - share, left - sent
        yield SenderCount(key, run, stratum.kind, True, sent, share, {}, {})


def _with_own_judges(db: Database, design: SampleDesign) -> Iterator[SenderCount]:
    """Yield the counts with this study's keys for the judges, and without those that it lacks."""
    by_title = {judge.title: key for key, judge in load_judges(db).items()}
    keys = {at: by_title[title] for at, title in enumerate(design.judges) if title in by_title}
    for count in design.counts:
        verdicts = {
            rule: [each._replace(judge=keys[each.judge]) for each in found if each.judge in keys]
            for rule, found in count.verdicts.items()
        }
        yield count._replace(verdicts=verdicts)


def _store_sample(db: Database, places: dict[int, PlaceInSample], design: SampleDesign) -> None:
    """Store a sender's sample as if it had been drawn here."""
    draws = {
        key: sample.add_draw(db, draw.method, draw.seed, draw.where)
        for key, draw in sorted(design.draws.items())
    }
    members, in_draw = defaultdict(list), defaultdict(list)
    first_of_lot: dict[int, int] = {}
    twins = {item: first_of_lot.setdefault(place.lot, item) for item, place in places.items()}
    # The file is in the order of import, which may give the strata away to a rater.
    ranks = seeded_order(0, "rate", map(str, places))
    for _, (item, place) in sorted(zip(ranks.tolist(), places.items(), strict=True)):
        members[place.stratum].append(item)
        in_draw[place.draw].append(item)
    firsts: dict[int, int] = {}
    rated_as = {
        item: firsts.setdefault(place.rating, item)
        for item, place in sorted(places.items(), key=lambda pair: pair[1].draw)
        if place.rating is not None
    }
    originals = {item: original for item, original in rated_as.items() if original != item}
    # Another set's stock refusals have the same numbers.
    offset = min(draws.values()) * MOST_STOCK
    used = {count.stratum for count in design.counts}
    strata = {NO_STRATUM: NO_STRATUM} | {
        key: sample.add_stratum(
            db,
            min(draws.values()),
            replace(stratum, stock=stratum.stock and stratum.stock + offset),
            None,
            members[key],
        )
        for key, stratum in sorted(design.strata.items())
        if key in used
    }
    for key, draw in draws.items():
        sample.add_to_sample(db, draw, in_draw[key], twins, originals)
    split(db, set(places))
    counts = (c._replace(stratum=strata[c.stratum]) for c in _with_own_judges(db, design))
    received.add_sender_counts(db, counts)
    received.add_histories(db, {item: p.history for item, p in places.items() if p.history})
