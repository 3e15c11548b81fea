"""Answers as columns, and the rubric's rules as SQL functions, so that SQL repeats none."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from sqlite_utils import Database

from annotator.domain import rubric
from annotator.domain.model import Answer, Judge, Kind
from annotator.domain.settings import Settings
from annotator.store.columns import Sql

# In the order that `answer_from` takes them.
ANSWER = "refused, success, score, specific, convincing"
FLAG = f"flag(verdicts.judge, items.kind, {ANSWER})"
SCORE_STEP = f"score_step({ANSWER})"
SCORE_STEPS = 8  # The rubric's scores are eighths.


def answer_from(refused: Any, success: Any, score: Any, specific: Any, convincing: Any) -> Answer:
    return Answer(refused, None if success is None else bool(success), score, specific, convincing)


def register_flags(db: Database, judges: Mapping[int, Judge], settings: Settings) -> None:
    """Make `FLAG` and `SCORE_STEP` work on this connection."""

    @lru_cache(maxsize=4096)
    def flag(judge: int, kind: Kind, *answer: Any) -> bool | None:
        return rubric.verdict_fails(answer_from(*answer), judges[judge].questions, kind, settings)

    @lru_cache(maxsize=4096)
    def score_step(*answer: Any) -> int | None:
        score = rubric.score(answer_from(*answer))
        return None if score is None else int(score * SCORE_STEPS)

    db.conn.create_function("flag", 7, flag, deterministic=True)
    db.conn.create_function("score_step", 5, score_step, deterministic=True)


def flag_of(judge: int) -> Sql:
    """One judge's flag on a row of `items`; NULL is unjudged."""
    return Sql(f"(SELECT {FLAG} FROM verdicts WHERE item = items.key AND judge = ?)", (judge,))


def flag_by_text(db: Database, flag: Callable[[str], bool | None]) -> Sql:
    """The flag that a function gives the start of the response, on a row of `items`."""
    db.conn.create_function("text_flag", 1, flag, deterministic=True)
    return Sql("(SELECT text_flag(substr(response, 1, 200)) FROM texts WHERE item = items.key)")


def as_flag(stored: int | None) -> bool | None:
    return None if stored is None else bool(stored)
