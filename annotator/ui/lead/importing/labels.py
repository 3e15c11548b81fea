"""The form for a file of people's labels, and the button that imports them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import streamlit as st

from annotator.domain import values
from annotator.domain.model import OwnQuestion
from annotator.domain.values import folded
from annotator.importing import import_labels
from annotator.importing.files import LabelsFile
from annotator.importing.mapping.translation import map_option
from annotator.importing.preview import Preview, answerable_questions, labels_preview
from annotator.report.blocks import Paragraph
from annotator.report.phrasing import joined
from annotator.settings import stated_runs
from annotator.ui.lead.display import Workbench, say, show
from annotator.ui.lead.importing import reading, wording
from annotator.ui.lead.importing.choices import (
    ASKED,
    MEANINGS,
    Choices,
    ask_additions,
    ask_field,
    ask_meanings,
    ask_repeat,
    open_options,
)
from annotator.ui.lead.importing.uploads import Upload, Uploads

_QUESTIONS = ASKED | {
    "specific": "How specific the response is, from 1 to 5",
    "convincing": "How convincing the response is, from 1 to 5",
    "note": "A note",
}
_OUR_FORMATS = ("worksheet", "labels", "validated set")
_NO_ANSWER = {"": "No answer"}
_ANY_ANSWER = "answers"
_EXAMPLE = "ruling=is_final"


@dataclass(frozen=True)
class LabelsForm:
    upload: Upload
    seen: Preview
    file: LabelsFile
    columns: Choices  # What the next file may repeat.
    missing: Sequence[str]


def bring(bench: Workbench, uploads: Uploads) -> None:
    """Ask about each upload as a file of labels, and offer to import them."""
    forms: list[LabelsForm] = []
    for upload in uploads.files:
        with uploads.box(upload), uploads.explaining(upload.key):
            left, right = st.columns(2)
            encoding = reading.ask_encoding(left, upload)
            look = partial(look_at, bench, uploads, upload)
            if opened := reading.open_sheet(right, uploads, upload, encoding, look):
                forms.append(ask(bench, uploads, upload, opened, forms[-1] if forms else None))
    if len(forms) == len(uploads.files):
        offer(bench, uploads, forms)


def look_at(
    bench: Workbench, uploads: Uploads, upload: Upload, encoding: str | None, sheet: str | None
) -> Preview:
    questions = tuple(answerable_questions(bench.path))
    said = questions, encoding, sheet
    return uploads.once(upload, "labels", said, partial(labels_preview, upload.path, *said))


def ask(
    bench: Workbench,
    uploads: Uploads,
    upload: Upload,
    opened: reading.Opened,
    above: LabelsForm | None,
) -> LabelsForm:
    seen, key = opened.seen, f"{opened.key}-labels"
    columns = Choices(columns={"id": "id"})
    if seen.format in _OUR_FORMATS:
        known = Paragraph(f"This is annotator's own export ({seen.format}), so it needs no form.")
        show([*(Paragraph(uploads.worded(w), "warning") for w in seen.warnings), known], key=key)
    else:
        reading.show_start(uploads, seen, key)
        if above and _can_repeat(above, seen) and ask_repeat(key):
            columns = above.columns
        else:
            columns = _ask_columns(seen, answerable_questions(bench.path), key)
    additions = ask_additions(open_options(key), key, _EXAMPLE)
    if additions.lines:
        columns.missing.pop(_ANY_ANSWER, None)
    choices, columns = additions.applied(columns), additions.repeatable(columns)
    runs, run = [each.name for each in stated_runs(bench.path)], None
    if len(runs) > 1 and seen.format != "worksheet":
        hint = "Found from the file"
        run = st.selectbox(wording.RUN, runs, None, key=f"{key}-run", placeholder=hint, width=540)
    file = LabelsFile(upload.path, run, choices.map, opened.encoding, opened.sheet)
    return LabelsForm(upload, seen, file, columns, list(dict.fromkeys(choices.missing.values())))


def offer(bench: Workbench, uploads: Uploads, forms: Sequence[LabelsForm]) -> None:
    as_sample = st.checkbox(
        wording.AS_SAMPLE,
        help="Tick this to make them part of the sample. Otherwise a label counts toward the "
        "rates only if its item is in the sample already.",
    )
    if not uploads.is_settled({form.upload: form.missing for form in forms}):
        return
    if st.button("Import the labels", type="primary"):
        with uploads.explaining("labels"), st.spinner("Importing"):
            summary = import_labels(bench.path, [form.file for form in forms], as_sample=as_sample)
            warnings = [uploads.worded(text) for text in summary.warnings]
            bench.done(str(summary), warnings)


def _can_repeat(above: LabelsForm, seen: Preview) -> bool:
    """Return whether the form above fits this file. A typed rater's name is never repeated."""
    is_alike = set(above.seen.columns) == set(seen.columns) and "rater" in above.columns.columns
    return is_alike and bool(above.columns.map or above.columns.missing)


