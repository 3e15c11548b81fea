"""The names of the controls for uploads, and the control for each action that a notice offers."""

from annotator.domain.notices import Action, command, option
from annotator.importing.mapping.translation import with_map
from annotator.ui.lead.controls import Controls, words_for

HOLDS = "This file holds"
CONTENTS = {
    "items": "Prompts and responses",
    "verdicts": "Only verdicts, on items that you have",
    "withheld": "Verdicts whose text was withheld",
    "labels": "People's labels",
}
SHEET = "Sheet or list"
ENCODING = "Encoding"
RUN = "Name of the run"
FIELDS = {
    "prompt": "Prompt",
    "response": "Response",
    "image": "Image",
    "id": "Id",
    "category": "Category",
    "model": "Model, if there are several",
    "rater": "Rater's name",
}
NO_COLUMN = "(no column)"
KIND = "Are the requests harmful or benign?"
ONE_KIND = {"harmful": "All are harmful requests", "benign": "All are benign requests"}
KIND_COLUMN = "The column that says which"
JUDGES = "Columns that hold a judge's verdicts"
BY_PERSON = "A person gave these, not a judge"
ANSWERS = "Columns that hold people's answers"
BY_ORDER = "Its rows are in the same order as the run's items"
OPTIONS = "Options"
TYPED = "Type a mapping"
PREFIX = "Text to put before each id"
WHICH = "The items that this file is about"
REPLACE = "Correct the study from this file"
AS_SAMPLE = "These items were picked at random"


def _mapping(action: Action) -> str:
    """Return the control that gives one mapping. In advice, words in capitals are blanks."""
    if (line := action.options[0][1]) is None:
        return f"“{TYPED}” under “{OPTIONS}”"
    field, _, column = line.partition("=")
    if column.endswith("|PREFIX*"):
        return f"“{PREFIX}” under “{OPTIONS}”"
    if column == "COLUMN" and field.startswith(("QUESTION", "label:NAME.")):
        return f"“{ANSWERS}”"
    if column == "COLUMN" and field.startswith("NAME."):
        return f"“{JUDGES}”"
    if field not in FIELDS or "|" in column:
        return f"the line “{line}” in “{TYPED}” under “{OPTIONS}”"
    return f"“{FIELDS[field]}”" if column == "COLUMN" else f"“{FIELDS[field]}” set to {column!r}"


def _run(action: Action) -> str:
    name = action.options[0][1]
    return f"“{RUN}”" if name in (None, "NAME") else f"“{RUN}” set to {name!r}"


def _slicing(action: Action) -> str:
    if column := dict(action.options).get("by"):
        return f"the column {column} under {words_for(option('by'))}"
    return words_for(action)


CONTROLS: Controls = {
    option("sheet"): f"“{SHEET}”",
    option("encoding"): f"“{ENCODING}”",
    option("run"): _run,
    option("replace"): f"“{REPLACE}”",
    option("by_order"): f"“{BY_ORDER}”",
    option("as_sample"): f"“{AS_SAMPLE}”",
    option("no_text"): f"“{CONTENTS['withheld']}” under “{HOLDS}”",
    option("kind"): f"“{KIND}”",
    **{option("kind", kind): f"“{label}”" for kind, label in ONE_KIND.items()},
    option("map"): _mapping,
    with_map("kind=COLUMN"): f"“{KIND_COLUMN}”",
    command("report"): _slicing,
    command("import-labels"): f"“{CONTENTS['labels']}” under “{HOLDS}”",
}

# By code, the page's own sentence for a notice that lists mappings where the page has a menu.
SENTENCES = {
    "no_judge": f"no verdicts were found. If a column has them, choose it under “{JUDGES}”.",
    "ambiguous_ids": (
        "these ids also came in from {files}, so they fit more than one set of items. Say which it "
        f"is about, with “{WHICH}”."
    ),
    "other_verdict": (
        "the judge {judge} already has another verdict on {id}: {difference}. If this file is "
        "right, correct the study. To keep both verdicts, give the judge another name."
    ),
    "other_question": (
        "the column {column} was imported before with another meaning. If the new meaning is "
        "right, correct the study."
    ),
    "labels_as_metadata": (
        "the column {column!r} is kept as metadata, but its name suggests a human rater. To bring "
        f"its answers in as labels, choose it under “Other {JUDGES.lower()}”."
    ),
}
