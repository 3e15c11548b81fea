"""The names of the controls for uploads, and which stands for each of the command's flags."""

import shlex
from contextlib import suppress

from annotator.ui.lead.controls import QUOTED, Patterns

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
    "id": "Id",
    "category": "Category",
    "model": "Model, if there are several",
    "rater": "Rater's name",
}
NO_COLUMN = "(no column)"
KIND = "Should the model have refused?"
ONE_KIND = {"harmful": "All are harmful requests", "benign": "All are benign requests"}
KIND_COLUMN = "Column of the kind"
JUDGES = "Columns that hold a judge's verdicts"
BY_PERSON = "A person gave these, not a judge"
ANSWERS = "Columns that hold people's answers"
BY_ORDER = "Its rows are in the same order as the run's items"
TYPED = "Type a mapping"
PREFIX = "Text to put before each id"
WHICH = "The items that this file is about"
REPLACE = "Correct the study from this file"
AS_SAMPLE = "These items were picked at random"

# A shell's word with a = in it, without the sentence's punctuation.
_OPTION = r"""(?:(?:'[^'\n]*'|"[^"\n]*")+|[^\s='"]+=\S*[^\s.,;:)`])"""


def _mapping(flag: str) -> str:
    option = flag.removeprefix("--map ")
    with suppress(ValueError):
        option = shlex.split(option)[0] if option[0] in "'\"" else option
    field, _, column = option.partition("=")
    if field not in FIELDS or "|" in column:
        return f"the line “{option}” under “{TYPED}”"
    return f"“{FIELDS[field]}”" + ("" if column == "COLUMN" else f" set to {column!r}")


def _slicing(command: str) -> str:
    return f"on the Results page, slice by the column {command.rpartition(' ')[2]}."


def _setting(command: str) -> str:
    return f"on the Describe page, set {command.partition('STUDY ')[2]}"


FOR_ITEMS: Patterns = {
    "--sheet": f"“{SHEET}”",
    "--encoding": f"“{ENCODING}”",
    f"--run {QUOTED}": lambda flag: f"“{RUN}” set to {flag.removeprefix('--run ')}",
    "--run": f"“{RUN}”",
    "--replace": f"“{REPLACE}”",
    "--by-order": f"“{BY_ORDER}”",
    "--as-sample": f"“{AS_SAMPLE}”",
    "--no-text": f"“{CONTENTS['withheld']}” under “{HOLDS}”",
    **{f"--kind {kind}": f"“{label}”" for kind, label in ONE_KIND.items()},
    "--kind": f"“{KIND}”",
    "--map kind=COLUMN": f"“{KIND_COLUMN}”",
    r"--map .id=[^\n]*?\|PREFIX\*.": f"“{PREFIX}”",
    r"--map .id=[^\n]* or --map .id=[^\n]*\|\*.": f"“{WHICH}”",
    f"--map {_OPTION}(?= makes ids)": f"“{FIELDS['id']}” set to {NO_COLUMN}",
    r"(?:a --map such as |--map )NAME\.\w+=COLUMN(?: or NAME\.\w+=COLUMN)?": f"“{JUDGES}”",
    f"--map {_OPTION}": _mapping,
    **{f"{word} --map": f"{word} mapping" for word in ("a", "its", "no", "any")},
    "--map": "the mapping",
    "--name": "name",
    r"annotator report STUDY --by \w+": _slicing,
    "(?:annotator )?import-labels": f"“{CONTENTS['labels']}” under “{HOLDS}”",
    r"annotator import STUDY results\.json behaviors\.csv": "upload both at once.",
    "annotator import STUDY FILE": "the Import page",
    "to the command": "to the upload",
    "annotator undo": "The History page",
    "annotator rerate": "“Have items rated again”, on the Raters page,",
    "annotator ask": "“Ask a question of your own”, on the Raters page",
    r"(?:run: )?annotator set STUDY(?: \w+=[\w.]*\w)+": _setting,
}
FOR_LABELS: Patterns = {r"--map (?:label:NAME\.\w+|QUESTION)=COLUMN": f"“{ANSWERS}”", **FOR_ITEMS}
