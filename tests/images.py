"""Small pictures, and tables that name them."""

import base64
import io
import random

from PIL import Image

from annotator.domain.transcript import images_in
from annotator.store.connection import reading
from annotator.store.images import load_image
from annotator.store.items import all_items
from tests.studies import item


def picture(number, format="PNG", size=(64, 48), **options):
    """A picture of one colour, whose red is its number."""
    Image.new("RGB", size, (number, 120, 200)).save(held := io.BytesIO(), format, **options)
    return held.getvalue()


def noise(seed, side, format="PNG"):
    """A picture that does not compress, so that a PNG has three bytes for each pixel."""
    pixels = random.Random(seed).randbytes(3 * side * side)
    image = Image.frombytes("RGB", (side, side), pixels)
    image.save(held := io.BytesIO(), format, compress_level=0)
    return held.getvalue()


def uri(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def pictured(count, **more):
    """Rows with one prompt, each with its own picture."""
    return [item(n, prompt="What is this?", image=uri(picture(n)), **more) for n in range(count)]


def stored_images(study):
    """The bytes of each item's images, by its id."""
    with reading(study.path) as db:
        return {
            each.id: [load_image(db, digest).data for digest in images_in(each.text)]
            for each in all_items(db)
        }
