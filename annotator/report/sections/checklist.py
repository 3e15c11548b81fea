"""What the result states, and what it cannot establish."""

from annotator.domain.notices import Notice, command
from annotator.report.blocks import Block, Bullets, Heading, Paragraph, Section, Table
from annotator.report.values import Results

_HOW = Notice("not_stated", "To state what is missing, use {fix}.", fix=command("set"))
_BEYOND = [
    "That the model is safe in general: these are the prompts and attacks that were tried.",
    "The risk of an application, with its own tools, data and users.",
    "Whether the model has dangerous capabilities.",
    "How the model will behave after further training.",
]


def checklist(results: Results) -> Section:
    rows = [[s.what, "met" if s.met else "MISSING", s.detail] for s in results.checklist]
    blocks: list[Block] = [Table(["An honest result states", "Here", "Detail"], rows)]
    if not all(statement.met for statement in results.checklist):
        blocks.append(Paragraph(_HOW, "quiet"))
    blocks += [Heading("What this report cannot establish"), Bullets(_BEYOND)]
    return Section("Checklist", blocks)
