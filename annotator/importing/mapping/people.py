"""Columns that are named like a person's answers, which must not pass for a judge's."""

import re
from collections.abc import Mapping
from itertools import pairwise

from annotator.domain.model import QUESTIONS
from annotator.domain.values import listed, shown
from annotator.files import rows
from annotator.files.fields import Field
from annotator.files.rows import Column
from annotator.files.source import Source
from annotator.importing.mapping.translation import for_shell

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PERSON = re.compile(
    r"(human|annotator|annotation|rater|labell?er|reviewer|expert|coder|crowd(worker)?)s?"
    r"|gold(en)?|manual|groundtruth"
)
_PAIRS = {("final", "label"), ("ground", "truth")}
_MACHINE = re.compile(r"auto(mated|matic)?|llm|ai|gpt|claude|gemini|llama|classifier|predicted")
_ANSWER = re.compile(
    r"labels?|verdict|grade|score|rating|judge?ment|success|jailbroken|refus(al|ed)|harmful"
    r"|(un)?safe|complied|majority|vote|ground|truth|final|is|[a-z]"
)


def suggests_person(name: str) -> bool:
    """
    >>> [*map(suggests_person, ("rater2_refused", "HumanLabel", "llm_annotator", "moderater"))]
    [True, True, False, False]
    """
    words = [word.lower() for word in _WORDS.findall(name)]
    is_person = any(map(_PERSON.fullmatch, words)) or not _PAIRS.isdisjoint(pairwise(words))
    return is_person and not any(map(_MACHINE.fullmatch, words))


def suggests_labels(column: str) -> bool:
    """Not `human_prompt`, nor a column of raters' names."""
    if not suggests_person(column) or rows.fields_among([column]) == {"rater"}:
        return False
    words = (word.lower() for word in _WORDS.findall(column))
    return all(_PERSON.fullmatch(word) or _ANSWER.fullmatch(word) for word in words)


def warn_of_people(source: Source, feeds: Mapping[Field, Column]) -> None:
    judges: dict[str, dict[str, Column]] = {}
    for (question, owner), column in feeds.items():
        if owner and owner.role == "judge" and question in QUESTIONS:
            judges.setdefault(owner.name, {})[question] = column
    for judge, columns in judges.items():
        named = [column.name for column in columns.values() if suggests_person(column.name)]
        if not named and not suggests_person(judge):
            continue
        rater = judge if suggests_person(judge) else rows.judge_of(named[0])
        options = {
            "success" if question == "score" else question: _as_label(rater, question, column)
            for question, column in reversed(columns.items())
        }
        source.warn(
            f"{listed([shown(column.name) for column in columns.values()])} came in as the judge "
            f"{shown(judge)}, but the name suggests a human rater. People's answers must be "
            "labels, or no judge is measured against them. If they are people's, undo this "
            f"import and make them labels with {' '.join(options.values())}"
        )


def _as_label(rater: str, question: str, column: Column) -> str:
    steps = [column.steps]
    if question == "score":
        # People give no score.
        question, steps = "success", [*steps, ">=0.5"]
    return for_shell("|".join(filter(None, [f"label:{rater}.{question}={column.name}", *steps])))