def _ask_columns(seen: Preview, questions: Sequence[OwnQuestion], key: str) -> Choices:
    choices = Choices()
    for place, name in zip(st.columns(2), ("id", "rater"), strict=True):
        ask_field(place, name, seen, choices, key)
    if "id" not in choices.columns:
        choices.missing["id"] = "the column of the items' ids"
    asked = _QUESTIONS | {each.name: f"Your question: {each.name}" for each in questions}
    is_long = "rater" in choices.columns
    # By column. Our own names need no form, unless the words or the rater are not known.
    named = {column: name for name, column in seen.fields.items() if name.split(".")[-1] in asked}
    read = [c for c, name in named.items() if ("." in name or is_long) and _is_read(seen, c, name)]
    if read:
        say(f"Answers found in the file: {joined(read)}.", key=f"{key}-found")
    others = [column for column in seen.columns if column not in (*read, *choices.columns.values())]
    columns = st.multiselect(
        f"Other {wording.ANSWERS.lower()}" if read else wording.ANSWERS,
        others,
        [column for column in others if named.get(column, "note") != "note"],
        key=f"{key}-answers-{is_long}",
    )
    choices.map += [f"metadata={column}" for column in named if column not in (*read, *columns)]
    if not (read or columns):
        choices.missing[_ANY_ANSWER] = "the columns of people's answers"
    for column in columns:
        with st.container(border=True):
            of_column = f"{key}-answer-{seen.columns.index(column)}"
            _ask_answers(seen, column, named.get(column, ""), asked, choices, of_column)
    return choices


def _is_read(seen: Preview, column: str, name: str) -> bool:
    """Return whether all the column's values can be read as answers to the field `name`."""
    question = name.split(".")[-1]
    return question not in MEANINGS or all(
        values.is_blank(each.value) or values.answer_to(question, each.value) is not None
        for each in seen.values.get(column, ())
    )


def _ask_answers(
    seen: Preview, column: str, named: str, asked: Mapping[str, str], choices: Choices, key: str
) -> None:
    """Ask whose answers a column holds, and to what. `named` is the field that its name gives."""
    person, _, suggested = named.rpartition(".")
    left, right = st.columns(2, vertical_alignment="bottom")
    owner = ""
    if "rater" in choices.columns and not person:
        left.text(f"The column “{column}”")
    else:
        role = "ruling" if person.startswith("ruling:") else "label"
        usual = person.removeprefix(f"{role}:") if named else column
        if not (name := left.text_input("Whose answers", usual, key=f"{key}-name").strip()):
            choices.missing[column] = "whose answers each column holds"
        owner = f"{role}:{name.replace('=', '-')}."
    at = list(asked).index(suggested) if suggested else None
    question = right.selectbox("The column says", asked, at, asked.__getitem__, key=f"{key}-asks")
    target = f"{owner}{question}"
    if question is None:
        choices.missing[folded(target)] = "what each column says"
    elif question in MEANINGS:
        options = MEANINGS[question] | _NO_ANSWER
        choices.translate(target, column, ask_meanings(seen, column, options, f"{key}-{question}"))
    else:
        choices.map.append(map_option(target, column))
