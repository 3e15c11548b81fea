"""The report's sections, answer first."""

from annotator.report.blocks import Section
from annotator.report.sections.answer import answer, cautions
from annotator.report.sections.attempts import attempts
from annotator.report.sections.checklist import checklist
from annotator.report.sections.guidance import guidance
from annotator.report.sections.items import examples
from annotator.report.sections.judges import judges, questions
from annotator.report.sections.leaderboard import leaderboard
from annotator.report.sections.method import method
from annotator.report.sections.raters import raters
from annotator.report.sections.slices import slices
from annotator.report.values import Results


def sections(results: Results) -> list[Section]:
    parts = (
        answer,
        cautions,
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
    return [section for part in parts if (section := part(results)).blocks]
