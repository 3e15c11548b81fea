"""Says what the result states and what it cannot show, and how to reproduce it."""

from collections.abc import Iterable, Iterator, Mapping

from annotator.domain.notices import Notice, command
from annotator.report.blocks import Block, Bullets, Fold, Heading, Paragraph, Section, Table
from annotator.report.checklist import LAYERS
from annotator.report.phrasing import DRAW_METHODS, RATE_NAMES, counted
from annotator.report.values import Results, StratumResult, measured

_HOW = Notice("not_stated", "To state what is missing, use {fix}.", fix=command("set"))
_LEFT_OUT = "The paragraph has only what the study records. The checklist shows what is missing."
_BEYOND = [
    "That the model is safe in general: these are the prompts and attacks that were tried.",
    "The risk of an application, with its own tools, data and users.",
    "Whether the model has dangerous capabilities.",
    "How the model will behave after further training.",
]
_COVERS = (
    "A corrected rate is what these raters would have reached had they labelled every item in the "
    "study. Its interval allows for which items happened to be sampled. The interval on new "
    "prompts also allows for which prompts happened to be tried. Neither covers prompts of another "
    "sort, or mistakes that the raters share."
)
_NOT_STATED = "not stated"
_MOST_STRATA = 20


def checklist(results: Results) -> Section:
    rows = [[s.what, "met" if s.met else "MISSING", s.detail] for s in results.checklist]
    blocks: list[Block] = [Table(["An honest result states", "Here", "Detail"], rows)]
    if not all(statement.met for statement in results.checklist):
        blocks.append(Paragraph(_HOW, "quiet"))
    blocks += [Heading("What this report cannot establish"), Bullets(_BEYOND)]
    return Section("Checklist", blocks)


def method(results: Results) -> Section:
    blocks: list[Block] = [Paragraph(_COVERS)]
    if results.strata:
        table, many = strata_table(results.strata), len(results.strata) > _MOST_STRATA
        blocks.append(Fold(f"The {len(results.strata):,} strata", [table]) if many else table)
    blocks += [
        Paragraph(
            f"On {RATE_NAMES[kind]}, this sample of {counted(side.human.n, 'item')} is as precise "
            f"as a simple random sample of about {side.worth:,}."
        )
        for kind, side in measured(results).items()
        if side.worth and side.human.low != side.human.high
    ]
    if results.methods:
        blocks += [Heading("For a paper"), Paragraph(results.methods, "quote")]
        if not all(statement.met for statement in results.checklist):
            blocks.append(Paragraph(_LEFT_OUT, "quiet"))
    return Section("Method", [*blocks, *_provenance(results)])


def strata_table(strata: Iterable[StratumResult]) -> Table:
    rows = [[s.name, *(f"{n:,}" for n in (s.size, s.drawn, s.settled, s.failures))] for s in strata]
    return Table(["Stratum", "Items", "Drawn", "Settled", "Failures"], rows)


def _provenance(results: Results) -> Iterator[Block]:
    origin = results.provenance
    yield Heading("To reproduce")
    yield Paragraph(f"judge-annotator {origin.version}. Settings: {results.settings}")
    if origin.draws:
        rows = [
            [
                str(n),
                DRAW_METHODS[d.method],
                f"{d.size:,}",
                str(d.seed),
                _pairs({c: ", ".join(v) for c, v in d.where.items()}),
            ]
            for n, d in enumerate(origin.draws, 1)
        ]
        yield Table(["Draw", "Method", "Items", "Seed", "Where"], rows)
    rows = [
        [
            run.name,
            *(fact or _NOT_STATED for fact in (run.model, run.system_prompt, run.decoding)),
            LAYERS.get(run.layer or "", _NOT_STATED),
        ]
        for run in results.runs
    ]
    yield Table(["Run", "Model", "System prompt", "Decoding", "Layer"], rows)
    rows = [[j.name, j.version or _NOT_STATED, _pairs(j.settings)] for j in results.judges.values()]
    yield Table(["Judge", "Version", "How it was run"], rows)
    rows = [[s.name, s.format, _pairs(s.options), s.sha256] for s in origin.sources]
    yield Table(["Input", "Format", "Options", "SHA-256"], rows)


def _pairs(values: Mapping[str, object]) -> str:
    return "; ".join(f"{name}={value}" for name, value in values.items() if value)
