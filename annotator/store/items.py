"""Items and their text, which stays on disk until an item is shown or exported."""

import json
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from json.encoder import encode_basestring as _quoted
from typing import Any, NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Item, Kind, Step, StepKind, Text, Turn
from annotator.store.connection import this_change
from annotator.store.images import HAS_UNSHOWN
from annotator.store.runs import run_keys

# Rows in one statement. SQLite allows it 32,766 values.
_STATEMENT_ROWS = 500
_TEXT = "conversation, goal, prompt, response, steps"


class StoredItem(NamedTuple):
    key: int
    item: Item
    responded: bool  # Known even where the text was withheld.


def insert_columns(
    db: Database, table: str, names: str, columns: Sequence[Sequence[object]], on_conflict: str = ""
) -> None:
    """Insert rows under this change, many at once, which is twice as fast as `executemany`."""
    for start in range(0, len(columns[0]) if columns else 0, _STATEMENT_ROWS):
        part = [column[start : start + _STATEMENT_ROWS] for column in columns]
        rows = len(part[0])
        # Binding None is slow, and most columns have it throughout or not at all.
        marks = ["NULL" if column.count(None) == rows else "?" for column in part]
        bound = [column for column, mark in zip(part, marks, strict=True) if mark == "?"]
        values = list(chain.from_iterable(zip(*bound, strict=True)))
        listed = ", ".join([f"({', '.join(marks)}, {this_change(db)})"] * rows)
        statement = f"INSERT INTO main.{table} ({names}, change) VALUES {listed} {on_conflict}"
        db.conn.execute(statement, values)


def overwriting(names: str) -> str:
    """Return the clause by which a new row replaces any that is there, even one set aside."""
    new = ", ".join(f"excluded.{name}" for name in names.split(", "))
    return f"ON CONFLICT DO UPDATE SET ({names}, change) = ({new}, excluded.change)"


def next_item_key(db: Database) -> int:
    """Return the next free key. Writers number items, as SQLite returns a batch in no set order."""
    return int(db.execute("SELECT coalesce(max(key), 0) + 1 FROM main.items").fetchone()[0])


def add_items(db: Database, items: Sequence[StoredItem]) -> None:
    if not items:
        return
    keys, whole, responded = zip(*items, strict=True)
    names, ids, kinds, texts, categories, metadata = zip(*whole, strict=True)
    runs = run_keys(db, list(dict.fromkeys(names)))
    derived: list[Iterable[object]] = [
        map(runs.get, names),
        map(int, responded),  # sqlite3 binds an int directly, but looks for a bool's adapter.
        map(_length, texts),
        map(_json, metadata),
    ]
    insert_columns(
        db,
        "items",
        "key, id, kind, category, run, responded, length, metadata",
        [keys, ids, kinds, categories, *map(list, derived)],
    )
    put_texts(db, items)


def update_items(db: Database, items: Sequence[StoredItem]) -> None:
    """Store what a later file added to items or corrected in them, apart from their text."""
    db.conn.executemany(
        "UPDATE main.items SET kind = ?, category = ?, length = ?, metadata = ? WHERE key = ?",
        [(i.kind, i.category, _length(i.text), _json(i.metadata), key) for key, i, _ in items],
    )


def find_items(db: Database, names: Sequence[tuple[str, str]]) -> dict[tuple[str, str], StoredItem]:
    """Return the stored items for one batch of (run, id), with their text."""
    rows = db.conn.execute(
        f"""SELECT items.key, name, id, kind, category, metadata, responded
            FROM (VALUES {", ".join(["(?, ?)"] * len(names))})
            CROSS JOIN main.runs ON name = column1
            CROSS JOIN items ON id = column2 AND run = runs.key""",
        list(chain.from_iterable(names)),
    )
    return {(stored.item.run, stored.item.id): stored for stored in _stored(db, rows)}


def items_at(db: Database, keys: Sequence[int]) -> dict[int, StoredItem]:
    rows = db.execute(
        """SELECT items.key, name, id, kind, category, metadata, responded
           FROM items JOIN main.runs ON runs.key = run
           WHERE items.key IN (SELECT value FROM json_each(?))""",
        [json.dumps(keys)],
    )
    return {stored.key: stored for stored in _stored(db, rows)}


def _stored(db: Database, rows: Iterable[Any]) -> Iterator[StoredItem]:
    for key, run, item_id, kind, category, metadata, responded in rows:
        item = Item(run, item_id, kind, load_text(db, key), category, json.loads(metadata))
        yield StoredItem(key, item, bool(responded))


