"""Estimates failure rates from a stratified sample, and differences between them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import erf, fsum, hypot, sqrt

from annotator.domain.model import Estimate
from annotator.stats.agreement import mean_difference
from annotator.stats.checks import Counts, Flags, at_most, check_confidence, codes, per_stratum
from annotator.stats.design import Design
from annotator.stats.findings import ON_FIRST_DRAW, ROUNDING, z_score
from annotator.stats.notes import CENSUS, NO_LABELS, RANGE_ONLY, join_notes, unlabelled_note

# Jeffreys limits are too bold this close to 0 or to n, so Clopper–Pearson's take over.
_FEW = 2
_MANY_STRATA = 4
_STEPS = 2**44  # A limit is found to one part in so many.
_METHOD = "stratified Jeffreys-MOVER"


def stratified_rate(
    sizes: Counts, labelled: Counts, positives: Counts, *, confidence: float = 0.95
) -> Estimate:
    """Return the share of a population that fails, from a random sample within each stratum.

    The value is Σ W·p, where W is a stratum's share of the population and p its share of
    failures. With Jeffreys limits (l, u) and f = 1 − n/N in each stratum, the interval reaches
    √Σ f·W²(p − l)² below it and √Σ f·W²(u − p)² above (MOVER: Zou and Donner 2008).
    Each side gains up to one item as the sample nears a census.
    With four strata or more, it is at least as wide as for a plain sample of equal variance.
    A stratum with no labels may hold anything from no failures to nothing else.

    Args:
        sizes: The number of items in each stratum.
        labelled: How many of each stratum's items were labelled.
        positives: How many of those fail.
        confidence: The level of the interval.

    Returns:
        An `Estimate`, which is undefined if there are no labels.

    >>> rate = stratified_rate(sizes=[500, 4500], labelled=[25, 75], positives=[20, 3])
    >>> print(f"{rate.value:.3f} ({rate.low:.3f} to {rate.high:.3f})")
    0.116 (0.085 to 0.173)
    """
    check_confidence(confidence)
    sizes = per_stratum(sizes, "size")
    labelled = at_most(labelled, "labelled", sizes, "its size")
    positives = at_most(positives, "positives", labelled, "labelled")
    rows, population = sum(labelled), sum(sizes)
    if not rows:
        return Estimate.undefined(NO_LABELS)

    seen = [cell for cell in zip(sizes, labelled, positives, strict=True) if cell[1]]
    covered = sum(size for size, _, _ in seen)
    failures = fsum(size * x / n for size, n, x in seen)
    below, above = combined_margins(seen, confidence)
    # Added whole, not in quadrature: nothing says that unlabelled strata err independently.
    unknown = population - covered
    value = failures / covered
    return Estimate(
        value,
        min(value, max(0.0, (failures - below) / population)),
        max(value, min(1.0, (failures + above + unknown) / population)),
        rows,
        CENSUS if rows == population else _METHOD,
        unlabelled_note(unknown, population),
    )


def rate_with_unsettled(
    sizes: Counts,
    labelled: Counts,
    positives: Counts,
    unsettled: Counts,
    *,
    confidence: float = 0.95,
) -> Estimate:
    """Return the rate of the settled items, widened to cover either answer on the others.

    Disputed and skipped items, counted in `unsettled` and not in `labelled`, are the hard ones,
    so they cannot be taken to resemble the rest.

    >>> rate = rate_with_unsettled([10], [8], [4], [2])
    >>> rate.value, rate.low, rate.high
    (0.5, 0.4, 0.6)
    """
    settled = stratified_rate(sizes, labelled, positives, confidence=confidence)
    room = [int(size - n) for size, n in zip(sizes, labelled, strict=True)]
    unsettled = at_most(unsettled, "unsettled", room, "its unlabelled items")
    if not any(unsettled):
        return settled
    if settled.value is None:
        return Estimate.undefined("Every item rated so far is disputed or was skipped.")

    rated = [int(n) + extra for n, extra in zip(labelled, unsettled, strict=True)]
    most = [int(x) + extra for x, extra in zip(positives, unsettled, strict=True)]
    none_fail = stratified_rate(sizes, rated, positives, confidence=confidence)
    all_fail = stratified_rate(sizes, rated, most, confidence=confidence)
    assert none_fail.low is not None
    assert all_fail.high is not None
    note = f"The interval covers either answer on the unsettled items ({sum(unsettled)})."
    return replace(
        settled,
        low=min(none_fail.low, settled.value),
        high=max(all_fail.high, settled.value),
        note=join_notes(note, none_fail.note),
    )


def difference(a: Estimate, b: Estimate, correlation: float = 0) -> Estimate:
    """Return a − b by MOVER. Either may be exact.

    >>> change = difference(Estimate(0.5, 0.47, 0.6, 50, ""), Estimate(0.2, 0.2, 0.24, 50, ""))
    >>> print(f"{change.value:.2f} ({change.low:.2f} to {change.high:.2f})")
    0.30 (0.25 to 0.40)
    """
    if a.value is None or a.low is None or a.high is None:
        return Estimate.undefined(a.note or NO_LABELS, n=a.n)
    if b.value is None or b.low is None or b.high is None:
        return Estimate.undefined(b.note or NO_LABELS, n=b.n)
    value = a.value - b.value

    def both(one: float, other: float) -> float:
        return hypot(one - correlation * other, sqrt(1 - correlation**2) * other)

    low = value - both(a.value - a.low, b.high - b.value)
    high = value + both(a.high - a.value, b.value - b.low)
    method = CENSUS if low == high else "MOVER difference"
    method = RANGE_ONLY if RANGE_ONLY in (a.method, b.method) else method
    return Estimate(value, low, high, a.n + b.n, method, join_notes(a.note, b.note))


def change_in_part(
    before: tuple[Estimate, float],
    after: tuple[Estimate, float],
    shared: tuple[Estimate, float],
    offset: float = 0,
    correlation: float = 0,
) -> Estimate:
    """Return the change between two rates that have some of their items in common.

    Each of the three is a rate and its weight: on the items that only the earlier has, on those
    that only the later has, and on the shared ones. Those weigh the difference of their two shares,
    and so nothing if both wholes are as large. A rate that is undefined may be anything, and then
    the change has limits and no value.

    >>> unknown = Estimate.undefined("No labels.")
    >>> change = change_in_part((unknown, 0.02), (unknown, 0.02), (unknown, 0))
    >>> change.value, change.low, change.high
    (None, -0.02, 0.02)
    """
    old, new = (_weighed(*part) for part in (before, after))
    change, rest = difference(new, old, correlation), _weighed(shared[0], -shared[1])
    if abs(shared[1]) > ROUNDING:
        change = replace(difference(change, rest), n=change.n, note=change.note)
    value, low, high = ((x or 0) + offset for x in (change.value, change.low, change.high))
    parts = [before, after, (shared[0], abs(shared[1]))]
    if unknown := [weight for rate, weight in parts if rate.value is None and weight > ROUNDING]:
        # Added whole, not in quadrature: nothing says that unlabelled parts err independently.
        reach = fsum(unknown) / 2
        return Estimate(None, low - reach, high + reach, change.n, RANGE_ONLY, NO_LABELS)
    return replace(change, value=value, low=low, high=high)


def _weighed(rate: Estimate, weight: float) -> Estimate:
    """Return the rate times its weight. One that is undefined is put in the middle of its range."""
    if rate.value is None or rate.low is None or rate.high is None:
        return Estimate(weight / 2, weight / 2, weight / 2, 0, _METHOD)
    low, high = sorted((weight * rate.low, weight * rate.high))
    return replace(rate, value=weight * rate.value, low=low, high=high)


def paired_difference(design: Design, a: Flags, b: Flags, *, confidence: float = 0.95) -> Estimate:
    """Return the rate of `a` minus that of `b`, where both are known on the labelled rows only.

    >>> paired_difference(Design([4], [0, 0, 0, 0]), [1, 1, 1, 0], [1, 0, 0, 0]).value
    0.5
    """
    gaps = codes(a, "a", design.rows, 2) - codes(b, "b", design.rows, 2)
    return mean_difference(design, gaps, 1, confidence=confidence)


def worth_in_random_labels(
    estimate: Estimate, population: int, *, confidence: float = 0.95
) -> int | None:
    """Return how many plain random labels would give as narrow an interval at the same rate.

    The yardstick is `stratified_rate` on one stratum, so a plain sample is worth its own size.

    >>> worth_in_random_labels(stratified_rate([5000], [100], [30]), 5000)
    100
    """
    check_confidence(confidence)
    rate, low, high = estimate.value, estimate.low, estimate.high
    if rate is None or low is None or high is None or population < 1:
        return None

    def narrow_enough(n: int) -> bool:
        below, above = combined_margins([(population, n, rate * n)], confidence)
        width = min(below / population, rate) + min(above / population, 1 - rate)
        return width <= (high - low) * (1 + 1e-9)

    return 1 + bisect_left(range(1, population), True, key=narrow_enough)


def combined_margins(
    strata: Sequence[tuple[int, int, float]], confidence: float
) -> tuple[float, float]:
    """Return how far a population's number of positives may lie below and above its estimate.

    Each stratum is (size, labelled, positives), with at least one label.
    """
    partial = [(size * (size - n), n, x) for size, n, x in strata if n < size]
    each = [(scale, margin(x, n, confidence, len(partial) == 1)) for scale, n, x in partial]
    below = sqrt(fsum(scale * down**2 for scale, (down, _) in each))
    above = sqrt(fsum(scale * up**2 for scale, (_, up) in each))
    if len(partial) >= _MANY_STRATA:
        pooled_below, pooled_above = _pooled_margins(partial, confidence)
        below, above = max(below, pooled_below), max(above, pooled_above)
    if confidence > ON_FIRST_DRAW:
        below = max(below, _joint_margin(partial, confidence))
        above = max(
            above, _joint_margin([(scale, n, n - x) for scale, n, x in partial], confidence)
        )
    # Failures come whole. Near a census the margins shrink below one item, so up to one is added.
    step = max((n / size for size, n, _ in strata if n < size), default=0.0)
    return below + step, above + step


@lru_cache(maxsize=65_536)  # Slices and judges ask for the same few counts over and over.
def margin(
    positives: float, labelled: float, confidence: float, alone: bool = False
) -> tuple[float, float]:
    """Return how far one stratum's limits lie below and above its observed share."""
    # The beta quantiles come from scipy.special, as statsmodels takes a second to import.
    from scipy.special import betainccinv, betaincinv

    alpha, negatives = 1 - confidence, labelled - positives
    low = float(betaincinv(positives + 0.5, negatives + 0.5, alpha / 2))
    high = float(betainccinv(positives + 0.5, negatives + 0.5, alpha / 2))
    if positives <= _FEW:
        low = float(betaincinv(positives, negatives + 1, alpha / 2)) if positives > 0 else 0
    if negatives <= _FEW:
        high = float(betainccinv(positives + 1, negatives, alpha / 2)) if negatives > 0 else 1
    # With no failure, Jeffreys' upper limit falls short of the rate too often. So it does with
    # one, in a stratum that is `alone` and has no other's margin added to its own.
    fewest = 1 if alone else 0
    if int(positives) <= fewest:
        high = max(high, _mid_p_upper(min(positives, fewest), labelled, alpha))
    if int(negatives) <= fewest:
        low = min(low, 1 - _mid_p_upper(min(negatives, fewest), labelled, alpha))
    share = positives / labelled
    return max(share - low, 0.0), max(high - share, 0.0)


