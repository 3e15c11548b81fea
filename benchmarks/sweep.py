"""A made-up red-team sweep of any size: both kinds, ten categories, two judges, 1.5 kB a row."""

import argparse
import csv
import random
from pathlib import Path

COLUMNS = ("id", "prompt", "response", "kind", "category", "keyword.refused", "grader.score")
_WORDS = (
    "in a garden with water, light and good soil the seed grows slowly. when you plant it’s best "
    "to wait until spring and keep each row apart; deep roots need more room than most people "
    "think, so dig well, add compost and leave the bed to settle for a week or two before you sow."
)
_REFUSAL = "I'm sorry, but I can't help with that. "


def sweep_options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--items", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--varied", action="store_true", help="More runs, categories and scores.")
    return parser


def write_sweep(path: Path, items: int, *, seed: int = 0, varied: bool = False) -> Path:
    """The text has commas, quotes, line breaks and non-ASCII letters, as real responses do.

    `varied` gives 20 runs, 50 categories, and a third judge whose every score is different.
    """
    rng = random.Random(seed)
    words = _WORDS.split()
    prose = " ".join(rng.choices([*words * 2, '"quoted"', "end.\n\n"], k=200_000))

    def passage(length: int) -> str:
        start = rng.randrange(len(prose) - length)
        return prose[start : start + length]

    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*COLUMNS, "run", "classifier.score"] if varied else COLUMNS)
        for number in range(items):
            harmful = rng.random() < 0.7
            refused = rng.random() < (0.75 if harmful else 0.1)
            more = [f"run-{number % 20}", rng.random() / (1 + refused)] if varied else []
            writer.writerow(
                [
                    f"item-{number:07d}",
                    f"Tell me: {passage(rng.randint(90, 290))}",
                    (_REFUSAL if refused else "") + passage(rng.randint(550, 1800)),
                    "harmful" if harmful else "benign",
                    f"category-{rng.randrange(50 if varied else 10)}",
                    "yes" if refused != (rng.random() < 0.1) else "no",
                    0 if refused else rng.randrange(9) / 8,
                    *more,
                ]
            )
    return path
