"""Takes a column JUDGE.QUESTION as verdicts, if it was imported before the question was asked."""

from sqlite_utils import Database

from annotator.domain.model import (
    NO_ANSWER,
    Judge,
    OwnQuestion,
    Verdict,
    answer_with,
    answered,
)
from annotator.domain.notices import Notice, option
from annotator.domain.questions import choice_in
from annotator.domain.values import folded, is_failure, shown
from annotator.files.fields import items_with
from annotator.report.phrasing import counted
from annotator.store import judges, verdicts
from annotator.store.columns import cells_in_runs_with, column_names
from annotator.store.items import runs_of
from annotator.store.restores import newest_label_before


def take_columns(db: Database, question: OwnQuestion) -> list[str]:
    """Make verdicts of the metadata that answers a new question, and say what was done."""
    parse, said = items_with([question.name]).parse, []
    for column in column_names(db):
        name, owner = parse(column) or ("", None)
        if name == question.name and owner and owner.role == "judge":
            judge = Judge(owner.name, owner.version, frozenset([name]))
            said.append(_take(db, column, question, judge))
    return said


def _take(db: Database, column: str, question: OwnQuestion, judge: Judge) -> str:
    cells = cells_in_runs_with(db, column)
    choices = {cell: choice_in(cell, question.choices) for cell in set(cells.values())}
    if odd := sorted(cell for cell in choices if not choices[cell] and not is_failure(cell)):
        return Notice(
            "column_not_taken",
            "The column {column} is not taken as a judge's answers, as {value} is not one of the "
            "choices. Import its file again, with {fix} if its values need translating.",
            column=shown(column),
            value=shown(odd[0]),
            fix=option("map", f"{column}={column}|VALUE:CHOICE,..."),
        )
    known = {folded(each.title): key for key, each in judges.load_judges(db).items()}
    key = known.get(folded(judge.title)) or judges.add_judge(db, judge)
    stored, given = verdicts.load_verdicts(db, cells), []
    for item, cell in cells.items():
        old = stored[item].get(key, Verdict(NO_ANSWER))
        answer = answer_with(answered(old.answer) | {question.name: choices[cell]})
        given.append((key, item, Verdict(answer, "; ".join(filter(None, [old.raw, cell])) or None)))
    judges.add_gradings(db, key, judge, runs_of(db, list(cells)), newest_label_before(db, judge))
    verdicts.put_verdicts(db, given)
    items = counted(len(cells), "item")
    return f"The column {shown(column)} is now the answer of the judge {judge.title} on {items}."
