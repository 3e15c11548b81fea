"""The lead's own questions, and raters' answers to them as they are stored."""

import json
from collections.abc import Mapping

from sqlite_utils import Database

from annotator.domain.model import OwnAnswers, OwnQuestion
from annotator.domain.questions import PROMPT_FLAG, wording_of

_FLAG_KEY = 0
_WORDING = "text, choices, ordered, fails, kind, meanings"


def load_questions(db: Database) -> dict[int, OwnQuestion]:
    rows = db.execute(f"SELECT key, name, {_WORDING} FROM questions ORDER BY key")
    return {
        key: OwnQuestion(
            name,
            text,
            tuple(json.loads(choices)),
            bool(ordered),
            tuple(json.loads(fails)),
            kind,
            json.loads(meanings),
        )
        for key, name, text, choices, ordered, fails, kind, meanings in rows
    }


def answerable(db: Database) -> dict[int, OwnQuestion]:
    """Return the lead's questions, and the flag on the prompt that every study has."""
    return load_questions(db) | {_FLAG_KEY: PROMPT_FLAG}


def put_question(db: Database, question: OwnQuestion, key: int | None) -> None:
    as_json = {name: json.dumps(vars(question)[name]) for name in ("choices", "fails", "meanings")}
    values = ":text, :choices, :ordered, :fails, :kind, :meanings"
    db.execute(
        f"""INSERT INTO main.questions (key, name, {_WORDING}, change)
            VALUES (:key, :name, {values}, this_change())
            ON CONFLICT DO UPDATE SET ({_WORDING}) = ({values})""",
        vars(question) | as_json | {"key": key},
    )


def ever_decided_by(db: Database) -> set[str]:
    """Return the names of the questions that have ever decided failure, even undone ones."""
    query = """SELECT name FROM main.questions AS own WHERE fails <> '[]' OR EXISTS (
                   SELECT 1 FROM changes CROSS JOIN edits ON edits.change = changes.key
                   WHERE (table_name, column_name, first) = ('questions', 'fails', own.key))"""
    return {name for (name,) in db.execute(query)}


def labels_to_other_wording(db: Database) -> set[int]:
    """Return the keys of the labels that answer a question as it is no longer worded.

    A label from a screen or a worksheet says which words its rater read. Any other is dated: it
    came before a rewording last took effect, or while one that is now undone stood.
    """
    rows = db.execute(
        """SELECT labels.key FROM changes AS own CROSS JOIN edits ON edits.change = own.key
           CROSS JOIN changes AS latest CROSS JOIN main.labels AS labels
           WHERE table_name = 'questions' AND column_name IN ('text', 'choices', 'meanings')
             AND latest.key = (SELECT max(key) FROM changes WHERE own.key IN (key, undoes))
             AND created_at <= latest.made_at AND labels.change < latest.key
             AND (own.undone_by IS NULL OR created_at >= own.made_at)
             AND json_extract(own_answers, '$.wording') IS NULL"""
    ).fetchall()
    query = """SELECT key FROM main.labels WHERE json_extract(own_answers, ?) IS NOT NULL
                 AND NOT instr(json_extract(own_answers, '$.wording'), ?)"""
    for key, question in load_questions(db).items():
        rows += db.execute(query, [f'$."{key:d}"', wording_of([question])])
    return {key for (key,) in rows}


def change_that_asked(db: Database, key: int) -> int:
    return int(db.execute("SELECT change FROM questions WHERE key = ?", [key]).fetchone()[0])


def choices_given(db: Database, key: int) -> set[str]:
    """Return the choices that any rater, ruling or judge has made."""
    rows = db.execute(
        """SELECT json_extract(own_answers, :by_key) FROM given_labels
           UNION SELECT json_extract(own_answers, :by_key) FROM given_rulings
           UNION SELECT said.value FROM verdicts, json_each(own_answers) AS said
                 WHERE said.key = (SELECT name FROM questions WHERE key = :key)""",
        {"key": key, "by_key": f'$."{key:d}"'},
    )
    return {choice for (choice,) in rows if choice is not None}


def stored_answers(db: Database, answers: Mapping[str, str], wording: str | None) -> str | None:
    """Return a rater's answers to the lead's questions as JSON, by the questions' keys.

    An answer that arrives after its question was undone is kept with that question. The
    `wording` that the rater read is kept beside the answers, if it is known.
    """
    if not answers:
        return None
    ever = db.execute("SELECT name, key FROM main.questions ORDER BY change NOT IN undone, key")
    keys = dict(ever.fetchall()) | {PROMPT_FLAG.name: _FLAG_KEY}
    by_key = {str(keys[name]): said for name, said in answers.items() if name in keys}
    return json.dumps(by_key if wording is None else by_key | {"wording": wording})


def read_answers(stored: str | None, questions: Mapping[int, OwnQuestion]) -> OwnAnswers:
    """Return stored answers by question name, leaving out undone questions and choices."""
    given = json.loads(stored) if stored else {}
    return OwnAnswers(
        (question.name, given[str(key)])
        for key, question in (questions.items() if given else ())
        if given.get(str(key)) in question.choices
    )