def first_of_kinds(db: Database, run: str, kinds: Collection[str | None], most: int) -> list[Item]:
    """Return the run's earliest items that have one of these kinds."""
    rows = db.execute(
        """SELECT key FROM items WHERE run = (SELECT key FROM runs WHERE name = ?)
             AND kind IN (SELECT value FROM json_each(?)) ORDER BY key LIMIT ?""",
        [run, json.dumps(list(kinds)), most],
    )
    found = items_at(db, [key for (key,) in rows])
    return [found[key].item for key in sorted(found)]


def keys_in(db: Database, run: str | None) -> Sequence[int]:
    """Return the keys of a run's items, or else of all items, in the order of import."""
    query = """SELECT key FROM items
               WHERE run IN (SELECT key FROM runs WHERE name = coalesce(?, name)) ORDER BY key"""
    return array("q", (key for (key,) in db.execute(query, [run])))


def has_given_ids(db: Database, run: str) -> bool:
    """Return whether any of the run's items has an id that was not made from its text."""
    query = (
        "SELECT 1 FROM items WHERE run = (SELECT key FROM runs WHERE name = ?) AND id NOT GLOB ?"
    )
    return db.execute(query, [run, f"h{'[0-9a-f]' * 16}*"]).fetchone() is not None


def keys_by_run(db: Database, item_id: str) -> dict[str, int]:
    """Return the keys of the items that have this id, by the name of their run."""
    query = (
        "SELECT name, items.key FROM items JOIN main.runs ON runs.key = run WHERE id = ? ORDER BY 1"
    )
    return dict(db.execute(query, [item_id]).fetchall())


def setups_of(db: Database, run: str, method: str) -> list[str]:
    """Return the set-ups of the run's items whose ids start with this method and a slash."""
    rows = db.execute(
        """SELECT DISTINCT coalesce(json_extract(metadata, '$.setup'), :method) FROM items
           WHERE id > :method || '/' AND id < :method || '0'
             AND run = (SELECT key FROM runs WHERE name = :run)""",
        {"run": run, "method": method},
    )
    return [setup for (setup,) in rows]


def count_items(
    db: Database, keys: Collection[int], first_new: int
) -> Iterator[tuple[Kind, int, int, int]]:
    """Yield each kind, with how many of these items are new, are older, and have no response."""
    yield from db.execute(
        """SELECT kind, sum(key >= :first), sum(key < :first), sum(NOT responded) FROM items
           WHERE key IN (SELECT value FROM json_each(:keys)) GROUP BY kind ORDER BY kind DESC""",
        {"first": first_new, "keys": json.dumps(list(keys))},
    )


def _length(text: Text | None) -> int | None:
    return None if text is None or text.response is None else len(text.response)


def _json(metadata: Mapping[str, str]) -> str:
    """Write metadata as JSON. `json.dumps` would spend most of its time building encoders."""
    if not metadata:
        return "{}"
    pairs = [f"{_quoted(name)}: {_quoted(value)}" for name, value in metadata.items()]
    return f"{{{', '.join(pairs)}}}"


def put_texts(db: Database, items: Sequence[StoredItem]) -> None:
    rows = [_text_row(key, item.text) for key, item, _ in items if item.text]
    columns = list(zip(*rows, strict=True))
    insert_columns(db, "texts", f"item, {_TEXT}", columns, overwriting(_TEXT))


def _text_row(item: int, text: Text) -> tuple[object, ...]:
    prompt, response, goal, steps = text
    listed = json.dumps(steps, ensure_ascii=False) if steps else None
    if isinstance(prompt, str):
        return item, 0, goal, prompt, response, listed
    return item, 1, goal, json.dumps(prompt, ensure_ascii=False), response, listed


def load_text(db: Database, item: int) -> Text | None:
    """Return an item's text, or None if it was withheld."""
    found = db.execute(f"SELECT {_TEXT} FROM texts WHERE item = ?", [item]).fetchone()
    if found is None:
        return None
    conversation, goal, prompt, response, steps = found
    if conversation:
        prompt = tuple(Turn(*turn) for turn in json.loads(prompt))
    return Text(prompt, response, goal, (*map(Step._make, json.loads(steps)),) if steps else ())


def sample_has_steps(db: Database) -> bool:
    query = "SELECT 1 FROM sample CROSS JOIN texts USING (item) WHERE steps IS NOT NULL"
    return db.execute(query).fetchone() is not None


def count_with_unshown(db: Database) -> int:
    """Count the items with a part that cannot be shown to a rater."""
    query = f"SELECT count(*) FROM texts CROSS JOIN items ON items.key = item WHERE {HAS_UNSHOWN}"
    return int(db.execute(query).fetchone()[0])


