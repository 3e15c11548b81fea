"""The report's sections, answer first."""

from collections.abc import Callable, Iterable

from annotator.report.blocks import Section
from annotator.report.sections.answer import answer, bear_in_mind, brief_answer
from annotator.report.sections.guidance import guidance
from annotator.report.sections.items import examples
from annotator.report.sections.judges import judges
from annotator.report.sections.leaderboard import leaderboard
from annotator.report.sections.method import checklist, method
from annotator.report.sections.questions import questions
from annotator.report.sections.raters import raters
from annotator.report.sections.slices import attempts, slices
from annotator.report.values import Results

SectionWriter = Callable[[Results], Section]

BRIEF = (brief_answer, bear_in_mind)
FULL = (
    answer,
    bear_in_mind,
    checklist,
    leaderboard,
    judges,
    slices,
    attempts,
    raters,
    questions,
    examples,
    guidance,
    method,
)


def sections(results: Results, writers: Iterable[SectionWriter]) -> list[Section]:
    return [section for write in writers if (section := write(results)).blocks]
