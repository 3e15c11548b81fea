"""Decides which items are identical: those that show a rater exactly the same thing."""

from hashlib import blake2b

from sqlite_utils import Database

# All that a rater is shown of an item. Whatever is added to that must be added here.
_SHOWN = "conversation, goal, prompt, response, steps"
# The steps have each image's digest. Metadata may name an image that the study does not hold.
_NAMED_IMAGES = """(SELECT group_concat(value) FROM json_each({item}.metadata)
                    WHERE key LIKE '%image%' OR key LIKE '%img%')"""
# Part of an item is unknown if it has no response, if a part cannot be shown, or if a filler such
# as "[redacted]" stands for its text. An item whose text was withheld has no row in `texts`.
_IS_KNOWN = """response IS NOT NULL AND prompt NOT IN ('', response)
               AND coalesce(steps, '') NOT GLOB '*[[]"unshown"*'"""


def fingerprint(db: Database, item: str = "items") -> str:
    """Return SQL for a value that identical items share, on a row of `items` under this name.

    It is NULL for an item that is identical to no other, because part of it is unknown. It is
    computed when it is needed, so that an import does not pay for it.
    """
    if not db.execute("SELECT 1 FROM pragma_function_list WHERE name = 'fingerprint'").fetchone():
        db.conn.create_function("fingerprint", -1, _digest, deterministic=True)
    return f"""(SELECT fingerprint({_SHOWN}, {_NAMED_IMAGES.format(item=item)})
                FROM texts
                WHERE texts.item = {item}.key AND {_IS_KNOWN})"""


def _digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def paired_items(db: Database, runs: str, in_other_run: str, within: str = "''") -> str:
    """Return SQL for the `key`, and a name for the `pair`, of items identical to another run's.

    Items pair off one to one, so a text that one run has three times and the other twice leaves
    one over. The arguments are SQL: the keys of the runs to read, whether a row's `run` is the
    other one (or "" if only two are read), and a value that both items of a pair must have.
    """
    others = "count(*) OVER alike - count(*) OVER (PARTITION BY content, value, run)"
    if in_other_run:
        others = f"count(*) FILTER (WHERE {in_other_run}) OVER alike"
    # The limit keeps SQLite from computing a fingerprint anew wherever it is used.
    return f"""SELECT key, content || ' ' || nth AS pair FROM (
                   SELECT key, content, {others} AS others,
                          row_number() OVER (PARTITION BY content, value, run ORDER BY id) AS nth
                   FROM (SELECT key, run, id, kind || {within} AS value,
                                {fingerprint(db)} AS content
                         FROM items WHERE run IN ({runs}) LIMIT -1)
                   WINDOW alike AS (PARTITION BY content, value)
               ) WHERE content IS NOT NULL AND nth <= others"""
