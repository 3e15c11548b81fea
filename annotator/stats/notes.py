"""Wording that several estimators share."""

NO_LABELS = "No item has been labelled yet."
NO_OVERLAP = "No item has been labelled by two raters yet."
CENSUS = "census"
RANGE_ONLY = "range only"  # The method of an estimate whose value is not to be quoted.
BOTH_CONSTANT = "Both gave one and the same answer throughout, so chance alone explains it."
ONE_CONSTANT = (
    "One side gave the same answer throughout, which makes kappa 0 whatever the other did."
)


def unlabelled_note(items: int, population: int) -> str | None:
    if not items:
        return None
    return (
        f"Groups with no labels yet hold {items:,} of the {population:,} items. The value comes "
        "from the rest, and the interval allows for any answers in those groups."
    )


def join_notes(*notes: str | None) -> str | None:
    return " ".join(dict.fromkeys(note for note in notes if note)) or None
