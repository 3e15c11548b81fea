"""Gathers what a campaign's labels show, in the form that `stats.campaign` decides on."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlite_utils import Database

from annotator.analysis.judges import JudgeOnSlice
from annotator.analysis.raters import alpha_on_failure
from annotator.analysis.sides import judges_on
from annotator.analysis.trust import JudgeTrust, decide_trust
from annotator.analysis.weighting import THIN_BELOW, Slice, whole_slices
from annotator.domain.rubric import FinalLabel
from annotator.rating.shares import count_teams, owed_items
from annotator.sampling.evidence import Evidence, SampledItem, each_rating_once, gather
from annotator.stats.campaign import SMALLEST_STEP, Course, Holdup, Inquiry, Prospect, plan_step
from annotator.store.campaigns import Terms
from annotator.store.received import load_sender_counts
from annotator.store.runs import only_run, run_names
from annotator.store.shares import opted_out, skippers

_FOR_EACH_TEAM = 5  # A step's items. So a larger group of raters gets larger steps.


class Subject(NamedTuple):
    """One rate that a campaign is about, with the judges that matter for it."""

    run: str | None  # None: the pool.
    evidence: Evidence
    slice_: Slice
    judges: dict[str, JudgeOnSlice]
    room: int  # The items that this study can still draw.


@dataclass(frozen=True)
class Assessment:
    subjects: Sequence[Subject]
    courses: Sequence[Course]  # One for each subject.
    left: int  # The most items that may still be drawn.

    @property
    def forecast(self) -> int:
        """Return the further items that would likely decide every rate that is open."""
        return sum(course.forecast for course in self.courses)


def assess(db: Database, terms: Terms) -> Assessment:
    """Return where each of the campaign's rates stands, and the step that is due, if any."""
    subjects, owed, teams = list(subjects_of(db, terms)), owed_items(db), count_teams(db)
    is_early = sum(_count_unlabelled(each.slice_, owed) for each in subjects) > drawn_ahead(teams)
    if is_early:
        inquiries = [Inquiry((), len(each.slice_.sampled), holdup="labels") for each in subjects]
    else:
        declined = skippers(db).keys() | opted_out(db).keys()
        inquiries = [_inquiry(each, owed, declined) for each in subjects]
    left = items_left(subjects, terms.budget)
    smallest = max(SMALLEST_STEP, _FOR_EACH_TEAM * (teams + 1))
    return Assessment(subjects, plan_step(inquiries, left, smallest), left)


def drawn_ahead(teams: int) -> int:
    """Return how many items may still lack a label when the next step is drawn.

    Raters work on those while it is drawn, and so never wait for it.
    """
    return 2 * (teams + 1)


def subjects_of(db: Database, terms: Terms) -> Iterator[Subject]:
    """Yield each rate of each run, or of the pool.

    A run that was removed has none. Nor has a validated set, whose other items are the sender's.
    """
    names = run_names(db)
    for run in [names[key] for key in terms.runs if key in names] if terms.runs else [None]:
        with only_run(db, run):
            evidence = gather(db)
            slices, sent = whole_slices(db, evidence), load_sender_counts(db)
        for slice_ in slices:
            unsent = sum(
                each.unsent for each in sent if each.kind == slice_.kind and each.responded
            )
            room = min(slice_.room, slice_.population - len(slice_.sampled) - unsent)
            if slice_.kind in terms.kinds and slice_.population and (room or not unsent):
                judges = judges_on(evidence, slice_).items()
                chosen = {n: on for n, on in judges if not terms.judges or on.key in terms.judges}
                yield Subject(run if len(names) > 1 else None, evidence, slice_, chosen, room)


def count_sampled(subjects: Sequence[Subject]) -> int:
    return sum(len(each.slice_.sampled) for each in subjects)


def items_left(subjects: Sequence[Subject], budget: int) -> int:
    """Return the most items that may still be drawn."""
    room = sum(each.room for each in subjects)
    return max(min(budget - count_sampled(subjects), room), 0)


def _count_unlabelled(slice_: Slice, owed: Set[int]) -> int:
    """Count the items that a first label is expected on, from the screen or from a file."""
    newest = max((item.drawn.draw for item in slice_.sampled), default=0)
    unfinished = {item.drawn.key for item, at in slice_.pending if at.draw == newest}
    asked = (item for item in each_rating_once(slice_.sampled) if item.task.wanted)
    return sum(_awaits_label(item, owed | unfinished) for item in asked)


def _awaits_label(item: SampledItem, owed: Set[int]) -> bool:
    is_unlabelled = item.final.settled == "unlabelled"
    return is_unlabelled and (item.state == "waiting" or item.task.rated_as in owed)


def _inquiry(subject: Subject, owed: Set[int], declined: Set[int]) -> Inquiry:
    """Return the inquiry, supposing that the answers still to come agree with each judge."""
    run, evidence, slice_, judges, _ = subject
    items = slice_.sampled
    if slice_.never_open or not items:
        return Inquiry((), len(items), run, holdup="new_items")
    disputed = {item.drawn.key for item in items if item.state == "disputed"}
    unanswered = disputed | {item.drawn.key for item in items if _awaits_label(item, owed)}
    unfinished = [item for item in items if not item.task.is_finished]
    to_come: Holdup | None = None
    if disputed:
        to_come = "rulings"
    elif unanswered or any(item.task.rated_as in owed for item in unfinished):
        to_come = "labels"
    elif any(item.labels and item.task.rated_as not in declined for item in unfinished):
        to_come = "lone_raters"  # No rater owes those labels, but a file may still bring them.
    alpha, is_poor = alpha_on_failure(slice_.weighted, evidence.settings)
    # One early dispute is no reason to hold up the quicker rater.
    is_poor = is_poor and (alpha.n >= THIN_BELOW or not to_come)

    def trust_if(name: str, dissent: Set[int]) -> JudgeTrust:
        """Return the judge's trust if the answers to come agree with it, except on `dissent`."""
        key = judges[name].key
        supposed = _supposing(
            slice_,
            unanswered,
            lambda item: bool(item.flags.get(key)) != (item.drawn.key in dissent),
        )
        on = JudgeOnSlice(evidence, supposed, key)
        return decide_trust(evidence, supposed, {name: on}, is_poor)[name]

    trusts = {name: trust_if(name, set()) for name in judges}
    ranked = sorted(trusts.items(), key=lambda pair: -(pair[1].kappa.value or 0))
    prospects = [Prospect(name, t.trust, t.ground, t.labels_to_settle) for name, t in ranked]
    could_all_fail = bool(disputed and judges) and all(
        trust_if(name, disputed).trust == "not_trusted" for name in judges
    )
    return Inquiry(prospects, len(items), run, to_come, "rulings" if could_all_fail else None)


def _supposing(slice_: Slice, items: Set[int], fails: Callable[[SampledItem], bool]) -> Slice:
    """Return the slice as it would be with these items settled."""

    def settled(item: SampledItem) -> SampledItem:
        return replace(item, state="settled", final=FinalLabel("single", fails=fails(item)))

    supposed = [settled(i) if i.drawn.key in items else i.without_waiting() for i in slice_.sampled]
    return slice_.with_items(supposed)
