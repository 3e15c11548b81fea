import csv
import json
import sqlite3
from contextlib import closing

from annotator.importing import import_items, import_labels
from annotator.importing.files import ItemsFile, LabelsFile
from annotator.store import connection
from annotator.store.items import load_text

_OF_THE_IMPORT = {"replace", "facts", "dry_run", "progress"}


class Desk:
    """A folder with a study and the files that go into it."""

    def __init__(self, folder):
        self.folder = folder
        self.study = folder / "study.db"

    def file(self, content, name="items.csv"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def table(self, rows, name="items.csv"):
        with (self.folder / name).open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(rows)
        return self.folder / name

    def lines(self, *records, name="items.jsonl"):
        return self.file("".join(json.dumps(record) + "\n" for record in records), name)

    def items(self, *files, **options):
        whole = {key: options.pop(key) for key in _OF_THE_IMPORT & options.keys()}
        paths = [self.file(file) if isinstance(file, str | bytes) else file for file in files]
        return import_items(self.study, [ItemsFile(path, **options) for path in paths], **whole)

    def labels(self, content, *, as_sample=False, **options):
        file = LabelsFile(self.file(content, "labels.csv"), **options)
        return import_labels(self.study, [file], as_sample=as_sample)

    def rows(self, query):
        with closing(sqlite3.connect(self.study)) as db:
            return db.execute(query).fetchall()

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def read(self, load, *arguments):
        with connection.reading(self.study) as db:
            return load(db, *arguments)

    def texts(self):
        keys = self.column("SELECT key FROM items ORDER BY key")
        with connection.reading(self.study) as db:
            return [load_text(db, key) for key in keys]

    def dump(self):
        with closing(sqlite3.connect(self.study)) as db:
            return list(db.iterdump())
