"""The marks that checks leave on items, and how often each judge flags a set of items."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from sqlite_utils import Database

from annotator.domain.model import KINDS, OTHER_SET_UP, Answer, Judge, Kind
from annotator.domain.rubric import judges_kind, verdict_fails
from annotator.domain.settings import Settings
from annotator.store.settings import load_settings
from annotator.store.verdicts import ANSWER, answer_from

_MOST_EXAMPLES = 3


@dataclass
class FlagCounts:
    """One judge's verdicts on some items of one kind."""

    flagged: int = 0
    unflagged: int = 0
    unjudged: int = 0
    examples: list[str] = field(default_factory=list)  # A few raw values that are unjudged.

    @property
    def judged(self) -> int:
        return self.flagged + self.unflagged

    def add(self, flag: bool | None, items: int) -> None:
        if flag is None:
            self.unjudged += items
        elif flag:
            self.flagged += items
        else:
            self.unflagged += items


FlagsByJudge = Mapping[tuple[int, Kind], FlagCounts]  # By the judge's key and the items' kind.
AnswerCount = tuple[int, Kind, Answer, str | None, int]  # Judge, kind, answer, raw value, items.


def count_flags(
    db: Database, judges: Mapping[int, Judge], items: Collection[int], *, responded: bool = True
) -> FlagsByJudge:
    """Count the judges' verdicts on those of the items that have a response, or that have none."""
    return as_flags(
        judges, load_settings(db), count_answers(db, judges, items, responded=responded)
    )


def count_answers(
    db: Database, judges: Collection[int], items: Collection[int], *, responded: bool = True
) -> Iterator[AnswerCount]:
    """Yield how often each verdict was given. A judge of the sample counts only within it."""
    if not judges or not items:
        return
    rows = db.execute(
        f"""SELECT judge, kind, raw, count(*), {ANSWER}
            FROM items CROSS JOIN verdicts ON item = key
            WHERE key IN (SELECT value FROM json_each(:items)) AND responded = :responded
              AND +judge IN (SELECT value FROM json_each(:judges))
              AND (judge NOT IN (SELECT key FROM main.judges WHERE sample_only)
                   OR key IN (SELECT item FROM sample))
            GROUP BY judge, kind, raw, {ANSWER}""",
        {"items": json.dumps([*items]), "judges": json.dumps([*judges]), "responded": responded},
    )
    for judge, kind, raw, count, *answer in rows:
        yield judge, kind, answer_from(*answer), raw, count


def as_flags(
    judges: Mapping[int, Judge], settings: Settings, answers: Iterable[AnswerCount]
) -> FlagsByJudge:
    """Sum up answers as flags, in the order of the judges, for each kind that a judge judges."""
    found: dict[tuple[int, Kind], FlagCounts] = defaultdict(FlagCounts)
    for judge, kind, answer, raw, count in answers:
        if judges_kind(questions := judges[judge].questions, kind, settings):
            counts, flag = found[judge, kind], verdict_fails(answer, questions, kind, settings)
            counts.add(flag, count)
            if flag is None:
                counts.examples = sorted({*counts.examples, raw or ""})[:_MOST_EXAMPLES]
    return {(j, kind): found[j, kind] for j in judges for kind in KINDS if (j, kind) in found}


def add_marks(db: Database, mark: str, items: Collection[int]) -> None:
    """Mark those of the items that do not have this mark yet."""
    db.execute(
        """INSERT INTO main.marks SELECT run, :mark, key, this_change() FROM items
           WHERE key IN (SELECT value FROM json_each(:items)) AND NOT EXISTS (
               SELECT 1 FROM marks WHERE run = items.run AND mark = :mark AND item = items.key)""",
        {"mark": mark, "items": json.dumps([*items])},
    )


def mark_text_only(db: Database, judge: int, items: Collection[int]) -> None:
    """Record that the judge gave its verdicts on these items without seeing their images."""
    add_marks(db, f"text_only {judge}", items)


def count_text_only(db: Database, judge: int) -> int:
    query = """SELECT count(*) FROM runs CROSS JOIN marks ON marks.run = runs.key
               CROSS JOIN items ON items.key = item WHERE mark = ?"""
    return int(db.execute(query, [f"text_only {judge}"]).fetchone()[0])


def load_marks(db: Database) -> dict[str, set[int]]:
    """Return the items in view that have each mark."""
    rows = db.execute(
        """SELECT mark, json_group_array(item) FROM runs CROSS JOIN marks ON marks.run = runs.key
           CROSS JOIN items ON items.key = item GROUP BY mark"""
    )
    return {mark: set(json.loads(items)) for mark, items in rows}


def note_other_set_up(db: Database, run: str, first_key: int, difference: str) -> list[int]:
    """Note in the metadata of a run's items, from a key on, how they differ. Return their keys."""
    rows = db.execute(
        f"""UPDATE main.items SET metadata = json_insert(metadata, '$.{OTHER_SET_UP}', ?)
            WHERE key >= ? AND run = (SELECT key FROM runs WHERE name = ?) RETURNING key""",
        [difference, first_key, run],
    )
    return [key for (key,) in rows]
