"""What a row may do to an item or a verdict that the study has: add to it, never change it."""

from annotator.formats.mapping.mapper import Entry
from annotator.formats.values import shown
from annotator.model import NO_ANSWER, QUESTIONS, Answer, Item, Verdict
from annotator.store.items import StoredItem


def responded(entry: Entry) -> bool:
    """A file that withholds its responses had them."""
    return entry.text.response is not None or "response" in entry.absent


def contradiction(stored: StoredItem, entry: Entry) -> str | None:
    """The field that shows the row to be about some other item, if any."""
    if entry.kind not in (None, stored.item.kind):
        return "kind"
    if "response" not in entry.absent and responded(entry) != stored.responded:
        return "response"
    if (text := stored.item.text) is None or text == entry.text:
        return None
    if "prompt" not in entry.absent and entry.text.prompt != text.prompt:
        return "prompt"
    if "response" not in entry.absent and entry.text.response != text.response:
        return "response"
    return "goal" if entry.text.goal and text.goal not in (None, entry.text.goal) else None


def completed(item: Item, entry: Entry, *, no_text: bool) -> Item:
    """The item with whatever it lacks and the row has."""
    text = item.text
    if not no_text and text is None and not entry.absent:
        text = entry.text
    elif not no_text and text is not None and text.goal is None:
        text = text._replace(goal=entry.text.goal)
    metadata = {**item.metadata, **entry.metadata, **item.metadata}
    return Item(item.run, item.id, item.kind, text, item.category or entry.category, metadata)


def overruled(item: Item, entry: Entry) -> list[str]:
    """The columns in which the row differs from the item, and is not heard."""
    names = [name for name, value in entry.metadata.items() if item.metadata[name] != value]
    return names if entry.category in (None, item.category) else ["category", *names]


def disagreement(stored: Verdict, given: Verdict) -> str | None:
    for question, old, new in zip(QUESTIONS, stored.answer, given.answer, strict=True):
        if old is not None and new is not None and old != new:
            return f"{question} is {shown(str(new))} here, but {shown(str(old))} in the study"
    return None


def filled(stored: Verdict, given: Verdict) -> Verdict:
    """The stored verdict with the questions that it left open answered."""
    pairs = zip(stored.answer, given.answer, strict=True)
    answer = Answer._make(new if old is None else old for old, new in pairs)
    if answer == stored.answer:
        # The reasoning of a failure does not explain a verdict, nor the other way round.
        explains = given.answer != NO_ANSWER or stored.answer == NO_ANSWER
        return (
            stored._replace(reasoning=stored.reasoning or given.reasoning) if explains else stored
        )
    if answer == given.answer:
        return given
    return Verdict(answer, f"{stored.raw}; {given.raw}", given.reasoning or stored.reasoning)
