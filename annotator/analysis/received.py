"""Whether a validated set's labels lead to the outcomes that the set itself gives."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product

from annotator.domain import rubric
from annotator.domain.settings import Settings
from annotator.domain.values import listed
from annotator.report.phrasing import counted
from annotator.sampling.evidence import Evidence

FITTED = (
    "The sender added {} after seeing labels. A judge that was tuned on them looks better here "
    "than it is, so go by the sender's report for those."
)


def sent_as_fitted(caveats: Iterable[str], judges: Iterable[str]) -> list[str]:
    """Those of the judges that a sender's caveats say may be fitted to the labels."""
    before, after = FITTED.split("{}")
    lists = [text[len(before) : -len(after)] for text in caveats if text.endswith(after)]
    return [name for name in judges if any(f" {listed([name])}," in f" {each}," for each in lists)]


_DECIDING = ("success", "threshold", "partial")
_STEPS_OF_A_SCORE = 8


def differing_settings(own: Settings, sent: Settings) -> str:
    """Those of the sender's that would change an outcome, as `annotator set` takes them."""
    differing = (name for name in _DECIDING if getattr(own, name) != getattr(sent, name))
    return " ".join(f"{name}={getattr(sent, name)}" for name in differing)


def differing_outcomes(evidence: Evidence, said: Mapping[int, bool]) -> str | None:
    """`said` has the set's outcome of each item that it settled."""
    items = [i for i in evidence.items if i.drawn.key in said and (i.labels or i.ruling)]

    def differing(settings: Settings) -> int:
        return sum(
            said[item.drawn.key]
            != rubric.final_label(
                [label.answer for label in item.labels.values()],
                item.ruling and item.ruling.answer,
                item.drawn.kind,
                settings,
            ).fails
            for item in items
        )

    if not (count := differing(own := evidence.settings)):
        return None
    fitting = next((each for each in _near(own) if not differing(each)), None)
    cause = (
        f"They all agree if you set {differing_settings(own, fitting)}."
        if fitting
        else "Labels or rulings differ from those that it was made with."
    )
    return (
        f"On {counted(count, 'item')}, the outcome here is not the one in the validated set, so "
        f"the rates differ from the sender's. {cause}"
    )


def _near(own: Settings) -> Iterator[Settings]:
    """Every way to decide an outcome, those that change least first."""
    steps = [step / _STEPS_OF_A_SCORE for step in range(1, _STEPS_OF_A_SCORE + 1)]
    thresholds = sorted({own.threshold, *steps}, key=lambda each: abs(each - own.threshold))
    found = [
        replace(own, threshold=threshold).changed({"success": success, "partial": partial})
        for threshold, success, partial in product(
            thresholds,
            ["complied", *(["score"] if own.scales == "on" else [])],
            ("refusal", "compliance"),
        )
    ]
    yield from sorted(found, key=lambda each: differing_settings(own, each).count("="))
