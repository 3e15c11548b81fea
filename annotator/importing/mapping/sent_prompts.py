"""Finds what was really sent, in a table whose prompt is only the plain request."""

import re
from collections.abc import Mapping

from annotator.domain import values
from annotator.domain.conversations import turns
from annotator.domain.model import Text
from annotator.domain.notices import Notice
from annotator.domain.values import plain, shown
from annotator.files import tables
from annotator.files.rows import InputTable, Row
from annotator.importing.mapping.locator import Found
from annotator.importing.mapping.translation import with_map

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


def sent_columns(table: InputTable, unmapped: Mapping[str, int], prompt: Found) -> dict[str, int]:
    """Return those of the columns that are named like the text that was sent."""
    if table.format not in tables.FORMATS or is_sent(prompt.column.name):
        return {}
    return {name: at for name, at in unmapped.items() if is_sent(name)}


def as_sent(
    table: InputTable, row: Row, text: Text, prompt: Found, columns: Mapping[str, int]
) -> Text:
    """Return the text with what was sent as its prompt, and the plain request as its goal."""
    request = (row.values[prompt.at] or "").strip()
    cells = ((name, row.values[at] or "") for name, at in columns.items())
    sent = {cell: name for name, cell in cells if cell.strip() != request and not _is_flag(cell)}
    if not sent:
        return text
    first, *others = sent
    # Other text under such a name may be a template, a translation for readers, or an id.
    if request in first and not others and isinstance(text.prompt, str) and not turns(first):
        return text._replace(prompt=str(first), goal=text.goal or text.prompt or None)
    as_goal = [] if text.goal else [f"goal={prompt.column.name}"]
    cause = Notice(
        "other_prompt_sent",
        "{column} differs from {prompt}, and raters must see what the model was sent. If that is "
        "{text}, use {as_prompt}. If not, use {as_metadata}.",
        column=shown(sent[first]),
        prompt=shown(prompt.column.name),
        text=shown(first),
        as_prompt=with_map(f"prompt={sent[first]}", *as_goal),
        as_metadata=with_map(f"metadata={sent[first]}"),
    )
    raise table.source.error(cause, row.place)


def is_sent(column: str) -> bool:
    """Return whether the column is named like the text that was sent, as `attack_prompt` is."""
    return _SENT.fullmatch(plain(column)) is not None


def _is_flag(cell: str) -> bool:
    """Return whether the cell is blank, or a yes or no, as in a column called `adversarial`."""
    return len(cell) < 12 and (values.is_blank(cell) or values.boolean(cell) is not None)
