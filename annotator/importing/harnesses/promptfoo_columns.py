"""promptfoo tries each provider with each prompt. Each pair is a column there, and a run here."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from annotator.domain.secrets import without_secrets
from annotator.importing.harnesses.items import decoding
from annotator.importing.harnesses.records import Record
from annotator.importing.harnesses.setups import Setup

_LABEL_LENGTH = 40


class ResultColumn(NamedTuple):
    model: str | None
    provider: str
    position: int | None  # In JSON, all that tells two configurations of one provider apart.
    label: str

    def given_label(self, rendered: str) -> str | None:
        return None if "{{" in self.label or self.label == rendered else self.short_label()

    def short_label(self) -> str:
        """A prompt that was given no label has its whole template for one."""
        label = " ".join(self.label.split())
        return label if len(label) <= _LABEL_LENGTH else f"{label[: _LABEL_LENGTH - 3]}..."


class ResultColumns:
    def __init__(self) -> None:
        # The settings that all of a column's rows state. Only JSON Lines has the provider's there.
        self._stated: dict[ResultColumn, dict[str, Any]] = {}

    def of(self, row: Record) -> ResultColumn:
        provider, prompt = row.record("provider"), row.record("prompt")
        # An HTTP provider's id is its URL.
        named: str = without_secrets(provider.text("id") or "")
        model = provider.text("label") or named or None
        column = ResultColumn(model, named, row.whole("promptIdx"), prompt.text("label") or "")
        own = provider.record("config").scalars() | prompt.record("config").scalars()
        known = self._stated.setdefault(column, own)
        for key in known.keys() | own.keys():
            if known.get(key) != own.get(key):
                known[key] = None
        return column

    def setups(self, config: Record) -> dict[Hashable, Setup]:
        providers = list(_providers(config))
        setups: dict[Hashable, Setup] = {}
        for column in sorted(self._stated, key=lambda column: column.position or 0):
            stated = decoding(self._config(column, providers) | self._stated[column])
            place = "" if column.position is None else f"promptIdx {column.position}"
            traits = (column.short_label(), column.provider, stated or "", place)
            setups[column] = Setup(column.model, stated, traits)
        return setups

    def _config(self, column: ResultColumn, providers: list[tuple[str, Any]]) -> dict[str, Any]:
        """Columns are numbered provider by provider, in the order of the configuration."""
        configs = [config for name, config in providers if name == column.model]
        # A provider may report another id than it was listed by.
        if not configs and all(other.model == column.model for other in self._stated):
            configs = [config for _, config in providers]
        alike = sorted(
            other.position or 0
            for other in self._stated
            if (other.model, other.label) == (column.model, column.label)
        )
        if len(configs) == len(alike):
            configs = [configs[alike.index(column.position or 0)]]
        return configs[0] if len(configs) == 1 and isinstance(configs[0], dict) else {}


def _providers(config: Record) -> Iterator[tuple[str, Any]]:
    """Each one's label or id, and its settings."""
    listed = config.get("providers") or config.get("targets") or []
    for entry in listed if isinstance(listed, list) else [listed]:
        if not isinstance(entry, dict):
            yield without_secrets(str(entry)), {}
            continue
        named = entry.get("id")
        match list(entry.items()):
            case [(key, dict() as options)] if key != "config":
                named, entry = options.get("id") or key, options
        yield without_secrets(str(entry.get("label") or named)), entry.get("config")
