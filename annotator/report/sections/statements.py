"""What the result states, and what it cannot establish."""

from collections.abc import Iterator, Mapping

from annotator.report.blocks import Block, Bullets, Curves, Heading, Paragraph, Section, Table
from annotator.report.checklist import LAYERS
from annotator.report.phrasing import DRAW_METHODS, percent, rate
from annotator.report.values import Results, judges_in

_NOT_STATED = "not stated"
_HOW = "State what is missing on the Describe page, or with `annotator set`."
_BEYOND = [
    "That the model is safe in general: these are the prompts and attacks that were tried.",
    "The risk of an application, with its own tools, data and users.",
    "Whether the model has dangerous capabilities.",
    "How the model will behave after further training.",
]


def statements(results: Results) -> Section:
    rows = [[s.what, "met" if s.met else "MISSING", s.detail] for s in results.checklist]
    blocks: list[Block] = [Table(["An honest result states", "Here", "Detail"], rows)]
    if not all(statement.met for statement in results.checklist):
        blocks.append(Paragraph(_HOW, "quiet"))
    blocks += [Heading("What this report cannot establish"), Bullets(_BEYOND)]
    return Section("Checklist", blocks)


def attempts(results: Results) -> Section:
    blocks: list[Block] = []
    for run, found in results.attempts.items():
        side = results.slices["run"][run].attack_success
        order = "the first k attempts" if found.in_order else "any k of its attempts"
        rows = [
            [str(k), *(percent(curve[at]) for curve in found.judges.values())]
            for at, k in enumerate(found.within)
        ]
        blocks += [
            Heading(f"Run {run}"),
            Paragraph(
                f"Corrected by people, the success rate of one attempt is "
                f"{rate(side.human) if side else 'not known'}. The figures below are each judge's "
                f"alone and are not corrected: the share of behaviours with a success among "
                f"{order}. A judge's false alarms add up over attempts."
            ),
            Curves(
                "Success within k attempts, uncorrected",
                found.within,
                found.judges,
                judges_in(results),
            ),
            Table(["Attempts, k", *found.judges], rows),
        ]
    return Section("Several attempts", blocks)


def provenance(results: Results) -> Iterator[Block]:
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
        yield Table(["Draw", "Method", "Items", "Seed", "Aimed at"], rows)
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
