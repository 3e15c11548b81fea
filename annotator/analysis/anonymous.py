"""Takes the raters' names out of a report or a comparison. No figure is computed again."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from annotator.analysis.withholding import SHOWN_COLUMNS, WITHHELD, Withholding
from annotator.domain.model import LEAD, Estimate, Run
from annotator.domain.secrets import is_secret, without_secrets
from annotator.report.later import changed, later
from annotator.report.methods_paragraph import methods_paragraph
from annotator.report.report import Report, RunComparison
from annotator.report.values import (
    Agreement,
    GuidanceVersion,
    ItemDetail,
    JudgeResult,
    Provenance,
    Side,
)

_WORD = re.compile(r"[^\W\d_]{2,}")

_Sliced = TypeVar("_Sliced")


def anonymous_report(report: Report, withheld: Withholding) -> Report:
    questions = [*map(withheld.question, report.questions)]
    asked = [question.name for question in report.questions]
    anonymous = changed(
        report,
        attack_success=_side(report.attack_success, withheld),
        over_refusal=_side(report.over_refusal, withheld),
        raters=later(lambda: {q: _agreement(each, withheld) for q, each in report.raters.items()}),
        slices=later(lambda: _slices(report.slices, withheld, asked)),
        warnings=[*map(withheld.notice, report.warnings), *withheld.notices],
        strata=[replace(each, name=withheld.stratum(each.name)) for each in report.strata],
        runs=[Run(**without_secrets(vars(run))) for run in report.runs],
        judges={
            name: replace(judge, settings=dict.fromkeys(judge.settings, WITHHELD))
            for name, judge in report.judges.items()
        },
        provenance=_provenance(report.provenance, withheld),
        examples=[_example(item, withheld) for item in report.examples],
        guidance=_guidance(report.guidance, withheld),
        questions=questions,
        settings=replace(report.settings, questions=tuple(questions)),
    )
    return changed(anonymous, methods=later(lambda: methods_paragraph(anonymous)))


def anonymous_comparison(comparison: RunComparison, withheld: Withholding) -> RunComparison:
    return replace(
        comparison,
        warnings=[*map(withheld.notice, comparison.warnings), *withheld.notices],
        slices=_slices(comparison.slices, withheld),
        further={
            run: replace(change, slices=_slices(change.slices, withheld))
            for run, change in comparison.further.items()
        },
    )


def _guidance(versions: Sequence[GuidanceVersion], withheld: Withholding) -> list[GuidanceVersion]:
    """Withhold the guidance. Versions with the same words stay equal, as the report counts them."""
    first = {each.text: each.version for each in reversed(versions)}
    return [
        replace(each, text=each.text and withheld.guidance(each.text, first[each.text]))
        for each in versions
    ]


def _side(side: Side | None, withheld: Withholding) -> Side | None:
    def judge(result: JudgeResult) -> JudgeResult:
        if result.detail is None:
            return result
        kappas = _by_alias(result.detail.rater_kappa, withheld)
        return replace(result, detail=replace(result.detail, rater_kappa=kappas))

    return side and replace(
        side,
        judges={name: judge(result) for name, result in side.judges.items()},
        raters=side.raters and _agreement(side.raters, withheld),
    )


def _agreement(agreement: Agreement, withheld: Withholding) -> Agreement:
    pairs = []
    for pair in agreement.pairs:
        first, second = sorted(map(withheld.name, pair.raters))
        pairs.append(replace(pair, raters=(first, second)))
    return replace(
        agreement,
        pairs=sorted(pairs, key=lambda pair: pair.raters),
        lean=_by_alias(agreement.lean, withheld),
        against_rest=_by_alias(agreement.against_rest, withheld),
    )


def _by_alias(by_rater: Mapping[str, Estimate], withheld: Withholding) -> dict[str, Estimate]:
    """Key the figures by alias, and sort them so, since their order would hint at real names."""
    return {withheld.name(rater): by_rater[rater] for rater in sorted(by_rater, key=withheld.name)}


def _slices(
    slices: Mapping[str, Mapping[str, _Sliced]], withheld: Withholding, asked: Sequence[str] = ()
) -> dict[str, Mapping[str, _Sliced]]:
    """Withhold the columns that may name a rater. The figures need the others, which are shown."""
    shown = {}
    for number, (column, found) in enumerate(slices.items(), 1):
        if column in (*SHOWN_COLUMNS, *asked) or not _is_private(column, found, withheld):
            shown[column] = found
        else:
            name = f"column {number}" if _is_private(column, (), withheld) else column
            shown[name] = {f"withheld {n}": each for n, each in enumerate(found.values(), 1)}
    return shown


def _is_private(column: str, values: Collection[str], withheld: Withholding) -> bool:
    """Return whether the column holds a key, or any part of a rater's name in any sense."""
    cells = [column, *values]
    if is_secret(column) or without_secrets(cells) != cells:
        return True
    names = {name.casefold() for name in withheld.raters} - {LEAD}
    folded = [cell.casefold() for cell in cells]
    parts, text = set(_WORD.findall(" ".join(names))), " ".join(folded)
    # Two Latin letters are inside too many words, so they count only as a word of their own.
    is_inside = any(part in text for part in parts if len(part) > 2 or not part.isascii())
    return is_inside or bool(names.intersection(folded) or parts.intersection(_WORD.findall(text)))


def _provenance(origin: Provenance, withheld: Withholding) -> Provenance:
    simulated = sorted(map(withheld.name, origin.labels.simulated))
    return replace(
        origin,
        draws=[replace(draw, where=withheld.where(draw.where)) for draw in origin.draws],
        # A labels file, or its sheet or column, is often named after its rater, in any spelling.
        sources=[
            replace(source, name=withheld.files[source.name], options={})
            for source in origin.sources
        ],
        labels=replace(origin.labels, simulated=simulated),
        disclosures=[*map(withheld.notice, origin.disclosures)],
    )


def _example(item: ItemDetail, withheld: Withholding) -> ItemDetail:
    labels = sorted(map(withheld.label, item.labels), key=lambda label: (label.ruling, label.rater))
    verdicts = {judge: withheld.verdict(verdict) for judge, verdict in item.verdicts.items()}
    return replace(item, labels=labels, verdicts=verdicts)
