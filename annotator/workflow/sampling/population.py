"""A study's items, as `stats.sampling` asks about them."""

from collections.abc import Sequence

from sqlite_utils import Database

from annotator.judges.substring import looks_like_refusal
from annotator.model import Answer, Kind, Where
from annotator.rubric import judges_kind, verdict_fails
from annotator.stats.sampling.strata import PHRASES, Population
from annotator.store import counts
from annotator.store.answers import flag_by_text, flag_of, register_flags
from annotator.store.columns import Sql, matches
from annotator.store.prompts import earlier_twins
from annotator.store.runs import names_in_draw, run_names
from annotator.store.sample import load_draws
from annotator.workflow.evidence import Evidence


def population(db: Database, evidence: Evidence, kind: Kind, where: Where) -> Population:
    register_flags(db, evidence.judges, evidence.settings)
    refusal, compliance = (
        verdict_fails(answer, {"refused"}, kind, evidence.settings)
        for answer in (Answer("yes"), Answer("no"))
    )

    def flags(judges: Sequence[int]) -> list[Sql]:
        phrases = flag_by_text(db, lambda text: refusal if looks_like_refusal(text) else compliance)
        return [phrases if key == PHRASES else flag_of(key) for key in judges]

    judged = counts.judged_counts(db, kind)
    return Population(
        kind,
        where,
        evidence.strata,
        len(load_draws(db)) + 1,
        {PHRASES: "refusal phrases", **evidence.judge_names},
        run_names(db),
        {
            key: judged.get(key, 0)
            for key, judge in evidence.judges.items()
            if judges_kind(judge.questions, kind) and not judge.sample_only
        },
        lambda judges: counts.count_groups(db, kind, flags(judges), matches(db, where)),
        lambda judges: counts.items_by_group(db, kind, flags(judges), matches(db, where)),
        lambda: earlier_twins(db, kind, names_in_draw(db)),
    )
