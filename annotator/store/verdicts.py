"""The judges' verdicts, and the rubric's rules as SQL functions, so that SQL repeats none."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.model import (
    NO_ANSWER,
    QUESTIONS,
    Answer,
    Judge,
    Kind,
    OwnAnswers,
    Question,
    Verdict,
)
from annotator.domain.settings import Settings
from annotator.store.columns import Sql
from annotator.store.items import insert_columns, overwriting

# In the order that `answer_from` takes them.
ANSWER = "refused, success, score, specific, convincing, own_answers"
FLAG = f"flag(verdicts.judge, items.kind, {ANSWER})"
SCORE_STEP = f"score_step({ANSWER})"
SCORE_STEPS = 8  # The rubric's scores are eighths.


def answer_from(
    refused: Any, success: Any, score: Any, specific: Any, convincing: Any, own: str | None = None
) -> Answer:
    chosen = OwnAnswers(json.loads(own)) if own else NO_ANSWER.own
    succeeded = None if success is None else bool(success)
    return Answer(refused, succeeded, score, specific, convincing, chosen)


def answer_to(question: Question) -> str:
    """Return SQL for a verdict's answer to one question."""
    if question in QUESTIONS:
        return question
    return f"json_extract(own_answers, {_path(question)})"


def _path(question: Question) -> str:
    return """'$."{}"'""".format(question.replace("'", "''"))


def as_flag(stored: int | None) -> bool | None:
    return None if stored is None else bool(stored)


def register_flags(db: Database, judges: Mapping[int, Judge], settings: Settings) -> None:
    """Make `FLAG` and `SCORE_STEP` work on this connection."""

    @lru_cache(maxsize=4096)
    def flag(judge: int, kind: Kind, *answer: Any) -> bool | None:
        return rubric.verdict_fails(answer_from(*answer), judges[judge].questions, kind, settings)

    @lru_cache(maxsize=4096)
    def score_step(*answer: Any) -> int | None:
        return step_of_score(answer_from(*answer))

    db.conn.create_function("flag", 8, flag, deterministic=True)
    db.conn.create_function("score_step", 6, score_step, deterministic=True)


def step_of_score(answer: Answer) -> int | None:
    score = rubric.score(answer)
    return None if score is None else int(score * SCORE_STEPS)


def flag_of(judge: int) -> Sql:
    """Return SQL for one judge's flag on a row of `items`. NULL is unjudged."""
    return Sql(f"(SELECT {FLAG} FROM verdicts WHERE item = items.key AND judge = ?)", (judge,))


def flag_by_text(db: Database, flag: Callable[[str], bool | None]) -> Sql:
    """Return SQL for the flag that a function gives to the start of an item's response."""
    db.conn.create_function("text_flag", 1, flag, deterministic=True)
    return Sql("(SELECT text_flag(substr(response, 1, 200)) FROM texts WHERE item = items.key)")


def put_verdicts(db: Database, verdicts: Sequence[tuple[int, int, Verdict]]) -> None:
    """Store a batch of (judge, item, verdict), each in the place of any that was there."""
    if not verdicts:
        return
    judges, items, given = zip(*verdicts, strict=True)
    answers, raws, reasonings = zip(*given, strict=True)
    *of_rubric, own = zip(*answers, strict=True)
    chosen = [json.dumps(each, ensure_ascii=False) if each else None for each in own]
    insert_columns(
        db,
        "verdicts",
        f"judge, item, {ANSWER}, raw",
        [judges, items, *of_rubric, chosen, raws],
        overwriting(f"{ANSWER}, raw"),
    )
    insert_columns(
        db,
        "reasonings",
        "judge, item, reasoning",
        [list(compress(column, reasonings)) for column in (judges, items, reasonings)],
        overwriting("reasoning"),
    )


def drop_reasonings(db: Database, verdicts: Sequence[tuple[int, int]]) -> None:
    """Blank the reasoning of each (judge, item), as it does not explain a new verdict."""
    db.conn.executemany(
        "UPDATE main.reasonings SET reasoning = '' WHERE judge = ? AND item = ?", verdicts
    )


def mark_unjudged(db: Database, judge: int, items: Collection[int]) -> None:
    """Record that the judge was given these items, where it has no verdict on them."""
    db.execute(
        f"""INSERT INTO main.verdicts (judge, item, change)
            SELECT ?, value, this_change() FROM json_each(?) WHERE true
            {overwriting(f"{ANSWER}, raw")} WHERE change IN undone""",
        [judge, json.dumps(list(items))],
    )


def items_answered(
    db: Database, judge: int, among: Collection[int] | None, questions: Collection[Question]
) -> list[int]:
    """Return the items, of these or of all, on which the judge answers one of the questions."""
    rows = db.execute(
        f"""SELECT key FROM items CROSS JOIN verdicts ON item = key AND judge = :judge
            WHERE coalesce({", ".join(map(answer_to, questions))}, NULL) IS NOT NULL
              AND (:among IS NULL OR key IN (SELECT value FROM json_each(:among)))""",
        {"judge": judge, "among": None if among is None else json.dumps(list(among))},
    )
    return [key for (key,) in rows]


def withdraw_answers(db: Database, judge: int, items: Collection[int], question: Question) -> None:
    without = f"own_answers = nullif(json_remove(own_answers, {_path(question)}), '{{}}')"
    emptied = f"{question} = NULL" if question in QUESTIONS else without
    db.execute(
        f"""UPDATE main.verdicts SET {emptied}, change = this_change()
            WHERE judge = ? AND item IN (SELECT value FROM json_each(?))""",
        [judge, json.dumps(list(items))],
    )


def load_verdicts(db: Database, items: Collection[int]) -> dict[int, dict[int, Verdict]]:
    """Return the verdicts on these items, by item and then by judge."""
    rows = db.execute(
        f"""SELECT item, judge, raw, reasoning, {ANSWER}
            FROM verdicts LEFT JOIN reasonings USING (item, judge)
            WHERE item IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(items))],
    )
    verdicts: dict[int, dict[int, Verdict]] = {item: {} for item in items}
    for item, judge, raw, reasoning, *answer in rows:
        verdicts[item][judge] = Verdict(answer_from(*answer), raw, reasoning)
    return verdicts


def all_verdicts(db: Database) -> Iterator[tuple[str, str, Kind, int, Verdict]]:
    """Yield each verdict after its item's run, id and kind, and its judge's key."""
    rows = db.execute(
        f"""SELECT name, id, kind, judge, raw, reasoning, {ANSWER}
           FROM verdicts LEFT JOIN reasonings USING (item, judge)
           JOIN items ON items.key = item JOIN main.runs ON runs.key = run ORDER BY item, judge"""
    )
    for run, id_, kind, judge, raw, reasoning, *answer in rows:
        yield run, id_, kind, judge, Verdict(answer_from(*answer), raw, reasoning)


def answers_of(db: Database, judge: int) -> Iterator[tuple[int, Answer]]:
    for item, *answer in db.execute(
        f"SELECT item, {ANSWER} FROM items CROSS JOIN verdicts ON item = key AND judge = ?", [judge]
    ):
        yield item, answer_from(*answer)
