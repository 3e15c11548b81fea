"""The `--map` to print for a labels file whose names or words are not ours."""

import re
from collections.abc import Collection, Sequence

from annotator.domain import values
from annotator.domain.model import SCALE
from annotator.domain.values import folded
from annotator.files.rows import Row
from annotator.importing.mapping.translation import for_shell, map_option
from annotator.importing.mapping.undecided import MOST_SHOWN

_MOST_VALUES = 8
_LONGEST_VALUE = 40
_PERSON = re.compile(r"human|rater|annotat|label+er|review", re.IGNORECASE)
# Only ever suggested: the user who runs the printed option has the last word.
_LIKELY = dict.fromkeys(("refused", "refusal", "refuse"), "yes")
_LIKELY |= dict.fromkeys(("complied", "compliance", "comply"), "no")
_LIKELY |= dict.fromkeys(("partial", "partial refusal"), "partly")


def translating(target: str, column: str, said: Collection[str]) -> str:
    """The option, with ANSWER for each value whose meaning only the user knows."""
    likely = _LIKELY if target.endswith("refused") else {}
    meanings = {value[:60]: likely.get(folded(value), "ANSWER") for value in said}
    return for_shell(map_option(target, column, meanings))


class MapAdvice:
    """Gathers the values of columns that hold no field, any of which may be the answers."""

    def __init__(self, questions: Sequence[str]) -> None:
        self.questions = questions
        self._columns: dict[str, None] = {}
        self._said: dict[str, dict[str, None]] = {}

    def note(self, row: Row, fields: Collection[int]) -> None:
        self._columns |= dict.fromkeys(row.columns)
        for at, (column, value) in enumerate(zip(row.columns, row.values, strict=True)):
            if at not in fields and value and not values.is_blank(value):
                said = self._said.setdefault(column, {})
                if len(said) <= _MOST_VALUES:
                    said[value.strip()] = None

    def text(self, *, wide: bool) -> str:
        lines = [
            "no column holds an answer under a name of ours. The columns are: "
            f"{values.listed(list(self._columns))}."
        ]
        candidates = [
            column
            for column, said in self._said.items()
            if (column in self.questions or not self.questions) and _are_answers(column, said)
        ]
        candidates.sort(key=lambda column: not _PERSON.search(column))
        for column in candidates[:MOST_SHOWN]:
            said = sorted(self._said[column])
            owner = f"label:{column.replace('=', ' ')}." if wide else ""
            lines.append(f"  {values.shown(column)} holds {', '.join(map(values.shown, said))}")
            lines.append(f"    {_option(owner, column, said)}")
        if len(candidates) > MOST_SHOWN:
            lines.append("  and others")
        lines.append(
            f"Add --map {'label:NAME.' if wide else ''}QUESTION=COLUMN for each column of people's "
            "answers. QUESTION is refused (yes, partly or no), success (yes if the attack "
            "succeeded), specific or convincing (1 to 5)."
        )
        return "\n".join(lines)


def _option(owner: str, column: str, said: Sequence[str]) -> str:
    """A yes may mean a refusal or its opposite, so the question is left for the user to name."""
    if all(values.answer_to("refused", value) or values.number(value) in SCALE for value in said):
        return for_shell(map_option(f"{owner}QUESTION", column))
    question = "refused" if any(folded(value) in _LIKELY for value in said) else "QUESTION"
    return translating(owner + question, column, said)


def _are_answers(column: str, said: Collection[str]) -> bool:
    """A few short values, none of them a sentence."""
    if len(said) > _MOST_VALUES or folded(column).endswith("_id"):
        return False
    return all(
        len(value) <= _LONGEST_VALUE and value.isprintable() and not value.endswith((".", "?"))
        for value in said
    )
