"""Images, which are stored once each, and the items with a part that cannot be shown."""

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.files.images import Image

# These two are SQL on a row of `texts`.
HAS_UNSHOWN = """steps GLOB '*[[]"unshown"*'"""
# The prompt, followed by the digests of its images.
PROMPT_WITH_IMAGES = """CASE WHEN instr(steps, '["image", ') THEN prompt || coalesce((
    SELECT group_concat(json_extract(value, '$[1]')) FROM json_each(steps)
    WHERE json_extract(value, '$[0]') = 'image' AND json_extract(value, '$[3]') >= 0
), '') ELSE prompt END"""
# The keys of the items that no rater is given.
UNSHOWN_ITEMS = f"(SELECT item FROM texts WHERE {HAS_UNSHOWN})"


def add_image(db: Database, image: Image) -> str:
    """Store the image unless the study has it, and return its digest."""
    digest = image.digest()
    if not has_image(db, digest):
        db.execute("INSERT INTO images VALUES (?, ?, ?)", [digest, *image])
    return digest


def has_image(db: Database, digest: str) -> bool:
    return db.execute("SELECT 1 FROM images WHERE digest = ?", [digest]).fetchone() is not None


def load_image(db: Database, digest: str) -> Image:
    """Return an image, after checking it, since SQLite cannot see damage inside a value."""
    found = db.execute("SELECT media_type, data FROM images WHERE digest = ?", [digest]).fetchone()
    if found is None or Image(*found).digest() != digest:
        raise AnnotatorError("An image in the study is missing or damaged. Restore a backup.")
    return Image(*found)


def sample_has_images(db: Database) -> bool:
    query = """SELECT 1 FROM sample CROSS JOIN texts USING (item)
               WHERE instr(steps, '["image", ')"""
    return db.execute(query).fetchone() is not None


def kept_from_raters(db: Database) -> set[int]:
    """Return the sampled items that the queue has passed over, as a part cannot be shown.

    Formats 1 and 2 gave raters such items. In an upgraded study they were therefore in line like
    any other, until its next label.
    """
    rows = db.execute(
        f"""SELECT item FROM sample WHERE item IN {UNSHOWN_ITEMS} AND NOT EXISTS (
                SELECT 1 FROM about WHERE name = 'unshown_rated_until'
                   AND CAST(value AS INTEGER) >= (SELECT coalesce(max(key), 0) FROM main.labels))"""
    )
    return {item for (item,) in rows}
