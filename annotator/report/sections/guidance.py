"""The guidance that raters had, in each of its versions."""

from collections.abc import Iterator, Sequence

from annotator.domain.questions import OUR_GUIDANCE
from annotator.report.blocks import Block, Paragraph, Section
from annotator.report.phrasing import counted
from annotator.report.values import GuidanceVersion, Results

_INFERRED = (
    "Some labels come from an earlier release, which did not record their guidance. They are "
    "counted under the version in force when they arrived, but their raters may still have been "
    "reading the one before."
)


def guidance(results: Results) -> Section:
    total = results.provenance.labels.total
    return Section("Guidance to raters", list(guidance_blocks(results.guidance, total)))


def guidance_blocks(
    versions: Sequence[GuidanceVersion], total: int, *, withhold: bool = False
) -> Iterator[Block]:
    """Yield each version that was in force. `withhold` leaves out the lead's own words."""
    for each in versions:
        is_own = each.text not in (None, *OUR_GUIDANCE)
        if not (each.labels or is_own or (each.in_force and not total)):
            continue
        share = f"{each.labels:,} of {counted(total, 'label')}" if each.labels else "no known label"
        if each.text is None:
            yield Paragraph(f"The study did not record which guidance was in force for {share}.")
        elif withhold and is_own:
            yield Paragraph(f"The lead's guidance for {share} is left out: it may quote the text.")
        else:
            yield Paragraph(f"Version {each.version}. In force for {share}:")
            yield from (Paragraph(line, "quote") for line in each.text.splitlines() if line.strip())
    if any(each.inferred and each.labels for each in versions):
        yield Paragraph(_INFERRED)
    if elsewhere := total - sum(each.labels for each in versions):
        yield Paragraph(
            f"The study does not know what guidance the raters had for {elsewhere:,} of "
            f"{counted(total, 'label')}, which were made elsewhere or simulated."
        )


def span(versions: Sequence[GuidanceVersion]) -> str | None:
    """Return a warning if the labels were not all given under the same guidance."""
    used = [each for each in versions if each.labels or each.imported]
    if len({each.text for each in used}) < 2:
        return None
    counts = ", ".join(f"{e.labels + e.imported:,} under version {e.version}" for e in used)
    text = f"The labels span {len(used)} versions of the guidance: {counts}."
    if any(each.imported for each in used):
        return f"{text} An imported label counts under the version in force when it came in."
    return text
