"""Gives an item's images to those who may see the item."""

from pathlib import Path

from annotator.domain.transcript import images_in
from annotator.files.images import Image
from annotator.rating.links import Person
from annotator.store import raters, tickets
from annotator.store.connection import reading
from annotator.store.images import has_image, load_image
from annotator.store.items import load_text


def image_for_rater(path: Path, rater: Person, ticket: str, number: int) -> Image | None:
    """Return an image by its place in an item, if the item was handed to this rater."""
    with reading(path) as db:
        person, _ = raters.person_with(db, rater.handle)
        item = tickets.ticketed_item(db, ticket, person)
        text = None if item is None else load_text(db, item)
        digests = images_in(text) if text else []
        return load_image(db, digests[number]) if number < len(digests) else None


def image_for_lead(path: Path, digest: str) -> Image | None:
    with reading(path) as db:
        return load_image(db, digest) if has_image(db, digest) else None
