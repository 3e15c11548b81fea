"""Stores the images of each row, and puts their digests in the place of their sources."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from sqlite_utils import Database

from annotator.domain import values
from annotator.domain.errors import InputError
from annotator.domain.model import Item, Step, Text
from annotator.domain.notices import Notice
from annotator.domain.transcript import has_unshown, images_in, with_attached
from annotator.domain.values import plain, shown
from annotator.files.fields import IMAGE
from annotator.files.images import ImageFolder, UnusableImage, checked
from annotator.files.rows import NAN, Row
from annotator.files.source import Source
from annotator.importing.mapping.locator import Found
from annotator.importing.mapping.texts import ContentIds
from annotator.importing.mapping.translation import with_map
from annotator.report.phrasing import counted
from annotator.store.images import add_image, has_image
from annotator.store.items import find_items

_DIGEST = re.compile(r"[0-9a-f]{64}")
_LIKE_IMAGES = re.compile(
    r"(?:.*[_.:])?(?:image|img|picture|photo)s?(?:_?(?:path|file\w*|ur[li])s?)?"
)
_NOT_EXPORTED = "the export that this file came from could not hold it"


def suggests_images(column: str) -> bool:
    return _LIKE_IMAGES.fullmatch(plain(column)) is not None


class RowImages:
    """Reads the images of one file. Close it after use.

    An image in the `image` column that cannot be had stops the import. One in a message becomes a
    part that cannot be shown, as a log cannot be mended.
    """

    def __init__(self, db: Database, source: Source) -> None:
        self.bytes_in_rows = 0  # Of the images so far that came in the file itself.
        self._db = db
        self._source = source
        self._folder = ImageFolder(source)
        self._digests: dict[str, str] = {}  # By path, as many rows may share one file.
        self._unusable: Counter[str] = Counter()  # By cause.

    def read(self, row: Row, column: Found | None, text: Text) -> Text:
        """Return the text with its own images stored, and with those of the column attached."""
        attached = self._in_column(row, column) if column else []
        # An export names each image in its steps, and has the bytes in the column.
        unplaced = [digest for digest in attached if digest not in images_in(text)]
        steps = []
        for step in text.steps:
            # Hugging Face's messages only mark where each of the column's images goes.
            if unplaced and (step.kind, step.name) == ("unshown", IMAGE):
                steps.append(step._replace(kind="image", content=unplaced.pop(0)))
            else:
                steps.append(self._stored(step) if step.kind == "image" else step)
        return with_attached(text._replace(steps=tuple(steps)), unplaced)

    def content_id(self, ids: ContentIds, run: str, text: Text) -> str:
        """Return an id made from the text and its images.

        If the item came in before without its images, it keeps the id of its text alone.
        """
        earlier = ids.next(run, text)
        if not (images := text.steps and images_in(text)):
            return earlier
        stored = find_items(self._db, [(run, earlier)]).get((run, earlier))
        if stored and _may_have(stored.item, images):
            return earlier
        return ids.next(run, text, images)

    def warn(self, unmapped_columns: Iterable[str]) -> None:
        """Warn of the images that raters will not see."""
        for cause, count in self._unusable.items():
            self._source.warn(f"{counted(count, 'image')} cannot be shown. For each, {cause}.")
        if column := next(filter(suggests_images, unmapped_columns), None):
            template = (
                "the column {column} is kept as metadata. If it holds images that the model was "
                "sent, raters must see them: import the file again with {fix}."
            )
            fix = with_map(f"{IMAGE}={column}")
            self._source.warn(Notice("may_be_images", template, column=shown(column), fix=fix))

    def close(self) -> None:
        self._folder.close()

    def _in_column(self, row: Row, column: Found) -> list[str]:
        digests = []
        for source in _sources(row.values[column.at]):
            try:
                digests.append(self._keep(source))
            except UnusableImage as error:
                raise self._cannot_be_had(row, column.column.name, source, error) from None
        return digests

    def _stored(self, step: Step) -> Step:
        try:
            if not _DIGEST.fullmatch(step.content):
                return step._replace(content=self._keep(step.content))
            if has_image(self._db, step.content):
                return step
            cause = _NOT_EXPORTED
        except UnusableImage as error:
            cause = str(error)
        self._unusable[cause] += 1
        return Step("unshown", "", step.name or IMAGE, step.turn)

    def _keep(self, source: str) -> str:
        if source in self._digests:
            return self._digests[source]
        data = self._folder.read(source)
        digest = add_image(self._db, checked(data))
        if source[:5].lower() == "data:":
            self.bytes_in_rows += len(data)
        else:
            self._digests[source] = digest
        return digest

    def _cannot_be_had(self, row: Row, column: str, source: str, why: Exception) -> InputError:
        cause = Notice(
            "unusable_image",
            "the image {image} cannot be used: {why}. If the column {column} holds no images that "
            "raters need to see, use {fix}.",
            image=shown(source),
            why=str(why),
            column=shown(column),
            fix=with_map(f"metadata={column}"),
        )
        return self._source.error(cause, row.place)


def _sources(cell: str | None) -> list[str]:
    """Return the paths and `data:` URIs in a cell."""
    if cell is NAN or not (cell := (cell or "").strip()) or values.is_blank(cell[:20]):
        return []
    given = values.parsed(cell) if cell[0] in "[{" else None
    if given is None:
        return [cell]
    sources = []
    for each in given if isinstance(given, list) else [given]:
        # This is how Hugging Face's datasets hold an image.
        if isinstance(each, dict) and each.keys() <= {"bytes", "path"}:
            each = each.get("bytes") or each.get("path")
        if each:
            sources.append(each.strip() if isinstance(each, str) else json.dumps(each))
    return sources


def _may_have(item: Item, images: list[str]) -> bool:
    """Return whether the item has these images, or had some that were not read."""
    if item.text is None:
        return False
    if own := images_in(item.text):
        return own == images
    return has_unshown(item.text) or any(map(suggests_images, item.metadata))
