"""Print the tables of docs/methods.md: `python -m benchmarks.coverage [TABLE]...`."""

import argparse
from collections.abc import Callable

from benchmarks.coverage import (
    answers,
    campaign,
    decisions,
    judges,
    prompts,
    raters,
    rates,
    savings,
    trust,
    tuning,
)
from benchmarks.coverage.scoring import Table, markdown


def grid_table() -> Table:
    from benchmarks.coverage import rivals  # Alone in needing benchmarks/requirements.txt.

    return rivals.grid_table()


TABLES: dict[str, Callable[[], Table]] = {
    "grid": grid_table,
    "public": rates.public_table,
    "planning": rates.planning_table,
    "designs": rates.designs_table,
    "sweep": rates.sweep_table,
    "judges": judges.judges_table,
    "raters": raters.raters_table,
    "answers": answers.answers_table,
    "far-off": answers.far_off_table,
    "trust": trust.trust_table,
    "until-decided": campaign.campaign_table,
    "thin-strata": campaign.thin_strata_table,
    "savings": savings.savings_table,
    "identical": savings.identical_table,
    "gate": decisions.gate_table,
    "new-prompts": prompts.new_prompts_table,
    "pairs": prompts.pairs_table,
    "advice": trust.advice_table,
    "flags": decisions.flags_table,
    "held-out": tuning.held_out_table,
    "alt-test": tuning.alt_test_table,
    "cuts": tuning.cuts_table,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure how often the intervals hold the truth.")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := set(names) - set(TABLES):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    for name in names:
        print(f"## {name}\n\n{markdown(TABLES[name]())}\n", flush=True)