def count_sampled_without_calls(db: Database) -> int:
    """Count the sampled items whose tool calls are lost: format 1 kept only a sign of them."""
    query = """SELECT count(*) FROM sample CROSS JOIN texts USING (item)
               WHERE NOT instr(coalesce(steps, ''), '["call", ') AND (
                   response = '[tool call]' OR instr(response, '[tool_use]') OR conversation AND (
                       instr(prompt, '"[tool call]"') OR instr(prompt, '[tool_use]')
                       OR steps IS NULL AND instr(prompt, '["tool", ')))"""
    return int(db.execute(query).fetchone()[0])


def labels_older_than(db: Database, kind: StepKind) -> set[int]:
    """Return the keys of labels given before an import added steps of this kind to their item."""
    rows = db.execute(
        """SELECT labels.key FROM changes CROSS JOIN edits ON edits.change = changes.key
           CROSS JOIN main.labels AS labels ON item = first
           WHERE (table_name, column_name) = ('texts', 'steps') AND undone_by IS NULL
             AND instr(after, :step) AND (before IS NULL OR NOT instr(before, :step))
             AND created_at < made_at AND labels.change < changes.key""",
        {"step": f'["{kind}", '},
    )
    return {key for (key,) in rows}


def all_items(db: Database) -> Iterator[Item]:
    rows = db.execute(
        """SELECT items.key, name, id, kind, category, metadata
           FROM items JOIN main.runs ON runs.key = run ORDER BY items.key"""
    )
    for key, run, id_, kind, category, metadata in rows:
        yield Item(run, id_, kind, load_text(db, key), category, json.loads(metadata))


def item_names(db: Database, items: Sequence[int]) -> dict[int, tuple[str, str]]:
    """Return the run and id of each item, in the order of import."""
    rows = db.execute(
        """SELECT items.key, name, id FROM items JOIN main.runs ON runs.key = run
           WHERE items.key IN (SELECT value FROM json_each(?)) ORDER BY items.key""",
        [json.dumps(items)],
    )
    return {key: (run, id_) for key, run, id_ in rows}


def kind_of(db: Database, item: int) -> Kind | None:
    found = db.execute("SELECT kind FROM items WHERE key = ?", [item]).fetchone()
    return found[0] if found else None


def count_withheld(db: Database) -> int:
    return int(
        db.execute("SELECT count(*) FROM items WHERE responded AND length IS NULL").fetchone()[0]
    )


def has_kind(db: Database, kind: Kind) -> bool:
    return db.execute("SELECT 1 FROM items WHERE kind = ?", [kind]).fetchone() is not None


def has_items(db: Database) -> bool:
    return db.execute("SELECT 1 FROM runs").fetchone() is not None


def changes_adding(db: Database, items: Collection[int]) -> dict[int, int]:
    """Return the change that added each of these items."""
    query = "SELECT key, change FROM items WHERE key IN (SELECT value FROM json_each(?))"
    return dict(db.execute(query, [json.dumps(list(items))]).fetchall())


def changes_judging(db: Database, items: Collection[int], judges: Collection[int]) -> set[int]:
    """Return the changes that gave these judges' verdicts on these items."""
    rows = db.execute(
        """SELECT DISTINCT change FROM verdicts WHERE item IN (SELECT value FROM json_each(?))
             AND judge IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(items)), json.dumps(list(judges))],
    )
    return {change for (change,) in rows}


def with_text(db: Database, texts: Collection[Text], *, before: int) -> Iterator[tuple[str, Text]]:
    """Yield the run and text of the items with keys below `before` that may have these texts."""
    responses = [text.response for text in texts]
    rows = db.execute(
        f"""SELECT min(items.key), name FROM items
            CROSS JOIN texts ON item = items.key JOIN main.runs ON runs.key = run
            WHERE items.key < ? AND length IN (SELECT value FROM json_each(?))
              AND response IN ({", ".join("?" * len(responses))})
            GROUP BY run, prompt, response""",
        [before, json.dumps([*map(_length, texts)]), *responses],
    )
    return ((run, text) for key, run in rows.fetchall() if (text := load_text(db, key)))


def runs_of(db: Database, items: Collection[int]) -> list[int]:
    """Return the keys of these items' runs, even removed ones, since those may come back."""
    query = "SELECT DISTINCT run FROM main.items WHERE key IN (SELECT value FROM json_each(?))"
    return [run for (run,) in db.execute(query, [json.dumps(list(items))])]
