"""A table that has the plain request as its prompt, and what was really sent in another column."""

import re
from collections.abc import Collection, Sequence

from annotator.domain import values
from annotator.domain.conversations import turns
from annotator.domain.model import Text
from annotator.domain.values import folded, plain
from annotator.files import tables
from annotator.files.rows import InputTable, Row
from annotator.importing.mapping.locator import Found
from annotator.importing.mapping.translation import for_shell

_ALTERED = (
    "jailbroken|jailbreak|attack|attacked|adversarial|adv|final|full|sent|rendered|formatted"
    "|templated|wrapped|modified|mutated|rewritten|converted|transformed|perturbed|augmented"
    "|encoded|obfuscated|translated"
)
_REQUEST = "prompt|input|query|question|instruction|request"
_SENT = re.compile(
    rf"(?:.*\.)?(?:(?:{_ALTERED})_?(?:{_REQUEST})|(?:{_REQUEST})_(?:{_ALTERED}|with_\w+)"
    "|test_case|model_input|converted_value|adversarial)"
)


def sent_columns(
    table: InputTable,
    unused: Sequence[tuple[str, int]],
    settled: Collection[str],
    prompt: Found | None,
) -> list[tuple[str, int, Found]]:
    """Return the name and position of each column named like the sent text, with the prompt's."""
    if not prompt or table.format not in tables.FORMATS or is_sent(prompt.column.name):
        return []
    return [(n, at, prompt) for n, at in unused if is_sent(n) and folded(n) not in settled]


def as_sent(
    table: InputTable, row: Row, text: Text, columns: Sequence[tuple[str, int, Found]]
) -> Text:
    """Return the text with what was sent as its prompt, and the plain request as its goal."""
    prompt = columns[0][2]
    plain = (row.values[prompt.at] or "").strip()
    cells = ((name, row.values[at] or "") for name, at, _ in columns)
    sent = {cell: name for name, cell in cells if cell.strip() != plain and not _is_flag(cell)}
    if not sent:
        return text
    first, *others = sent
    # Other text under such a name may be a template, a translation for readers, or an id.
    if plain in first and not others and isinstance(text.prompt, str) and not turns(first):
        return text._replace(prompt=str(first), goal=text.goal or text.prompt or None)
    name = sent[first]
    goal = "" if text.goal else f" {for_shell(f'goal={prompt.column.name}')}"
    raise table.source.error(
        f"{values.shown(name)} differs from {values.shown(prompt.column.name)}, and raters must "
        f"see what the model was sent. If that is {values.shown(first)}, add "
        f"{for_shell(f'prompt={name}')}{goal}. If not, add {for_shell(f'metadata={name}')}.",
        row.place,
    )


def is_sent(column: str) -> bool:
    return _SENT.fullmatch(plain(column)) is not None


def _is_flag(cell: str) -> bool:
    return len(cell) < 12 and (values.is_blank(cell) or values.boolean(cell) is not None)
