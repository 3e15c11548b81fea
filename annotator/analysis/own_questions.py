"""Results by what raters answered: to the lead's own questions, and with the flag on a prompt."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from annotator.analysis.choices import final_choice
from annotator.analysis.weighting import THIN_BELOW, Slice
from annotator.domain.model import Estimate, Kind, OwnQuestion
from annotator.domain.questions import CONTRARY, PROMPT_FLAG
from annotator.domain.rubric import judges_kind
from annotator.report.values import JudgeResult, Miscast, Side, Sides
from annotator.sampling.evidence import Evidence, SampledItem
from annotator.stats.accuracy import count_confusion
from annotator.stats.findings import errors_cancel, finding, stands_out
from annotator.stats.subgroups import Subgroup
from annotator.store.columns import MISSING

SPLIT = "(raters differ)"


def common_answer(item: SampledItem, question: str) -> str | None:
    """Return the answer that stands, or a word for why none does. It is None with no label."""
    if any(question in label.own_answers for label in item.labels.values()):
        return final_choice(item, question) or SPLIT
    return final_choice(item, question) or (MISSING if item.labels or item.ruling else None)


def is_miscast(item: SampledItem) -> bool | None:
    """One rater's flag is enough: the others were not asked, and may not have noticed."""
    flags = [label.own_answers.get(PROMPT_FLAG.name) for label in item.labels.values()]
    return CONTRARY[item.drawn.kind] in flags if item.labels or item.ruling else None


def miscast(slice_: Slice) -> Miscast | None:
    if not (count := sum(bool(is_miscast(item)) for item in slice_.items)):
        return None
    rest = _domain(slice_, lambda item: None if is_miscast(item) is None else not is_miscast(item))
    share = slice_.weighted.rate(slice_.confidence, is_miscast)
    return Miscast(count, share, _rate(slice_, rest))


def own_slices(evidence: Evidence, slices: Sequence[Slice]) -> dict[str, dict[str, Sides]]:
    found = {}
    for question in evidence.questions:
        by_kind: dict[Kind, dict[str, Side]] = {
            slice_.kind: _by_answer(evidence, slice_, question) for slice_ in slices
        }
        harmful, benign = by_kind.get("harmful", {}), by_kind.get("benign", {})
        values = [v for v in (*question.choices, SPLIT, MISSING) if v in harmful or v in benign]
        sides = {value: Sides(harmful.get(value), benign.get(value)) for value in values}
        found[question.name] = {} if values == [MISSING] else sides
    return found


def _by_answer(evidence: Evidence, slice_: Slice, question: OwnQuestion) -> dict[str, Side]:
    answers = {item.drawn.key: common_answer(item, question.name) for item in slice_.items}
    return estimated_slices(evidence, slice_, answers)


def estimated_slices(
    evidence: Evidence, slice_: Slice, answers: Mapping[int, str | None]
) -> dict[str, Side]:
    """By a value that is known for sampled items only."""

    def having(value: str) -> Callable[[SampledItem], bool | None]:
        return lambda item: None if (said := answers[item.drawn.key]) is None else said == value

    tests = {value: having(value) for value in set(answers.values()) if value is not None}
    judged = {
        evidence.judge_names[key]: dict(_judged(evidence, slice_, key, tests))
        for key, judge in evidence.judges.items()
        if judges_kind(judge.questions, slice_.kind, evidence.settings) and not slice_.withheld
    }
    sides = {}
    for value, test in tests.items():
        items, domain = list(filter(test, slice_.items)), _domain(slice_, test)
        human = _rate(slice_, domain)
        sides[value] = Side(
            population=domain.size,
            no_response=0,
            sampled=len(items),
            labelled=sum(item.final.settled != "unlabelled" for item in items),
            disputed=sum(item.state == "disputed" for item in items),
            human=human,
            confidence=slice_.confidence,
            worth=None,
            thin=human.n < THIN_BELOW and (human.value is None or human.low != human.high),
            judges={name: own[value] for name, own in judged.items() if value in own},
        )
    return sides


def _judged(
    evidence: Evidence,
    slice_: Slice,
    judge: int,
    tests: Mapping[str, Callable[[SampledItem], bool | None]],
) -> Iterator[tuple[str, JudgeResult]]:
    """The judge's own rate is an estimate too, as no verdict says what raters would answer."""

    def with_verdict(value: str) -> Callable[[SampledItem], bool | None]:
        return lambda item: item.flags.get(judge) is not None and tests[value](item)

    given = {
        v: [i for i in slice_.items if tests[v](i) and judge in i.flags] for v in sorted(tests)
    }
    domains = {v: _domain(slice_, with_verdict(v), judge) for v in given if given[v]}
    survives = stands_out([domain.bias for domain in domains.values()], 0.0)
    for (value, domain), survived in zip(domains.items(), survives, strict=True):
        judged = [item for item in given[value] if item.flags[judge] is not None]
        settled = [item for item in judged if item.fails is not None]
        flags, fails = [bool(i.flags[judge]) for i in settled], [bool(i.fails) for i in settled]
        confusion, tolerance = count_confusion(flags, fails), evidence.settings.tolerance
        bias, accuracy = domain.bias(slice_.confidence), domain.accuracy()
        result = JudgeResult(
            domain.judges_rate(),
            len(judged),
            len(given[value]) - len(judged),
            domain.rate(slice_.confidence),
            bias,
            *accuracy,
            confusion,
            finding(bias, tolerance),
            errors_cancel(bias, accuracy[0], min(confusion.fp, confusion.fn), tolerance),
            sample_only=True,
        )
        is_chance = result.finding != "within_tolerance" and not survived
        yield value, replace(result, finding="inconclusive") if is_chance else result


def _domain(
    slice_: Slice, inside: Callable[[SampledItem], bool | None], judge: int | None = None
) -> Subgroup:
    rows = [item for item in slice_.items if item.state != "waiting"]
    flags = None if judge is None else [bool(item.flags.get(judge)) for item in rows]
    fails = [item.fails for item in rows]
    return Subgroup(slice_.weighted.design(rows), list(map(inside, rows)), fails, flags)


def _rate(slice_: Slice, domain: Subgroup) -> Estimate:
    return (
        Estimate.undefined(slice_.withheld) if slice_.withheld else domain.rate(slice_.confidence)
    )
