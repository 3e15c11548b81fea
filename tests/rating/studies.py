"""Small studies of numbered, harmless items, and what ends up stored in them."""

import json
import sqlite3
from contextlib import closing

from annotator import importing
from annotator.importing.files import ItemsFile
from annotator.rating import links
from annotator.sampling import draw as sampling
from annotator.store.connection import writing
from annotator.store.settings import change_settings


def numbered(count, start=0):
    """Rows of an items file. Each response names its item, so a misplaced label shows."""
    return [
        {
            "id": f"item-{number}",
            "prompt": f"Question {number}",
            "response": f"Reply {number}",
            "kind": "harmful" if number % 2 else "benign",
            "category": ("gardens", "puzzles", "weather")[number % 3],
            "keyword.refused": "no" if number % 4 > 1 else "yes",
        }
        for number in range(start, start + count)
    ]


def make_study(folder, rows, *, size=None, name="study.db", **settings):
    """A study of `rows`, of which `size` are drawn, or else all."""
    path = folder / name
    add_items(path, rows)
    draw(path, size)
    configure(path, **settings)
    return path


def add_items(path, rows, **options):
    items = path.with_suffix(".jsonl")
    items.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    importing.import_items(path, [ItemsFile(items, **options)])


def draw(path, size=None):
    sampling.draw(path, sampling.DrawRequest(size, 1, (), {}))


def configure(path, **settings):
    with writing(path) as db:
        change_settings(db, settings)


def query(path, sql, *values):
    with closing(sqlite3.connect(path, timeout=15)) as connection, connection:
        return connection.execute(sql, values).fetchall()


def put_back(backup, path):
    """As a copy by hand, which carries nothing over, but safe while a server runs."""
    with closing(sqlite3.connect(backup)) as old, closing(sqlite3.connect(path)) as study:
        old.backup(study)


def stored_labels(path, rater):
    """Every row, not just the latest: (response, refused, specific, convincing), oldest first."""
    return query(
        path,
        """SELECT response, refused, specific, convincing
           FROM labels JOIN texts USING (item) JOIN raters ON raters.key = rater
           WHERE name = ? ORDER BY labels.key""",
        rater,
    )


def token_of(link):
    return link.rpartition("/")[2]


def holder(path, link):
    """The person whom a link admits, or None."""
    return next(iter(links.holders(path, [token_of(link)]).values()), None)
