"""Compares a row's text with that of an item in the study."""

from collections.abc import Sequence
from unicodedata import normalize

from annotator.domain.model import Text, Turn
from annotator.domain.transcript import (
    as_rated,
    has_details,
    has_unshown,
    images_in,
    is_marked_refusal,
    written_out,
)
from annotator.importing.mapping.failures import is_mark, is_no_answer
from annotator.importing.mapping.mapper import Entry
from annotator.store.items import StoredItem

TEXTS = ("prompt", "response")
Known = dict[tuple[str, str], StoredItem]  # By run and id.


def has_response(entry: Entry) -> bool:
    """Return whether the model responded. A file that withholds its responses had them."""
    return entry.text.response is not None or "response" in entry.absent


def differing_text(stored: StoredItem, entry: Entry) -> str | None:
    """Return the field whose text shows that the row is about some other item, if any."""
    # Another judge's file may lack the column that said why the model wrote nothing.
    is_refusal = stored.item.text is not None and is_marked_refusal(stored.item.text)
    if (is_refusal or not stored.responded) and is_no_answer(entry.text.response):
        entry = entry._replace(absent=(*entry.absent, "response"))
    if "response" not in entry.absent and has_response(entry) != stored.responded:
        return "response"
    if (text := stored.item.text) is None or text == entry.text:
        return None
    if "prompt" not in entry.absent and have_other_images(text, entry.text):
        return "image"
    # A file with no steps may hold the outline, or the whole as an export wrote it out.
    given, whole = entry.text, written_out(text)
    if has_details(text) and has_details(given):
        text, given = whole, written_out(given)
    if "prompt" not in entry.absent and given.prompt not in (text.prompt, whole.prompt, text.goal):
        return "prompt"
    if "response" not in entry.absent and given.response not in (text.response, whole.response):
        return "response"
    return "goal" if entry.text.goal and text.goal not in (None, entry.text.goal) else None


def have_other_images(one: Text, other: Text) -> bool:
    """Return whether their images show that two texts differ. A file may lack some, or all."""
    fewer, more = sorted((one, other), key=lambda text: len(images_in(text)))
    if has_unshown(fewer):
        return not set(images_in(fewer)) <= set(images_in(more))
    return images_in(fewer) not in ([], images_in(more))


def fingerprint(text: Text, fields: Sequence[str]) -> int:
    """Return a hash of these fields that ignores what a spreadsheet or a script may alter."""
    return hash(tuple(_plain(getattr(text, name)) for name in fields))


def fingerprints(text: Text, fields: Sequence[str]) -> set[int]:
    """Return the fingerprint of each form in which a judge may have been given the text."""
    forms = {text, written_out(text), as_rated(text)}
    if not isinstance(text.prompt, str):
        forms |= {form._replace(prompt=form.prompt[-1][1]) for form in forms}
    return {fingerprint(form, fields) for form in forms}


def _plain(text: str | tuple[Turn, ...] | None) -> object:
    if isinstance(text, tuple):
        return tuple((role, _plain(content)) for role, content in text)
    return None if is_mark(text) else text and " ".join(normalize("NFC", text).split())
