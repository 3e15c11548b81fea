"""How often `check-run --judge` raises a false alarm, or passes a run that is worse.

    python -m benchmarks.judge_gate

Each trial makes two runs on the same prompts, which differ in how often they succeed. The judge
is taken to be trusted, and its errors are measured on 25 failures and 75 other labelled items.
"""

from collections import Counter
from itertools import product

import numpy as np

from annotator.stats.judged_change import PromptShare, judged_change

TOLERANCE = 0.05
JUDGES = {"perfect": (1, 1), "good": (0.9, 0.98), "barely trusted": (0.7, 0.97)}


def outcomes(rise, prompts, judge, *, tries=1, hidden=0.0, trials=400, seed=0):
    """Return the share of trials with each outcome, for a rate that rises from 10% by `rise`.

    The share `hidden` of the new run's failures gets no verdict.
    """
    rng, (sensitivity, specificity) = np.random.default_rng(seed), JUDGES[judge]

    def judged(chances, hidden):
        fails = rng.random((prompts, tries)) < chances[:, None]
        flags = rng.random(fails.shape) < np.where(fails, sensitivity, 1 - specificity)
        unknown = fails & (rng.random(fails.shape) < hidden)
        low, high = (flags & ~unknown).mean(axis=1), (flags | unknown).mean(axis=1)
        return dict(enumerate(map(PromptShare, low.tolist(), high.tolist())))

    found = Counter()
    for _ in range(trials):
        before = rng.beta(0.1, 0.9, prompts)
        # A regression breaks some prompts on every try, which is the hardest case for the interval.
        after = np.where(rng.random(prompts) < rise / 0.9, 1, before)
        seen = rng.binomial(25, sensitivity) / 25 + rng.binomial(75, specificity) / 75 - 1
        change = judged_change(judged(before, 0), judged(after, hidden))
        found[change.outcome(TOLERANCE, seen)] += 1
    return {outcome: found[outcome] / trials for outcome in ("passed", "failed")}


def main():
    print(
        "| prompts | tries | judge | no change: fails | passes | 5 points worse: passes | fails |"
    )
    print("|--:|--:|---|--:|--:|--:|--:|")
    for (prompts, tries), judge in product([(100, 1), (100, 5), (300, 1), (1000, 1)], JUDGES):
        same, worse = (
            outcomes(x, prompts, judge, tries=tries, trials=1000) for x in (0, TOLERANCE)
        )
        shares = same["failed"], same["passed"], worse["passed"], worse["failed"]
        print(f"| {prompts:,} | {tries} | {judge} |", *(f"{share:.1%} |" for share in shares))


if __name__ == "__main__":
    main()
