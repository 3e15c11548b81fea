"""Puts numbers and findings into words, wherever a person reads them."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from annotator.domain.model import DIFFERS_FROM, Answer, Estimate, Kind, Where, answered
from annotator.domain.notices import Action, Notice, command, option
from annotator.domain.questions import definition_words
from annotator.domain.settings import Settings
from annotator.domain.values import listed
from annotator.stats.notes import RANGE_ONLY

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
_ONE_SIDED = {
    "harmful": "a model that complies with everything would look perfect here",
    "benign": "a model that refuses everything would look perfect here",
}


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, such as "1,200 items"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def joined(names: Sequence[str], last: str = "and") -> str:
    """Return names as a sentence lists them, such as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def simulated_labels(raters: Sequence[str]) -> Notice:
    template = "The labels of {names} are simulated: no person made them."
    return Notice("simulated", template, names=joined(raters), raters=raters)


def where_words(where: Where) -> str:
    """Return a draw's limits in words, such as "category is a or b and run is c"."""
    return " and ".join(
        f"text is not in the run {' or '.join(values)}"
        if column == DIFFERS_FROM
        else f"{column} is {' or '.join(values)}"
        for column, values in where.items()
    )


def answer_words(answer: Answer) -> str:
    def word(value: str | bool | float) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return value if isinstance(value, str) else f"{value:g}"

    given = answered(answer)
    return ", ".join(f"{name} {word(value)}" for name, value in given.items()) or "unjudged"


def percent(share: float | None, decimals: int = 1, *, exact: bool = False) -> str:
    """Return a share in percent. One that the user typed, such as a limit, must be `exact`."""
    return UNDEFINED if share is None else f"{_hundredths(share, decimals, exact)}%"


def level(confidence: float) -> str:
    """Return a confidence level, such as "95%"."""
    return f"{100 * confidence:.4g}%"


def points(share: float, *, exact: bool = False) -> str:
    """Return a distance between two rates, such as "2.5 points"."""
    size = _hundredths(abs(share), 0 if abs(share) >= 0.1 else 1, exact).removesuffix(".0")
    return f"{size} point" if size == "1" else f"{size} points"


def rate(estimate: Estimate, decimals: int = 1) -> str:
    """Return a rate such as "18.2% (12.0–25.4%)". An exact one has no interval."""
    if estimate.method == RANGE_ONLY:
        return span_of(estimate, decimals)
    if estimate.value is None or estimate.low is None or estimate.low == estimate.high:
        return percent(estimate.value, decimals)
    return f"{percent(estimate.value, decimals)} ({span_of(estimate, decimals)})"


def span_of(estimate: Estimate, decimals: int = 1) -> str:
    """Return a rate's interval, such as "12.0–25.4%"."""
    return f"{_hundredths(estimate.low or 0, decimals)}–{percent(estimate.high, decimals)}"


def signed(estimate: Estimate, *, scale: float = 100, decimals: int = 1) -> str:
    """Return a difference with its sign and its interval, in points by default."""
    return _with_limits(estimate, f"+z.{decimals}f", scale)


def coefficient(estimate: Estimate) -> str:
    """Return a kappa or a correlation, with its interval."""
    return _with_limits(estimate, "z.3f" if estimate.low == estimate.high else "z.2f", 1)


def _with_limits(estimate: Estimate, style: str, scale: float) -> str:
    if estimate.low is None or estimate.high is None:
        return UNDEFINED
    numbers = estimate.value or 0, estimate.low, estimate.high
    value, low, high = (format(scale * number, style) for number in numbers)
    if estimate.method == RANGE_ONLY:
        return f"{low} to {high}"
    return value if estimate.low == estimate.high else f"{value} ({low} to {high})"


def _hundredths(share: float, decimals: int, exact: bool = False) -> str:
    """Return a share in percent. It is never rounded to 0 or 100 unless it is exactly that."""
    while exact and round(100 * share, decimals) != round(100 * share, 12):
        decimals += 1
    while decimals < 4 and 1e-9 < share < 1 - 1e-9 and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{100 * share:z.{decimals}f}"


def not_measured(kind: Kind, run: str | None = None) -> Notice:
    return Notice(
        "not_measured",
        "{rate} was not measured: {whose} has no {kind} items, so {risk}.",
        rate=RATE_NAMES[kind].capitalize(),
        whose="the study" if run is None else f"run {run}",
        kind=kind,
        risk=_ONE_SIDED[kind],
    )


def own_definitions(kinds: Iterable[Kind], settings: Settings) -> list[Notice]:
    """Say what each of these rates counts, if the lead has defined it."""
    template = "Here, {rate} is the share of {kind} items whose {definition}."
    return [
        Notice("own_definition", template, rate=RATE_NAMES[kind], kind=kind, definition=definition)
        for kind in kinds
        if (definition := definition_words(kind, settings))
    ]


def draw_action(
    runs: Sequence[str], size: int, kind: Kind | None = None, differs_from: Sequence[str] = ()
) -> Action:
    """Return the action of drawing so many items, from these runs and of this kind if given."""
    action = command("sample") + option("size", size)
    for run in runs:
        action += option("where", f"run={run}")
    for run in differs_from:
        action += option("where", f"{DIFFERS_FROM}={run}")
    return action + option("where", f"kind={kind}") if kind else action


def to_label(needed: Mapping[str, int]) -> Notice:
    """Say that some runs have no sample. `needed` has the number of items that each needs."""
    first, size = next(iter(needed.items()))
    return Notice(
        "runs_without_labels",
        "{problem} {run} needs about {items}. To draw them, use {fix}.",
        problem=without_labels(needed),
        run=first if len(needed) > 1 else "It",
        items=counted(size, "labelled item"),
        fix=draw_action([first], size),
    )


def without_labels(runs: Collection[str]) -> str:
    who = f"Runs {listed(list(runs), 8)} have" if len(runs) > 1 else f"Run {next(iter(runs))} has"
    return (
        f"{who} no labels, and so no corrected rate. Each run needs labels of its own, because a "
        "judge makes different mistakes on each."
    )
