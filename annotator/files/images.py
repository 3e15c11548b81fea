"""Reads and checks the images that a file holds or names. No address is ever fetched.

Pillow is loaded with the first image, so a file of text does not pay for it.
"""

import base64
import hashlib
import io
import os
import posixpath
import re
import warnings
import zipfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote_to_bytes

from annotator.files.limits import IMAGE_BYTES, IMAGE_PIXELS
from annotator.files.source import ZIP_DAMAGE, Source, open_member

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# Every browser draws these, and every model that takes images reads them.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SIGNATURE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)
_OUTSIDE = "it leads outside the table's folder"
_MISSING = "there is no such file. Keep the images in the table's folder, or in one zip with it"
_TOO_LARGE = f"it is larger than the limit of {IMAGE_BYTES // 10**6} MB"
_TOO_MANY_PIXELS = f"it has more than the limit of {IMAGE_PIXELS // 10**6} million pixels"
# What Pillow reports of how to draw an image. Anything else is metadata.
_FOR_DRAWING = {
    *("icc_profile", "srgb", "gamma", "chromaticity", "transparency", "background", "interlace"),
    *("dpi", "aspect", "version", "loop", "duration", "timestamp"),
}
_ORIENTATION = 0x0112  # The Exif tag.
# A JPEG's segments of metadata, and the starts of those among them that say how to draw it.
_JPEG_METADATA = {*range(0xE0, 0xF0), 0xFE}
_JPEG_COLOURS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_JPEG_SCAN, _JPEG_END = 0xDA, b"\xff\xd9"


class UnusableImage(Exception):
    """An image cannot be had. The message is a clause that says why."""


class Image(NamedTuple):
    media_type: str
    data: bytes

    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def data_uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


def is_image(data: bytes) -> bool:
    """Return whether the bytes start as an image does."""
    return _SIGNATURE.match(data) is not None


class ImageFolder:
    """The folder that a table is in, on disk or in a zip. Close it after use."""

    def __init__(self, table: Source) -> None:
        self._table = table
        self._opened = ExitStack()

    def read(self, source: str) -> bytes:
        """Return the bytes of a `data:` URI, or of a path within the folder."""
        if source[:5].lower() == "data:":
            return decoded(source)
        if _ADDRESS.match(source):
            raise UnusableImage("an address is never fetched. Save the image beside the table")
        name = posixpath.normpath(source.replace("\\", "/"))
        if re.match(r"/|[A-Za-z]:/|\.\.(/|$)", name):
            raise UnusableImage(_OUTSIDE)
        try:
            data = self._from_zip(name) if self._table.member else self._from_disk(name)
        except (OSError, *ZIP_DAMAGE) as error:
            why = getattr(error, "strerror", None) or error
            raise UnusableImage(f"it cannot be read ({why})") from None
        if len(data) > IMAGE_BYTES:
            raise UnusableImage(_TOO_LARGE)
        return data

    def close(self) -> None:
        self._opened.close()

    def _from_disk(self, name: str) -> bytes:
        # A DataFrame lies in no folder, so its images are found from the current one.
        folder = (Path() if self._table.is_frame else self._table.path.parent).resolve()
        path = Path(os.path.realpath(folder / name))
        if not path.is_relative_to(folder):
            raise UnusableImage(f"{_OUTSIDE}, through a symbolic link")
        # Opening a pipe or a device could wait for ever.
        if not path.is_file():
            raise UnusableImage(_MISSING)
        with path.open("rb") as stream:
            return stream.read(IMAGE_BYTES + 1)

    def _from_zip(self, name: str) -> bytes:
        """Read a member. Nothing is unpacked to disk, so no member's name or link leads there."""
        member = posixpath.join(posixpath.dirname(self._table.member or ""), name)
        if member not in self._zip.NameToInfo:
            raise UnusableImage(_MISSING)
        with open_member(self._zip, member) as stream:
            return stream.read(IMAGE_BYTES + 1)

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        return self._opened.enter_context(zipfile.ZipFile(self._table.path))


def decoded(uri: str) -> bytes:
    header, _, encoded = uri.partition(",")
    try:
        is_base64 = header.lower().endswith(";base64")
        # Some libraries write the alphabet for URLs, or leave out the padding.
        data = base64.urlsafe_b64decode(f"{encoded}==") if is_base64 else unquote_to_bytes(encoded)
    except ValueError:
        raise UnusableImage("its base64 is damaged or cut short") from None
    if len(data) > IMAGE_BYTES:
        raise UnusableImage(_TOO_LARGE)
    return data


def checked(data: bytes) -> Image:
    """Return a whole, still raster image with its pixels unchanged, and without its metadata.

    Metadata may name a person or a place, or tell a rater how the image was made.
    """
    if not is_image(data):
        raise UnusableImage("it is not a PNG, JPEG, GIF or WebP image")
    from PIL import Image as pillow

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of odd metadata, and of sizes that we refuse.
            image = _cleaned(data)
    except pillow.DecompressionBombError:
        raise UnusableImage(_TOO_MANY_PIXELS) from None
    except (OSError, ValueError, SyntaxError, EOFError, IndexError):
        raise UnusableImage("it is damaged or cut short") from None
    if len(image.data) > IMAGE_BYTES:
        raise UnusableImage(f"{_TOO_LARGE}, once it is saved as a PNG without its metadata")
    return image


def _cleaned(data: bytes) -> Image:
    from PIL import ImageOps

    image = _opened(data)
    if image.format in ("JPEG", "MPO"):
        data = _bare_jpeg(data, image.getexif().get(_ORIENTATION))
        image = _opened(data)
        image.draft(None, (1, 1))  # Decoding it at an eighth of its size shows that it is whole.
        image.load()
        return Image("image/jpeg", data)
    if getattr(image, "is_animated", False):
        raise UnusableImage("it is an animation")
    image.load()
    if image.info.keys() <= _FOR_DRAWING and not getattr(image, "private_chunks", None):
        return Image(f"image/{image.format}".lower(), data)
    ImageOps.exif_transpose(image, in_place=True)
    image.info = {key: value for key, value in image.info.items() if key in _FOR_DRAWING}
    image.save(bare := io.BytesIO(), "PNG", compress_level=3)
    return Image("image/png", bare.getvalue())


def _opened(data: bytes) -> "ImageFile":
    """Read only the image's header, and refuse it if decoding would take too much memory."""
    from PIL import Image as pillow

    image = pillow.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > IMAGE_PIXELS:
        raise UnusableImage(_TOO_MANY_PIXELS)
    return image


def _bare_jpeg(data: bytes, orientation: object) -> bytes:
    """Return a JPEG without metadata, apart from which way is up.

    Pillow could only compress it again, which would alter an attack that lies in its pixels.
    """
    from PIL.Image import Exif

    kept, at = [data[:2]], 2
    if orientation in range(2, 9):
        exif = Exif()
        exif[_ORIENTATION] = orientation
        tags = exif.tobytes()
        kept += [b"\xff\xe1", (len(tags) + 2).to_bytes(2), tags]
    while (marker := data[at + 1]) != _JPEG_SCAN:
        if data[at] != 0xFF or marker == 0xFF:  # Padding between segments.
            at += 1
            continue
        segment = data[at : at + 2 + int.from_bytes(data[at + 2 : at + 4])]
        if marker not in _JPEG_METADATA or segment[4:].startswith(_JPEG_COLOURS):
            kept.append(segment)
        at += len(segment)
    # Phones put further images, and even films, after the end.
    scan, end, _ = data[at:].partition(_JPEG_END)
    return b"".join([*kept, scan, end])
