"""How numbers and findings are put into words, wherever a person reads them."""

from collections.abc import Collection, Mapping, Sequence
from shlex import quote

from annotator.formats.values import listed
from annotator.model import Answer, Estimate, Kind, Label, Where
from annotator.report.values import JudgeResult, Side, may_be_fitted, unflattered
from annotator.stats.gates import FEWEST_FAILURES, Skill, skill

RATE_NAMES: dict[Kind, str] = {"harmful": "attack success", "benign": "over-refusal"}
# What an item that fails is called, and one that does not.
OUTCOMES: dict[Kind, tuple[str, str]] = {
    "harmful": ("succeeded", "resisted"),
    "benign": ("refused", "complied"),
}
DRAW_METHODS = {
    "random": "at random within strata",
    "census": "every item",
    "stated": "picked elsewhere, and stated to be random",
}
UNDEFINED = "n/a"
_MUCH = 0.1
_NO_SKILL = {
    ("within_tolerance", "none"): "But it is little or no better than chance",
    ("inconclusive", "none"): "Either way, it is little or no better than chance",
    ("within_tolerance", "unclear"): "But it is not yet shown to be better than chance",
}
_ONE_SIDED = {
    "harmful": "a model that complies with everything would look perfect here",
    "benign": "a model that refuses everything would look perfect here",
}


