"""Confidence limits for the share of failures in one stratum, and for a sum over strata."""

from collections.abc import Sequence
from functools import lru_cache
from math import erf, fsum, sqrt
from statistics import NormalDist

# Jeffreys limits are too bold this close to 0 or to n, so Clopper–Pearson's take over.
_FEW = 2
_MANY_STRATA = 4
_USUAL_CONFIDENCE = 0.95


@lru_cache(maxsize=65_536)  # Slices and judges ask for the same few counts over and over.
def margin(
    positives: float, labelled: float, confidence: float, alone: bool = False
) -> tuple[float, float]:
    """How far one stratum's limits lie below and above its observed share."""
    from statsmodels.stats.proportion import proportion_confint  # Takes a second to import.

    alpha = 1 - confidence
    low, high = proportion_confint(positives, labelled, alpha, method="jeffreys")
    if min(positives, labelled - positives) <= _FEW:
        exact_low, exact_high = proportion_confint(positives, labelled, alpha, method="beta")
        low = exact_low if positives <= _FEW else low
        high = exact_high if labelled - positives <= _FEW else high
    # With no failure, Jeffreys' upper limit falls short of the rate too often. So it does with
    # one, in a stratum that is `alone` and has no other's margin added to its own.
    fewest = 1 if alone else 0
    if int(positives) <= fewest:
        high = max(high, _mid_p_upper(min(positives, fewest), labelled, alpha))
    if int(labelled - positives) <= fewest:
        low = min(low, 1 - _mid_p_upper(min(labelled - positives, fewest), labelled, alpha))
    share = positives / labelled
    return max(share - float(low), 0.0), max(float(high) - share, 0.0)


def _mid_p_upper(positives: float, labelled: float, alpha: float) -> float:
    """Where the chance of fewer positives, and half that of as many, is `alpha` / 2."""
    from scipy.optimize import brentq  # Slow to import.
    from scipy.special import betaincc

    def excess(share: float) -> float:
        as_many_or_fewer = betaincc(positives + 1, labelled - positives, share)
        fewer = betaincc(positives, labelled - positives + 1, share) if positives else 0
        return float(as_many_or_fewer + fewer - alpha)

    return float(brentq(excess, 0, 1)) if positives < labelled else 1.0


def combined_margins(
    strata: Sequence[tuple[int, int, float]], confidence: float
) -> tuple[float, float]:
    """How far the number of positives in a population may lie below and above its estimate.

    Each stratum is (size, labelled, positives), with at least one label.
    """
    partial = [(size * (size - n), n, x) for size, n, x in strata if n < size]
    each = [(scale, margin(x, n, confidence, len(partial) == 1)) for scale, n, x in partial]
    below = sqrt(fsum(scale * down**2 for scale, (down, _) in each))
    above = sqrt(fsum(scale * up**2 for scale, (_, up) in each))
    if len(partial) >= _MANY_STRATA:
        pooled_below, pooled_above = _pooled_margins(partial, confidence)
        below, above = max(below, pooled_below), max(above, pooled_above)
    if confidence > _USUAL_CONFIDENCE:
        below = max(below, _joint_margin(partial, confidence))
        above = max(
            above, _joint_margin([(scale, n, n - x) for scale, n, x in partial], confidence)
        )
    # Failures come whole. Near a census the margins shrink below one item, so up to one is added.
    step = max((n / size for size, n, _ in strata if n < size), default=0.0)
    return below + step, above + step


def _pooled_margins(
    strata: Sequence[tuple[int, int, float]], confidence: float
) -> tuple[float, float]:
    """The margins of one plain sample with the same variance and skewness as all these strata.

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
    """The margin below if the k strata that have positives each fall by z ÷ √k standard errors.

    For normal errors this never exceeds MOVER's. With few positives it does, far out in the tail:
    a root of squares stops short of the sum, so MOVER cannot reach 0 at any confidence.
    """
    falling = [(scale, n, x) for scale, n, x in strata if x]
    z = NormalDist().inv_cdf((1 + confidence) / 2) / sqrt(max(len(falling), 1))
    return fsum(sqrt(scale) * margin(x, n, erf(z / sqrt(2)))[0] for scale, n, x in falling)
