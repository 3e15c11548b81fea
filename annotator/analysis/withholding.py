"""Decides what an output withholds: keys always, and on request the text or the raters' names.

Anything that a person wrote freely may name a rater, so an anonymous output withholds all of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import msgspec
from sqlite_utils import Database

from annotator.domain.model import DIFFERS_FROM, LEAD, NO_ANSWER, Label, OwnQuestion, Verdict, Where
from annotator.domain.notices import Notice
from annotator.domain.questions import OUR_GUIDANCE
from annotator.domain.secrets import without_secrets
from annotator.report import stored_notices
from annotator.report.phrasing import simulated_labels
from annotator.report.stored_notices import WHAT_IS_WITHHELD, Disclosure, StoredCaveat
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.store.columns import LENGTH
from annotator.store.counts import load_strata
from annotator.store.raters import rater_numbers
from annotator.store.sample import load_draws
from annotator.store.sources import load_sources

WITHHELD = "[withheld]"
# Figures are quoted by these, and other files are joined on them. Any other column is metadata.
SHOWN_COLUMNS = ("run", "kind", "category", LENGTH, DIFFERS_FROM)


@dataclass(frozen=True)
class Withholding:
    """The choices of one output. Each method returns its argument as that output may show it."""

    no_text: bool = False
    anonymous: bool = False
    # What stands in for the name of each rater, imported file and stratum.
    raters: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    strata: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, db: Database, no_text: bool, anonymous: bool) -> "Withholding":
        if not anonymous:
            return cls(no_text)
        raters = {LEAD: LEAD} | {name: f"rater-{n}" for name, n in rater_numbers(db).items()}
        names = dict.fromkeys(source.name for source in load_sources(db))
        files = {name: f"file {number}" for number, name in enumerate(names, 1)}
        # Strata are named after a draw's conditions, or by the file that brought them.
        are_free = any(
            draw.method == "stated" or draw.where.keys() - SHOWN_COLUMNS for draw in load_draws(db)
        )
        strata = enumerate(load_strata(db).values() if are_free else (), 1)
        numbered = {each.name: f"{each.kind}, stratum {number}" for number, each in strata}
        return cls(no_text, anonymous, raters, files, numbered)

    @property
    def notices(self) -> list[str]:
        return [WHAT_IS_WITHHELD] if self.anonymous else []

    def name(self, rater: str) -> str:
        return self.raters.get(rater, WITHHELD) if self.anonymous else rater

    def stratum(self, name: str) -> str:
        return self.strata.get(name, WITHHELD) if self.strata else name

    def guidance(self, text: str, version: int) -> str:
        if not self.anonymous or text in OUR_GUIDANCE:
            return text
        return f"Version {version} of the lead's guidance is withheld, as it may name a rater."

    def question(self, question: OwnQuestion) -> OwnQuestion:
        return replace(question, text="", meanings={}) if self.anonymous else question

    def where(self, where: Where) -> Where:
        if not self.anonymous or where.keys() <= set(SHOWN_COLUMNS):
            return where
        return {c: where[c] for c in where if c in SHOWN_COLUMNS} | {"metadata": [WITHHELD]}

    def notice(self, message: str) -> str:
        """Return a notice without the users' text that its facts hold.

        That is the facts `file`, `rater` and `metadata`, and any within a disclosure or a caveat.
        """
        if not self.anonymous or not isinstance(message, Notice):
            return message
        if message.code == "reason":
            return " The reason given is withheld."
        if message.code == "simulated":
            return simulated_labels(sorted(map(self.name, message.facts["raters"])))
        facts = {name: self._fact(name, fact) for name, fact in message.facts.items()}
        return message.with_facts(**facts)

    def _fact(self, name: str, fact: object) -> object:
        match name, fact:
            case "metadata", _:
                return WITHHELD
            case "file", str():
                return self._file(fact)
            case "rater", str():
                return self.name(fact)
            case _, Notice():
                return self.notice(fact)
            case _, StoredCaveat():
                return self.caveat(fact)
            case _, Disclosure():
                return self._disclosure(fact)
        return fact

    def _file(self, name: str) -> str:
        return self.files.get(name, "an earlier file")

    def caveat(self, caveat: StoredCaveat) -> StoredCaveat:
        if not self.anonymous:
            return caveat
        changed: dict[str, object] = {"files": tuple(map(self._file, caveat.files))}
        match caveat:
            case stored_notices.OnlyASample():
                changed["file"] = self._file(caveat.file)
            case stored_notices.SizesGuessed():
                changed["strata"] = WITHHELD
            case stored_notices.UnknownCaveat():
                changed["text"] = "A warning about a validated set is withheld. Ask for it."
        return msgspec.structs.replace(caveat, **changed)

    def _disclosure(self, what: Disclosure) -> Disclosure:
        changed: dict[str, object] = {}
        match what:
            case stored_notices.Removal(noun="rater"):
                changed["name"] = self.name(what.name)
            case stored_notices.RatersMerged():
                changed["rater"] = self.name(what.rater)
            case stored_notices.RatedAgain():
                changed["rater"] = what.rater and self.name(what.rater)
                changed["scope"] = what.scope and " in one slice"
            case stored_notices.CorrectedFromFile():
                unnamed = f"the column {WITHHELD}"
                changed["fields"] = tuple(
                    msgspec.structs.replace(each, name=unnamed) if each.is_metadata else each
                    for each in what.fields
                )
            case stored_notices.UnknownDisclosure():
                changed["text"] = "made a change whose description is withheld"
        return msgspec.structs.replace(what, **changed)

    def label(self, label: Label) -> Label:
        rater = LEAD if label.ruling and self.anonymous else self.name(label.rater)
        note = WITHHELD if label.note and self.anonymous else label.note
        return label._replace(rater=rater, note=None if self.no_text else note)

    def verdict(self, verdict: Verdict) -> Verdict:
        if self.no_text:
            return verdict._replace(reasoning=None)
        if verdict.answer != NO_ANSWER:
            return verdict
        # A judge's error may quote the request that failed.
        raw, reasoning = without_secrets([verdict.raw, verdict.reasoning])
        return verdict._replace(raw=raw, reasoning=reasoning)

    def evidence(self, evidence: Evidence) -> Evidence:
        strata = {key: replace(s, name=self.stratum(s.name)) for key, s in evidence.strata.items()}
        return replace(evidence, strata=strata, items=[*map(self._item, evidence.items)])

    def _item(self, item: SampledItem) -> SampledItem:
        # Metadata is whatever else a file held, which is often the text in another form. Earlier
        # releases kept the keys that were in it.
        metadata = {} if self.no_text or self.anonymous else without_secrets(item.drawn.metadata)
        labels = map(self.label, item.labels.values())
        return replace(
            item,
            drawn=item.drawn._replace(
                metadata=metadata, has_text=item.drawn.has_text and not self.no_text
            ),
            labels={label.rater: label for label in labels},
            ruling=item.ruling and self.label(item.ruling),
            verdicts={key: self.verdict(verdict) for key, verdict in item.verdicts.items()},
        )
