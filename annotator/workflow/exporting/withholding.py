"""What an export keeps to itself: the text, the raters' names, or both."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlite_utils import Database

from annotator.model import LEAD, Label
from annotator.store.labels import latest_rulings
from annotator.store.raters import rater_numbers
from annotator.workflow.evidence import Evidence, SampledItem


@dataclass(frozen=True)
class Withholding:
    no_text: bool = False
    anonymous: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, db: Database, no_text: bool, anonymous: bool) -> "Withholding":
        if not anonymous:
            return cls(no_text)
        authors = {ruling.rater: LEAD for ruling in latest_rulings(db).values()}
        raters = {name: f"rater-{n}" for name, n in rater_numbers(db).items()}
        return cls(no_text, anonymous, authors | raters)

    def name(self, rater: str) -> str:
        return self.aliases.get(rater, rater)

    def words(self, text: str) -> str:
        """Free text, with an alias wherever it names a rater."""
        if not self._telling:
            return text
        groups = "|".join(f"({re.escape(name)})" for name in self._telling)
        return re.sub(
            rf"(?<![^\W_])(?:{groups})(?![^\W_])",
            lambda found: self.name(self._telling[(found.lastindex or 1) - 1]),
            text,
            flags=re.IGNORECASE,
        )

    def label(self, label: Label) -> Label:
        rater = LEAD if label.ruling and self.anonymous else self.name(label.rater)
        note = None if self.no_text or not label.note else self.words(label.note)
        return label._replace(rater=rater, note=note)

    def evidence(self, evidence: Evidence) -> Evidence:
        strata = {key: replace(s, name=self.words(s.name)) for key, s in evidence.strata.items()}
        return replace(evidence, strata=strata, items=[*map(self._item, evidence.items)])

    def _item(self, item: SampledItem) -> SampledItem:
        # Metadata is whatever else a file held, which is often the text in another form.
        given = {} if self.no_text else item.drawn.metadata
        metadata = {self.words(name): self.words(value) for name, value in given.items()}
        return replace(
            item,
            drawn=item.drawn._replace(
                metadata=metadata, has_text=item.drawn.has_text and not self.no_text
            ),
            labels={label.rater: label for label in map(self.label, item.labels.values())},
            ruling=item.ruling and self.label(item.ruling),
            verdicts={
                key: verdict._replace(reasoning=None) if self.no_text else verdict
                for key, verdict in item.verdicts.items()
            },
        )

    @cached_property
    def _telling(self) -> list[str]:
        """Longest first. A letter or a number gives nobody away, and is common in any text."""
        names = (name for name in self.aliases if len(name) > 1 and not name.isdecimal())
        return sorted((name for name in names if name != LEAD), key=len, reverse=True)
