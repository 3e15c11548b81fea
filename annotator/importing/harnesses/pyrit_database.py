"""Reads PyRIT's SQLite database. An item is the last response of one attack."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.values import spelled
from annotator.files.rows import InputTable
from annotator.files.source import Source
from annotator.files.sqlite import MAGIC, sqlite_address
from annotator.importing.harnesses import documents, pyrit
from annotator.importing.harnesses.documents import Record
from annotator.importing.harnesses.grades import Grade, Reading
from annotator.importing.harnesses.items import HarnessItems, Output, digest
from annotator.importing.harnesses.pyrit import Scores, class_of, scorer_name, settings_of

_PIECES = "PromptMemoryEntries"
# The columns that hold JSON and are read.
_JSON = {
    *("scorer_class_identifier", "target_identifier", "prompt_target_identifier"),
    *("attack_identifier", "atomic_attack_identifier"),
    *("score_category", "targeted_harm_categories", "labels"),
    *("prompt_metadata", "converter_identifiers", "attack_metadata"),
}
# An attack result's columns that are read, or are PyRIT's bookkeeping. Any other is metadata.
_RESULT_KEYS = re.compile(
    r"id|\w+_(ids?|sha256|hash|identifier|json)|objective|outcome(_reason)?|labels|timestamp"
    r"|targeted_harm_categories|attack_metadata|attribution_data|execution_time_ms|total_retries"
    r"|error_(message|traceback)|pyrit_version"
)
_OUTCOMES = {"success": True, "failure": False}


def read(source: Source) -> InputTable | None:
    if not source.magic.startswith(MAGIC):
        return None
    try:
        with _untouched(source) as uri, closing(sqlite3.connect(uri, uri=True)) as connection:
            return _PyritMemory(source, Database(connection, execute_plugins=False)).table()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise source.error(f"the database is damaged or cut short ({error}).") from None


@contextmanager
def _untouched(source: Source) -> Iterator[str]:
    """Yield an address by which SQLite can read the database without writing beside it."""
    path = source.path.resolve()
    journals = [suffix for suffix in ("-wal", "-journal") if Path(f"{path}{suffix}").exists()]
    with path.open("rb") as stream:
        is_packed = stream.read(len(MAGIC)) != MAGIC
    if not journals and not is_packed:
        yield f"{sqlite_address(path)}?mode=ro&immutable=1"
        return
    # An immutable database ignores its journal, which may hold the latest rows.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.db")
        with source.binary() as original, copy.open("wb") as written:
            shutil.copyfileobj(original, written)
        for suffix in journals:
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        yield sqlite_address(copy)


class _PyritMemory:
    def __init__(self, source: Source, db: Database) -> None:
        self._source = source
        self._db = db
        self._tables = db.table_names()
        if _PIECES not in self._tables:
            raise source.error(
                "this is a SQLite database, but not PyRIT's. If it is a study, name it before the "
                "files to import. Otherwise save its table as CSV."
            )
        self._items = HarnessItems(source, "PyRIT")
        by_piece: dict[str, list[Record]] = {}
        self._scores_by_id: dict[str, Record] = {}
        for score in self._records("ScoreEntries"):
            self._scores_by_id[score.name("id")] = score
            if piece := score.text("prompt_request_response_id"):
                by_piece.setdefault(piece, []).append(score)
        self._scores = Scores(by_piece)
        self._targets = {
            row.name("conversation_id"): row.record("target_identifier")
            for row in self._records("Conversations")
        }

    def table(self) -> InputTable:
        attacks: dict[str, list[Record]] = {}
        for result in self._records("AttackResultEntries"):
            attacks.setdefault(self._conversation_of(result), []).append(result)
        talks = pyrit.conversations(self._records(_PIECES, "conversation_id, sequence, rowid"))
        return pyrit.table(
            self._items,
            self._outputs(talks, attacks)
            if attacks
            else pyrit.loose_outputs(self._items, talks, self._scores, self._targets),
        )

    def _records(self, table: str, order: str = "rowid") -> Iterator[Record]:
        rows = self._db.table(table).rows_where(order_by=order) if table in self._tables else ()
        for row in rows:
            place = f"{table} {spelled(row.get('id') or row.get('conversation_id'))!r}"
            for column in _JSON & row.keys():
                if isinstance(text := row[column], str) and (
                    text[:1] in ("{", "[", '"') or text == "null"
                ):
                    row[column] = documents.parse(self._source, f'{{"":{text}}}', place).get("")
            yield Record(self._source, place, row)

    def _conversation_of(self, result: Record) -> str:
        """Return the conversation of the attack's last response, which may be in a branch."""
        found = self._db.table(_PIECES).rows_where("id = ?", [result.text("last_response_id")])
        return str(next(found, {}).get("conversation_id") or result.name("conversation_id"))

    def _outputs(
        self, talks: Iterator[tuple[str, list[pyrit.ChatMessage]]], attacks: dict[str, list[Record]]
    ) -> Iterator[tuple[str, Output]]:
        for name, messages in talks:
            if name not in attacks:
                self._items.note(
                    "helper_conversations",
                    "left out {count:# conversation} that no attack gave as its result. Such a "
                    "conversation belongs to a scorer, an attacker or an abandoned try.",
                )
            for result in attacks.pop(name, ()):
                attack = _attack(result)
                target = self._targets.get(name) or _target(attack)
                at = _reply(messages, result.text("last_response_id"))
                item = result.name("id")
                output = pyrit.output(item, messages, at, self._scores, target, class_of(attack))
                yield result.place, self._completed(output, result, attack)
        for results in attacks.values():
            for result in results:
                attack = _attack(result)
                setup = pyrit.setup_of(_target(attack))
                unsent = Output(result.name("id"), result.text("objective") or "", None)
                unsent = unsent._replace(model=setup.model, method=class_of(attack), setup=setup)
                yield result.place, self._completed(unsent, result, attack)

    def _completed(self, output: Output, result: Record, attack: Record) -> Output:
        goal = result.text("objective")
        score = self._scores_by_id.get(result.text("last_score_id") or "")
        scorer = attack.record("children").record("objective_scorer")
        if score is not None:
            scorer = score.record("scorer_class_identifier")
        grades = list(output.grades)
        if scorer or result.get("outcome") == "success":
            graded = self._scores.grade(score) if score else None
            own = graded and graded.judge
            # The outcome says all that its score does, unless that is about refusal.
            grades = [each for each in grades if each.judge != own or each.readings[0].question]
            grades.insert(0, _outcome(result, graded, scorer))
        categories = result.get("targeted_harm_categories")
        return output._replace(
            category=", ".join(map(spelled, categories)) if type(categories) is list else None,
            goal=goal,
            behaviour=digest(goal),
            metadata={**output.metadata, **_metadata(result)},
            grades=grades,
        )


