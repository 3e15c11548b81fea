"""What the user said with `--map`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from annotator.domain.errors import AnnotatorError
from annotator.domain.safe_text import storable
from annotator.domain.values import folded
from annotator.files.fields import Field, Vocabulary
from annotator.files.rows import Column, InputTable

CHECKED = "|checked"  # May end any `--map` of a field.


@dataclass(frozen=True)
class ColumnMap:
    vocabulary: Vocabulary
    # Where a column's name ends and its translation starts shows only in a file.
    fields: dict[Field, Column] = field(default_factory=dict)
    # Columns that are no field, whatever their names suggest.
    metadata: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, mapping: Sequence[str], vocabulary: Vocabulary) -> "ColumnMap":
        parsed = cls(vocabulary)
        for text in map(storable, mapping):
            name, _, column = (part.strip() for part in text.partition("="))
            if not name or not column:
                raise AnnotatorError(f"--map takes FIELD=COLUMN, not {text!r}.")
            if folded(name) == "metadata":
                parsed.metadata.append(column)
            elif (target := vocabulary.parse(name)) is None:
                raise AnnotatorError(
                    f"--map {text}: there is no field {name!r}. The field comes first, and is "
                    f"one of: {vocabulary.described}."
                )
            elif target.folded() in map(Field.folded, parsed.fields):
                raise AnnotatorError(f"--map names the field {name!r} twice.")
            else:
                plain = column.removesuffix(CHECKED)
                parsed.fields[target] = Column(plain.strip(), is_checked=plain != column)
        return parsed

    def without_aliases(self, table: InputTable) -> "ColumnMap":
        own = {folded(alias): name for alias, name in table.aliases.items()}

        def named(text: str) -> str:
            name, bar, steps = text.partition("|")
            return own.get(folded(name), name) + bar + steps

        fields = {key: each._replace(name=named(each.name)) for key, each in self.fields.items()}
        return replace(self, fields=fields, metadata=[*map(named, self.metadata)])

    def with_versions(self, table: InputTable) -> "ColumnMap":
        """A judge that is named without a version gets the one that the file gives its column."""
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
