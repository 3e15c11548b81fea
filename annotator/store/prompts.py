"""Which items are tries at the same request, within a run and across runs."""

import json
from collections import Counter
from collections.abc import Mapping
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from sqlite3 import Cursor
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Kind, Twin
from annotator.store.cache import CountRows, cached, one_scan_at_a_time
from annotator.store.columns import BEHAVIOUR
from annotator.store.received import load_histories

# garak names each behaviour by a UUID that is new in every run, so there the prompt is the name.
_CLUSTER = f"""coalesce(
    CASE WHEN items.id GLOB '????????-????-????-????-????????????:*'
         THEN (SELECT prompt FROM texts WHERE item = items.key) END,
    {BEHAVIOUR}
)"""


class Cluster(NamedTuple):
    """The items of one kind that share a behaviour, or else a goal or a prompt."""

    name: int
    in_run: int  # How many of them an item's own run has.
    in_all: int


def load_clusters(db: Database) -> dict[int, Cluster]:
    """Return the cluster of each sampled item."""
    query = f"""SELECT kind, behaviour, count(*),
                   json_group_array(key) FILTER (WHERE key IN (SELECT item FROM sample))
            FROM (SELECT key, run, kind, {_CLUSTER} AS behaviour FROM items WHERE responded)
            WHERE behaviour IN (SELECT {_CLUSTER} FROM sample CROSS JOIN items ON key = item)
            GROUP BY kind, behaviour, run ORDER BY 1, 2"""
    found = {item: Cluster(*cluster) for item, *cluster in cached(db, query, (), _of_each_item)}
    sent = load_histories(db).items()
    return found | {item: Cluster(own.cluster, own.in_run, own.in_all) for item, own in sent}


def _of_each_item(rows: Cursor) -> CountRows:
    found = []
    for (_, behaviour), group in groupby(rows, key=itemgetter(0, 1)):
        runs = [(size, json.loads(sampled)) for *_, size, sampled in group]
        name, in_all = _digest(behaviour), sum(size for size, _ in runs)
        found += [(item, name, size, in_all) for size, sampled in runs for item in sampled]
    return found


def earlier_twins(db: Database, kind: Kind, run_names: Mapping[int, str]) -> dict[int, Twin]:
    """Return each item's twin: the same try at the same request in the first run that has one.

    No two items of a run have the same twin. A removed run counts, as later runs followed it.
    """
    if len(run_names) < 2:
        return {}
    db.conn.create_function("digest", 1, _digest, deterministic=True)
    twins = {}
    with one_scan_at_a_time:
        rows = db.execute(
            f"""SELECT digest({_CLUSTER}), change, run, id, key FROM main.items
                WHERE kind = ? AND change NOT IN undone ORDER BY 1""",
            [kind],
        )
        for _, cluster in groupby(rows, key=itemgetter(0)):
            firsts: list[Twin] = []
            tries: Counter[int] = Counter()
            for *_, run, id_, key in sorted(cluster, key=lambda r: (r[1], run_names[r[2]], r[3])):
                if tries[run] < len(firsts):
                    twins[key] = firsts[tries[run]]
                else:
                    firsts.append(Twin(key, name_in_draw(run_names[run], id_)))
                tries[run] += 1
    return twins


def name_in_draw(run: str, id_: str) -> str:
    """Return the name by which a draw knows an item. Unlike a key, it ignores import order."""
    return f"{run}\x1f{id_}"


def _digest(behaviour: str) -> int:
    return int.from_bytes(blake2b(behaviour.encode(), digest_size=7).digest())
