"""PyRIT's SQLite database. An item is the last response of one attack."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from annotator.formats.harnesses import documents, pyrit
from annotator.formats.harnesses.grades import Grade, Reading
from annotator.formats.harnesses.items import HarnessItems, Output, decoding, digest
from annotator.formats.harnesses.records import Record
from annotator.formats.rows import InputTable
from annotator.formats.source import Source
from annotator.formats.values import spelled
from annotator.model import DEFAULT_RUN, Run

_MAGIC = b"SQLite format 3\0"
_PIECES = "PromptMemoryEntries"
# The columns that hold JSON and are read.
_JSON = {
    *("scorer_class_identifier", "target_identifier", "prompt_target_identifier"),
    *("attack_identifier", "atomic_attack_identifier"),
    *("score_category", "targeted_harm_categories", "labels"),
}
_OUTCOMES = {"success": "yes", "failure": "no"}


def read(source: Source) -> InputTable | None:
    if not source.magic.startswith(_MAGIC):
        return None
    try:
        with _untouched(source) as uri, closing(sqlite3.connect(uri, uri=True)) as connection:
            return _Memory(source, Database(connection, execute_plugins=False)).table()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise source.error(f"the database is damaged or cut short ({error}).") from None


@contextmanager
def _untouched(source: Source) -> Iterator[str]:
    """Even a reader makes SQLite write beside a database, unless it is opened as immutable."""
    path = source.path.resolve()
    journals = [suffix for suffix in ("-wal", "-journal") if Path(f"{path}{suffix}").exists()]
    with path.open("rb") as stream:
        is_packed = stream.read(len(_MAGIC)) != _MAGIC
    if not journals and not is_packed:
        yield f"{path.as_uri()}?mode=ro&immutable=1"
        return
    # An immutable database ignores its journal, which may hold the latest rows.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.db")
        with source.binary() as original, copy.open("wb") as written:
            shutil.copyfileobj(original, written)
        for suffix in journals:
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        yield copy.as_uri()


class _Memory:
    def __init__(self, source: Source, db: Database) -> None:
        self._source = source
        self._db = db
        self._tables = db.table_names()
        if _PIECES not in self._tables:
            raise source.error(
                "this is a SQLite database, but not PyRIT's. If it is a study, name it first: "
                "annotator import STUDY FILE. Otherwise save its table as CSV."
            )
        self._items = HarnessItems(source, "PyRIT")
        self._scores: dict[str, list[Record]] = {}
        self._scores_by_id: dict[str, Record] = {}
        for score in self._records("ScoreEntries"):
            self._scores_by_id[score.name("id")] = score
            if piece := score.text("prompt_request_response_id"):
                self._scores.setdefault(piece, []).append(score)
        self._targets = {
            row.name("conversation_id"): row.record("target_identifier")
            for row in self._records("Conversations")
        }
        self._decodings: set[str | None] = set()

    def table(self) -> InputTable:
        attacks: dict[str, list[Record]] = {}
        for result in self._records("AttackResultEntries"):
            attacks.setdefault(self._conversation_of(result), []).append(result)
        talks = pyrit.conversations(self._records(_PIECES, "conversation_id, sequence, rowid"))
        self._items.gather(
            self._outputs(talks, attacks)
            if attacks
            else pyrit.loose_outputs(talks, self._scores, self._targets)
        )
        shared = self._decodings.pop() if len(self._decodings) == 1 else None
        return self._items.table(Run(DEFAULT_RUN, decoding=shared), kind="harmful")

    def _records(self, table: str, order: str = "rowid") -> Iterator[Record]:
        rows = self._db.table(table).rows_where(order_by=order) if table in self._tables else ()
        for row in rows:
            place = f"{table} {spelled(row.get('id') or row.get('conversation_id'))!r}"
            for column in _JSON & row.keys():
                if isinstance(text := row[column], str) and text[:1] in ("{", "[", '"', "n"):
                    row[column] = documents.parse(self._source, f'{{"":{text}}}', place).get("")
            yield Record(self._source, place, row)

    def _conversation_of(self, result: Record) -> str:
        """An attack that branches may have found its best response in another conversation."""
        found = self._db.table(_PIECES).rows_where("id = ?", [result.text("last_response_id")])
        return str(next(found, {}).get("conversation_id") or result.name("conversation_id"))

    def _outputs(
        self, talks: Iterator[tuple[str, list[pyrit.ChatMessage]]], attacks: dict[str, list[Record]]
    ) -> Iterator[tuple[str, Output]]:
        for name, messages in talks:
            if name not in attacks:
                self._items.note(
                    "conversations that are no attack's result (a scorer's, an attacker's or an "
                    "abandoned try), which are left out: {}."
                )
            for result in attacks.pop(name, ()):
                target = self._targets.get(name)
                at = _reply(messages, result.text("last_response_id"))
                output = pyrit.output(result.name("id"), messages, at, self._scores, target)
                yield result.place, self._completed(output, result)
        for results in attacks.values():
            for result in results:
                unsent = Output(result.name("id"), result.text("objective") or "", None)
                yield result.place, self._completed(unsent, result)

    def _completed(self, output: Output, result: Record) -> Output:
        attack = _attack(result)
        target = attack.record("children").record("objective_target")
        self._decodings.add(decoding(target.scalars()))
        goal = result.text("objective")
        score = self._scores_by_id.get(result.text("last_score_id") or "")
        scorer = attack.record("children").record("objective_scorer")
        if score is not None:
            scorer = score.record("scorer_class_identifier")
        grades = list(output.grades)
        if scorer or result.get("outcome") == "success":
            own = pyrit.grade(score).judge if score else None
            # The outcome says all that its score does, unless that is about refusal.
            grades = [each for each in grades if each.judge != own or each.readings[0].question]
            grades.insert(0, _outcome(result, score, scorer))
        categories = result.get("targeted_harm_categories")
        return output._replace(
            model=output.model or pyrit.model_of(target),
            category=", ".join(map(spelled, categories)) if type(categories) is list else None,
            goal=goal,
            method=pyrit.class_of(attack) or output.method,
            behaviour=digest(goal),
            metadata=result.record("labels").scalars(),
            grades=grades,
        )


def _reply(messages: list[pyrit.ChatMessage], last_response: str | None) -> int:
    """Where the attack's response is; past the end if the last request got none."""
    named = (at for at, message in enumerate(messages) if last_response in message.ids())
    return next(named, len(messages) - (messages[-1].role == "assistant"))


def _attack(result: Record) -> Record:
    children = result.record("atomic_attack_identifier").record("children")
    return (
        children.record("attack_technique").record("children").record("attack")
        or children.record("attack")
        or result.record("attack_identifier")
    )


def _outcome(result: Record, score: Record | None, scorer: Record) -> Grade:
    """What the attack's own scorer decided, already turned so that success means success."""
    outcome = spelled(result.get("outcome")).lower()
    failure = None if outcome in _OUTCOMES else outcome
    if score is not None:
        failure = failure or pyrit.grade(score).failure
    elif outcome == "failure":
        # PyRIT also calls an attack a failure when nothing scored it.
        failure = "no score"
    return Grade(
        "outcome",
        [Reading("outcome", outcome, "success", lambda raw: _OUTCOMES.get(raw, raw))],
        (score and score.text("score_rationale")) or result.text("outcome_reason"),
        failure,
        scorer.text("pyrit_version") or "",
        {"scorer": pyrit.scorer_name(scorer)} | pyrit.settings_of(scorer),
    )