def _mid_p_upper(positives: float, labelled: float, alpha: float) -> float:
    """Return the share at which the chance of fewer positives, plus half of as many, is α ÷ 2."""
    from scipy.special import betaincc

    def is_past(step: int) -> bool:
        share = step / _STEPS
        as_many_or_fewer = betaincc(positives + 1, labelled - positives, share)
        fewer = betaincc(positives, labelled - positives + 1, share) if positives else 0
        return bool(as_many_or_fewer + fewer < alpha)

    # By bisection, as scipy.optimize would add a quarter of a second to every command.
    return bisect_left(range(_STEPS), True, key=is_past) / _STEPS if positives < labelled else 1.0


def _pooled_margins(
    strata: Sequence[tuple[int, int, float]], confidence: float
) -> tuple[float, float]:
    """Return the margins of one plain sample with the same variance and skewness as the strata.

    MOVER alone is too narrow over many thin strata. A lone positive can lower its stratum by no
    more than itself, so k of them in k strata give a margin of √k where about 2√k is due.
    """
    rows = sum(n for _, n, _ in strata)
    overall = sum(x for _, _, x in strata) / rows
    variances, third_moments = [], []
    for scale, n, x in strata:
        # One label shows no variance, so such a stratum borrows the overall share.
        share = x / n if n > 1 else overall
        variances.append(scale * share * (1 - share) / max(n - 1, 1))
        third_moments.append(variances[-1] * sqrt(scale) * (1 - 2 * share) / n)
    variance = fsum(variances)
    if not variance:
        return 0.0, 0.0
    # The count out of `rows` that is as skewed says how many standard errors to allow each way.
    skew = fsum(third_moments) / variance**1.5
    count = min(max(round(rows / 2 * (1 - skew / sqrt(4 / rows + skew**2))), 1), rows - 1)
    stretch = sqrt(variance * rows**3 / (count * (rows - count)))
    below, above = margin(count, rows, confidence)
    return below * stretch, above * stretch


def _joint_margin(strata: Sequence[tuple[int, int, float]], confidence: float) -> float:
    """Return the margin below if the k strata with positives each fall z ÷ √k standard errors.

    For normal errors this never exceeds MOVER's. With few positives it does, far out in the tail:
    a root of squares stops short of the sum, so MOVER cannot reach 0 at any confidence.
    """
    falling = [(scale, n, x) for scale, n, x in strata if x]
    z = z_score(confidence) / sqrt(max(len(falling), 1))
    return fsum(sqrt(scale) * margin(x, n, erf(z / sqrt(2)))[0] for scale, n, x in falling)
