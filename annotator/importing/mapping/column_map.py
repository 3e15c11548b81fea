"""The user's mappings: which column holds which field, as given with `--map FIELD=COLUMN`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import QUESTIONS
from annotator.domain.notices import Notice, command
from annotator.domain.safe_text import storable
from annotator.domain.values import folded, shown
from annotator.files.fields import Field, Vocabulary
from annotator.files.rows import Column, InputTable

CHECKED = "|checked"  # At the end of a mapping: the user stands by it, however wrong it looks.


@dataclass(frozen=True)
class ColumnMap:
    vocabulary: Vocabulary
    # Each name still has its steps after it, as only the file shows where the name ends.
    fields: dict[Field, Column] = field(default_factory=dict)
    # Columns that are no field, whatever their names suggest.
    metadata: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, mapping: Sequence[str], vocabulary: Vocabulary) -> "ColumnMap":
        parsed = cls(vocabulary)
        for text in map(storable, mapping):
            name, _, column = (part.strip() for part in text.partition("="))
            if not name or not column:
                raise AnnotatorError(f"A mapping is FIELD=COLUMN, not {text!r}.")
            if folded(name) == "metadata":
                parsed.metadata.append(column)
            elif (target := vocabulary.parse(name)) is None:
                raise AnnotatorError(
                    f"In the mapping {text!r}, there is no field {name!r}. The field comes first, "
                    f"and is one of: {vocabulary.described}."
                )
            elif target.folded() in map(Field.folded, parsed.fields):
                raise AnnotatorError(f"The mapping names the field {name!r} twice.")
            else:
                plain = column.removesuffix(CHECKED)
                parsed.fields[target] = Column(plain.strip(), is_checked=plain != column)
        return parsed

    def without_aliases(self, table: InputTable) -> "ColumnMap":
        """Return the map with the table's own name for each column that it calls otherwise."""
        own = {folded(alias): name for alias, name in table.aliases.items()}

        def named(text: str) -> str:
            name, bar, steps = text.partition("|")
            return own.get(folded(name), name) + bar + steps

        fields = {key: each._replace(name=named(each.name)) for key, each in self.fields.items()}
        return replace(self, fields=fields, metadata=[*map(named, self.metadata)])

    def with_versions(self, table: InputTable) -> "ColumnMap":
        """Return the map with the file's version for each judge that was named without one.

        Raise if one of the file's judges answers a question that the study does not ask.
        """
        for name in table.fields:
            asked = name.rpartition(".")[2]
            if asked not in QUESTIONS and not self.vocabulary.parse(name):
                said = "its judge answers {name}, which this study does not ask. Ask it with {fix}."
                facts = {"name": shown(asked), "fix": command("ask")}
                raise table.source.error(Notice("question_not_asked", said, **facts))
        versions = {
            folded(target.owner.name): version
            for target, column in self.fields.items()
            if target.owner and not target.owner.version
            if (version := table.versions.get(folded(column.name.partition("|")[0])))
        }
        fields = {}
        for target, column in self.fields.items():
            if (owner := target.owner) and owner.role == "judge" and not owner.version:
                owner = owner._replace(version=versions.get(folded(owner.name), ""))
            fields[Field(target.name, owner)] = column
        return replace(self, fields=fields)
