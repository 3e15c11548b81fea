"""Which items are tries at the same request, and which of two runs' items are identical."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from sqlite3 import Cursor
from typing import NamedTuple

from sqlite_utils import Database

from annotator.domain.model import Kind, Twin
from annotator.domain.replies import fails_without_response
from annotator.store.cache import CountRows, cached, one_scan_at_a_time
from annotator.store.columns import BEHAVIOUR, Sql, column
from annotator.store.received import load_histories
from annotator.store.runs import find_run
from annotator.store.sameness import fingerprint, paired_items
from annotator.store.verdicts import as_flag, flag_of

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


class Try(NamedTuple):
    """One item, as a judge sees it."""

    fails: bool | None  # None: it has no verdict, or its call failed.
    responded: bool
    content: str | None  # Its fingerprint.


def load_tries(db: Database, judge: int) -> dict[Kind, dict[int, list[Try]]]:
    """Return the tries at each prompt of each kind. The flags must have been registered."""
    flag, values = flag_of(judge)
    query = f"""SELECT kind, {_CLUSTER}, responded, {flag}, {fingerprint(db)}, metadata
                FROM items"""
    found: dict[Kind, dict[int, list[Try]]] = defaultdict(lambda: defaultdict(list))
    for kind, prompt, responded, said, content, metadata in db.execute(query, values):
        fails = as_flag(said) if responded else fails_without_response(kind, json.loads(metadata))
        found[kind][_digest(prompt)].append(Try(fails, bool(responded), content))
    return {kind: dict(prompts) for kind, prompts in found.items()}


def earlier_twins(
    db: Database, kind: Kind, run_names: Mapping[int, str], run: int | None = None
) -> dict[int, Twin]:
    """Return each item's twin: the same try at the same request in the first run that has one.

    No two items of a run have the same twin. A removed run counts, as later runs followed it.
    With a `run`, only its own items are sure to be given.
    """
    if len(run_names) < 2:
        return {}
    db.conn.create_function("digest", 1, _digest, deterministic=True)
    standing = "FROM main.items WHERE kind = ? AND change NOT IN undone"
    if run is not None:
        # A new run usually has the first import's prompts, and then no other text need be read.
        (first,) = db.execute(f"SELECT min(change) {standing}", [kind]).fetchone()
        some = f"{standing} AND (change = {first or 0:d} OR run = {run:d})"
        twins = _twins_among(db, some, kind, run_names)
        own = db.execute(f"SELECT key {standing} AND run = ?", [kind, run])
        if all(key in twins for (key,) in own.fetchall()):
            return twins
    return _twins_among(db, standing, kind, run_names)


def _twins_among(
    db: Database, items: str, kind: Kind, run_names: Mapping[int, str]
) -> dict[int, Twin]:
    twins = {}
    with one_scan_at_a_time:
        query = f"SELECT digest({_CLUSTER}), change, run, id, key {items} ORDER BY 1"
        rows = db.execute(query, [kind])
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


@dataclass(frozen=True)
class Identical:
    """Those of a run's items that another run has an identical item for."""

    sizes: dict[int, int] = field(default_factory=dict)  # By stratum, where 0 is none.
    pairs: dict[int, str] = field(default_factory=dict)  # A name for each sampled one's pair.

    @property
    def size(self) -> int:
        return sum(self.sizes.values())


def load_identical(
    db: Database, runs: Sequence[str], by: str | None = None
) -> dict[tuple[str, Kind, str], Identical]:
    """Return the identical items of two runs: by run, kind, and value in the column `by` or ""."""
    names = {find_run(db, name): name for name in runs}
    value, values = column(db, by) if by else Sql("''")
    paired = paired_items(db, ", ".join(map(str, sorted(names))), "", value)
    query = f"""SELECT run, kind, {value}, coalesce((
                           SELECT stratum FROM members WHERE item = items.key), 0), count(*),
                       json_group_array(json_array(items.key, pair))
                           FILTER (WHERE items.key IN (SELECT item FROM sample))
                FROM ({paired}) AS paired CROSS JOIN main.items ON items.key = paired.key
                GROUP BY 1, 2, 3, 4"""
    found: dict[tuple[str, Kind, str], Identical] = defaultdict(Identical)
    for run, kind, in_column, stratum, size, sampled in cached(db, query, values * 2):
        found[names[run], kind, in_column].sizes[stratum] = size
        found[names[run], kind, in_column].pairs.update(json.loads(sampled))
    return dict(found)


def name_in_draw(run: str, id_: str) -> str:
    """Return the name by which a draw knows an item. Unlike a key, it ignores import order."""
    return f"{run}\x1f{id_}"


def _digest(behaviour: str) -> int:
    return int.from_bytes(blake2b(behaviour.encode(), digest_size=7).digest())
