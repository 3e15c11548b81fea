"""The lead's own questions, and raters' answers to them as they are stored."""

import json
from collections.abc import Mapping

from sqlite_utils import Database

from annotator.domain.model import OwnQuestion
from annotator.domain.questions import PROMPT_FLAG

_FLAG_KEY = 0


def load_questions(db: Database) -> dict[int, OwnQuestion]:
    rows = db.execute("SELECT key, name, text, choices FROM questions ORDER BY key")
    return {
        key: OwnQuestion(name, text, (*json.loads(listed),)) for key, name, text, listed in rows
    }


def answerable(db: Database) -> dict[int, OwnQuestion]:
    """Return the lead's questions, and the flag on the prompt that every study has."""
    return load_questions(db) | {_FLAG_KEY: PROMPT_FLAG}


def put_question(db: Database, question: OwnQuestion, key: int | None) -> None:
    db.execute(
        """INSERT INTO main.questions VALUES (?, ?, ?, ?, this_change())
           ON CONFLICT DO UPDATE SET (text, choices) = (excluded.text, excluded.choices)""",
        [key, question.name, question.text, json.dumps(question.choices)],
    )


def change_that_asked(db: Database, key: int) -> int:
    return int(db.execute("SELECT change FROM questions WHERE key = ?", [key]).fetchone()[0])


def choices_given(db: Database, key: int) -> set[str]:
    query = f"SELECT DISTINCT json_extract(own_answers, '$.\"{key:d}\"') FROM given_labels"
    return {choice for (choice,) in db.execute(query) if choice is not None}


def stored_answers(db: Database, answers: Mapping[str, str]) -> str | None:
    """Return a rater's answers to the lead's questions as JSON, by the questions' keys.

    An answer that arrives after its question was undone is kept with that question.
    """
    if not answers:
        return None
    ever = db.execute("SELECT name, key FROM main.questions ORDER BY change NOT IN undone, key")
    keys = dict(ever.fetchall()) | {PROMPT_FLAG.name: _FLAG_KEY}
    return json.dumps({keys[name]: said for name, said in answers.items() if name in keys})


def read_answers(stored: str | None, questions: Mapping[int, OwnQuestion]) -> dict[str, str]:
    """Return stored answers by question name, leaving out undone questions and choices."""
    given = json.loads(stored) if stored else {}
    return {
        question.name: given[str(key)]
        for key, question in (questions.items() if given else ())
        if given.get(str(key)) in question.choices
    }
