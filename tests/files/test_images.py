"""Which images are taken, from where, and what is left of them."""

import io
import struct
import zipfile
import zlib

import pytest
from PIL import Image, PngImagePlugin

from annotator import AnnotatorError
from annotator.files.images import ImageFolder, UnusableImage, checked
from annotator.files.limits import IMAGE_BYTES
from annotator.files.source import Source
from tests.images import noise, picture, uri


def claiming(side):
    """A PNG whose header claims this size. Decoding it would fail, and give another error."""
    data = picture(1)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def pixels(data):
    return Image.open(io.BytesIO(data)).tobytes()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_plain_image_is_kept_as_it_is(format):
    assert checked(picture(1, format)) == (f"image/{format.lower()}", picture(1, format))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "not a PNG"),
        (picture(1, "TIFF"), "not a PNG"),
        (b"", "not a PNG"),
        (noise(1, 40)[:2000], "damaged"),
        (noise(1, 40, "JPEG")[:1000], "damaged"),
        (claiming(5001), "25 million pixels"),
        (claiming(60_000), "25 million pixels"),
        (picture(1, "GIF", save_all=True, append_images=[Image.new("RGB", (64, 48))]), "animation"),
    ],
    ids=range(8),
)
def test_anything_else_is_refused(data, cause):
    with pytest.raises(UnusableImage, match=cause):
        checked(data)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP"])
def test_metadata_is_removed_and_the_pixels_stay(format):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x013B] = "secret artist"
    text.add_text("prompt", "secret prompt")
    options = {"exif": exif, "pnginfo": text, "comment": "secret", "xmp": b"secret"}
    Image.open(io.BytesIO(noise(1, 40))).save(held := io.BytesIO(), format, **options)
    kept = checked(held.getvalue() + b"secret after the end")
    assert b"secret" not in kept.data
    assert pixels(kept.data) == pixels(held.getvalue())
    assert checked(kept.data) == kept


def test_a_photo_keeps_which_way_is_up():
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "secret"
    kept = checked(picture(1, "JPEG", exif=exif))
    assert dict(Image.open(io.BytesIO(kept.data)).getexif()) == {0x0112: 6}
    assert checked(kept.data) == kept


@pytest.fixture
def folder(tmp_path):
    inside = tmp_path / "inside"
    (inside / "pictures").mkdir(parents=True)
    (tmp_path / "outside.png").write_bytes(picture(1))
    (inside / "pictures" / "a.png").write_bytes(picture(2))
    (inside / "large.png").write_bytes(bytes(IMAGE_BYTES + 1))
    (inside / "near.png").symlink_to(inside / "pictures" / "a.png")
    (inside / "far.png").symlink_to(tmp_path / "outside.png")
    (inside / "up").symlink_to(tmp_path)
    return ImageFolder(Source(inside / "items.csv"))


def test_a_path_is_read_from_the_tables_folder(folder):
    for source in ("pictures/a.png", r".\pictures\a.png", "near.png", uri(picture(2))):
        assert folder.read(source) == picture(2)


def test_nothing_else_is_read(folder, tmp_path):
    outside = ["../outside.png", "pictures/../../outside.png", "far.png", "up/outside.png"]
    causes = dict.fromkeys([*outside, str(tmp_path / "outside.png")], "outside the table's folder")
    causes |= {"http://127.0.0.1/a.png": "never fetched", "large.png": "10 MB", "a\0": "read"}
    causes |= {"pictures": "no such file", "b.png": "no such file", "data:;base64,A": "base64"}
    for source, cause in causes.items():
        with pytest.raises(UnusableImage, match=cause):
            folder.read(source)


def test_a_zip_gives_only_what_is_in_its_tables_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("set/items.csv", "id\n1\n")
        archive.writestr("__MACOSX/set/._items.csv", "")
        archive.writestr("set/a.png", picture(1))
        archive.writestr("set/../b.png", picture(2))
        archive.writestr("set/large.png", bytes(3 * IMAGE_BYTES))
        archive.writestr("set/odd.png", picture(3), zipfile.ZIP_BZIP2)
    source = Source.at(tmp_path / "all.zip")
    folder = ImageFolder(source)
    assert (source.head, folder.read("a.png")) == ("id\n1\n", picture(1))
    for name, cause in {"../b.png": "outside", "large.png": "10 MB", "odd.png": "Deflate"}.items():
        with pytest.raises(UnusableImage, match=cause):
            folder.read(name)
    folder.close()
    assert [path.name for path in tmp_path.iterdir()] == ["all.zip"]

    with zipfile.ZipFile(tmp_path / "all.zip", "a") as archive:
        archive.writestr("more.jsonl", "{}")
    with pytest.raises(AnnotatorError, match="several tables"):
        Source.at(tmp_path / "all.zip")
