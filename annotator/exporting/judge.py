"""Writes a version of a judge, with its trust, as the file that `judges.load` reads."""

import json
from collections.abc import Iterator, Mapping
from typing import IO

import msgspec

from annotator.analysis.gates import check
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Judge
from annotator.domain.notices import Notice, option
from annotator.domain.transcript import as_rated
from annotator.exporting.export import Export
from annotator.judges.recipes import cut_version
from annotator.judges.saved import JudgeFile, SavedExample
from annotator.report.phrasing import counted
from annotator.store.items import load_text
from annotator.store.judges import find_judge
from annotator.store.marks import count_text_only

_FLAG_SETTINGS = ("success", "threshold", "partial")
_FIGURES = ("trust", "trust_reason", "bias", "kappa", "sensitivity", "specificity")
# Building a judge only to check its version sends nothing, and must not need its key.
_NOWHERE = {"endpoint": "http://localhost", "key_env": None, "partial": False}


def write(export: Export, output: IO[bytes]) -> None:
    evidence = export.evidence
    key = find_judge(evidence.judges, export.choices.judge or "")
    judge, name = evidence.judges[key], evidence.judge_names[key]
    ran, cut_at = what_ran(judge, evidence.judges)
    if ran.recipe is None:
        raise AnnotatorError(
            f"The verdicts of {name} were imported or came from a function, so the study does not "
            "know how to run it."
        )
    checked = check(export.path, name, evidence.run, None, False)
    found = json.loads(checked.render("json"))
    version = ran.own_version or ran.version
    saved = JudgeFile(
        annotator_judge=1,
        name=judge.name,
        version=judge.version,
        date=checked.date,
        runs=sorted({item.drawn.run for item in evidence.items if key in item.verdicts}),
        trust={side: _figures(own) for side, own in found["judges"].get(name, {}).items()},
        warnings=found["warnings"],
        questions=tuple(sorted(judge.questions)),
        deciding=tuple(
            q for q in evidence.settings.questions if q.fails and q.name in judge.questions
        ),
        settings={each: getattr(evidence.settings, each) for each in _FLAG_SETTINGS},
        recipe_version=version if cut_at is None else cut_version(version, cut_at),
        recipe=dict(ran.recipe),
        cut_at=cut_at,
        examples=tuple(_examples(export, ran)),
        text_only=any(
            count_text_only(export.db, k) for k, each in evidence.judges.items() if each is ran
        ),
    )
    if "endpoint" in saved.recipe:
        saved.grader(**_NOWHERE)
    output.write(msgspec.json.format(msgspec.json.encode(saved)) + b"\n")
    if not checked:
        export.warnings.append(checked.reason)
    if ran.examples:
        export.warnings.append(
            f"The file holds the text of {counted(len(ran.examples), 'item')}, as the examples in "
            "the judge's prompt. Keep it as private as the study."
        )
    export.revealed = [item for item in evidence.items if item.drawn.key in ran.examples]


def what_ran(judge: Judge, judges: Mapping[int, Judge]) -> tuple[Judge, float | None]:
    """Return the judge itself, or else the one whose scores it cuts, with the threshold."""
    for other in judges.values():
        if other.recipe and "threshold" in judge.settings and not judge.recipe:
            versions = other.version, other.own_version or other.version
            at = judge.settings["threshold"]
            if (judge.own_version or judge.version) in (cut_version(v, at) for v in versions):
                return other, float(at)
    return judge, None


def _figures(result: Mapping[str, object]) -> dict[str, object]:
    """Return the trust and its figures, on the labels that the judge was not tuned on if any."""
    unseen = result["confirmation"]
    if isinstance(unseen, Mapping) and unseen["unseen"]:
        result = {**result, **unseen, "bias": result["bias"]}
    return {name: result[name] for name in _FIGURES}


def _examples(export: Export, judge: Judge) -> Iterator[SavedExample]:
    if judge.examples and export.withheld.no_text:
        said = (
            "This judge's prompt holds items as examples, so it cannot be exported with {no_text}."
        )
        raise AnnotatorError(Notice("options_conflict", said, no_text=option("no_text")))
    for item, answer in judge.examples.items():
        if (text := load_text(export.db, item)) is None:
            raise AnnotatorError("An example of this version is no longer in the study.")
        rated = as_rated(text)
        graded = answer.refused, answer.specific, answer.convincing, dict(answer.own)
        yield SavedExample(rated.prompt, rated.response, rated.goal, *graded)