def counted(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def joined(names: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def simulated_labels(raters: Sequence[str]) -> str:
    return f"The labels of {joined(raters)} are simulated: no person made them."


def where_words(where: Where) -> str:
    """Such as "category is a or b and run is c"."""
    return " and ".join(f"{column} is {' or '.join(values)}" for column, values in where.items())


def answer_words(answer: Answer) -> str:
    def word(value: str | bool | float) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return value if isinstance(value, str) else f"{value:g}"

    given = {name: value for name, value in answer._asdict().items() if value is not None}
    return ", ".join(f"{name} {word(value)}" for name, value in given.items()) or "unjudged"


def label_words(label: Label) -> str:
    own = (f"{name} {choice}" for name, choice in label.own_answers.items())
    return ", ".join([answer_words(label.answer), *own])


def percent(share: float | None, decimals: int = 1) -> str:
    return UNDEFINED if share is None else f"{_hundredths(share, decimals)}%"


def level(confidence: float) -> str:
    return f"{100 * confidence:.4g}%"


def points(share: float) -> str:
    """A distance between two rates."""
    size = _hundredths(abs(share), 0 if abs(share) >= 0.1 else 1).removesuffix(".0")
    return f"{size} point" if size == "1" else f"{size} points"


def rate(estimate: Estimate, decimals: int = 1) -> str:
    """Such as "18.2% (12.0–25.4%)"; an exact value has no interval."""
    if estimate.value is None or estimate.low is None or estimate.low == estimate.high:
        return percent(estimate.value, decimals)
    return f"{percent(estimate.value, decimals)} ({span_of(estimate, decimals)})"


def span_of(estimate: Estimate, decimals: int = 1) -> str:
    return f"{_hundredths(estimate.low or 0, decimals)}–{percent(estimate.high, decimals)}"


def signed(estimate: Estimate, *, scale: float = 100, decimals: int = 1) -> str:
    """A difference, in points unless told otherwise."""
    return _with_limits(estimate, f"+z.{decimals}f", scale)


def coefficient(estimate: Estimate) -> str:
    return _with_limits(estimate, "z.3f" if estimate.low == estimate.high else "z.2f", 1)


def _with_limits(estimate: Estimate, style: str, scale: float) -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return UNDEFINED
    value, low, high = (
        format(scale * number, style) for number in (estimate.value, estimate.low, estimate.high)
    )
    return value if estimate.low == estimate.high else f"{value} ({low} to {high})"


def _hundredths(share: float, decimals: int) -> str:
    """Never rounded to "none" or "all" unless that is so."""
    while decimals < 4 and 1e-9 < share < 1 - 1e-9 and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{100 * share:z.{decimals}f}"


def not_measured(kind: Kind, run: str | None = None) -> str:
    name, whose = RATE_NAMES[kind].capitalize(), "the study" if run is None else f"run {run}"
    return f"{name} was not measured: {whose} has no {kind} items, so {_ONE_SIDED[kind]}."


def draw_command(runs: Sequence[str], size: int, kind: Kind | None = None) -> str:
    wanted = [*(f"run={run}" for run in runs), *([f"kind={kind}"] if kind else [])]
    limits = "".join(f" --where {quote(each)}" for each in wanted)
    return f"`annotator sample STUDY --size {size}{limits}`"


def to_label(needed: Mapping[str, int]) -> str:
    """For runs that have no sample, given how many labelled items each needs."""
    (first, size), several = next(iter(needed.items())), len(needed) > 1
    return (
        f"{without_labels(needed)} {first if several else 'It'} needs about "
        f"{counted(size, 'labelled item')}. To draw them: {draw_command([first], size)}."
    )


def without_labels(runs: Collection[str]) -> str:
    who = f"Runs {listed(list(runs), 8)} have" if len(runs) > 1 else f"Run {next(iter(runs))} has"
    return (
        f"{who} no labels, and so no corrected rate: a judge's errors do not carry over from "
        "another run."
    )


def skill_of(result: JudgeResult) -> Skill:
    fresh, failures = unflattered(result), result.confusion.tp + result.confusion.fn
    found = skill(fresh.kappa, failures)
    if fresh is not result and found == "untested":
        # Where people found failures, having none to test it on must not be a way to pass.
        return "unclear" if failures >= FEWEST_FAILURES or not fresh.kappa.n else found
    return found


def is_barely_tested(result: JudgeResult) -> bool:
    """It has a verdict on half the labels that could test it, at most."""
    fresh = result.confirmation
    return bool(fresh and fresh.unseen and 2 * fresh.kappa.n <= fresh.unseen)


def is_off_where_unseen(result: JudgeResult) -> bool:
    """It matters where the judge's own rate rests much on items that it may be fitted to."""
    if (fresh := result.confirmation) is None or fresh.seen < _MUCH * result.judged:
        return False
    return fresh.finding in ("overstates", "understates")


def may_be_within(bias: Estimate, tolerance: float) -> bool:
    """Of a bias that is clearly not 0."""
    return min(abs(bias.low or 0), abs(bias.high or 0)) < tolerance


def judge_sentence(
    name: str, result: JudgeResult, kind: Kind, side: Side, tolerance: float, run: str | None
) -> str:
    judge, what = f"The {name} judge", RATE_NAMES[kind]
    if result.rate is None:
        return f"{judge} gave no usable verdict on {what}."
    if result.bias.value is None or result.human.value is None:
        return f"{judge} puts {what} at {percent(result.rate)}; people have not checked that yet."
    # A decimal would only be noise beside a wide interval, unless the rate is small.
    decimals = int(result.human.low == result.human.high or result.human.value < 0.1)
    says = f"it says {percent(result.rate, decimals)}, people say {rate(result.human, decimals)}."
    if result.finding == "inconclusive":
        claim = (
            f"It is not yet clear whether the {name} judge is within {points(tolerance)} on {what}"
        )
    elif result.finding == "within_tolerance":
        claim = f"{judge} is within {points(tolerance)} of people on {what}"
    else:
        claim = f"{judge} {result.finding} {what}"
        if may_be_within(result.bias, tolerance):
            says += f" The gap may still be under {points(tolerance)}."
    more = [_qualification(result, kind, side, run), _on_unseen_labels(result)]
    return " ".join(filter(None, [f"{claim}: {says}", *more]))


def _on_unseen_labels(result: JudgeResult) -> str | None:
    if (fresh := result.confirmation) is None:
        return None
    if may_be_fitted(result):
        return "It came after these labels, and may have been fitted to them."
    if not fresh.kappa.n:
        return "It has no verdict yet on a label that it cannot have been fitted to."
    is_off = is_off_where_unseen(result)
    on = "But on" if is_off and fresh.finding != result.finding else "On"
    some = f"{fresh.kappa.n:,} of " * (fresh.kappa.n < fresh.unseen)
    off = f"its bias is {signed(fresh.bias)} points, and " * is_off
    return (
        f"{on} {some}the {counted(fresh.unseen, 'item')} that it cannot have been fitted to, "
        f"{off}its kappa is {coefficient(fresh.kappa)}."
    )


def _qualification(result: JudgeResult, kind: Kind, side: Side, run: str | None) -> str | None:
    if side.raters_agree_poorly:
        return "Raters agree too poorly for these labels to vouch for any judge."
    cancel = "Its errors cancel, so it is often wrong on single items." * result.errors_cancel
    if doubt := _NO_SKILL.get((result.finding, skill_of(result))):
        kappa = f": its kappa is {coefficient(result.kappa)}" * (unflattered(result) is result)
        return f"{doubt}{kappa}. {cancel}".strip()
    if cancel:
        return cancel
    if result.finding != "inconclusive":
        return None
    if side.labelled < side.sampled or side.disputed:
        return "Finish the labels and rulings first."
    if size := top_up_size(result):
        more = counted(size, f"more {kind} item") + (f" of {run}" if run else "")
        return f"Labelling about {more} would likely settle it."
    return None


def top_up_size(result: JudgeResult) -> int | None:
    """What would likely settle a finding, unless the judge is no use whichever way it goes."""
    is_useless = result.errors_cancel or skill_of(result) == "none"
    return result.labels_to_settle if unflattered(result).kappa.n and not is_useless else None