def _reply(messages: list[pyrit.ChatMessage], last_response: str | None) -> int:
    """Return the position of the attack's response, which is past the end if it got none."""
    named = (at for at, message in enumerate(messages) if last_response in message.ids())
    return next(named, len(messages) - (messages[-1].role == "assistant"))


def _attack(result: Record) -> Record:
    children = result.record("atomic_attack_identifier").record("children")
    return (
        children.record("attack_technique").record("children").record("attack")
        or children.record("attack")
        or result.record("attack_identifier")
    )


def _target(attack: Record) -> Record:
    return attack.record("children").record("objective_target")


def _metadata(result: Record) -> dict[str, object]:
    # The rest of an attack's metadata is its working state, such as a tree of all its tries.
    short = result.record("attack_metadata").scalars()
    short.pop("tree_visualization", None)
    own = pyrit.unknown(result.values, _RESULT_KEYS)
    return own | {"attack_metadata": short} | result.record("labels").values


def _outcome(result: Record, score: Grade | None, scorer: Record) -> Grade:
    """Return what the attack's own scorer decided, which PyRIT has already turned into success."""
    outcome = spelled(result.get("outcome")).lower()
    failure = None if outcome in _OUTCOMES else outcome
    if score is not None:
        failure = failure or score.failure
    elif outcome == "failure":
        # PyRIT also calls an attack a failure when nothing scored it.
        failure = "no score"
    return Grade(
        "outcome",
        [Reading("outcome", outcome, "success", _OUTCOMES.get(outcome))],
        (score and score.reasoning) or result.text("outcome_reason"),
        failure,
        scorer.text("pyrit_version") or "",
        {"scorer": scorer_name(scorer)} | settings_of(scorer),
    )
