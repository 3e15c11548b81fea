"""The Export page. Each file is made by the server at the moment that it is asked for."""

from collections.abc import Mapping, Sequence

import streamlit as st

from annotator.analysis import browsing
from annotator.analysis.status import progress_of
from annotator.exporting import FORMATS
from annotator.files.rows import TRANSCRIPT_ID
from annotator.report.blocks import Paragraph, Tone
from annotator.report.stored_notices import WHAT_IS_WITHHELD
from annotator.ui.lead.display import Workbench, introduce, say, show
from annotator.ui.lead.downloads import download_warnings, offer_document, offer_files
from annotator.ui.lead.forms import chosen_run, pick_columns
from annotator.ui.server.downloads import BACKUP, download_address

_MOST_CHECKED_UNASKED = 3000  # Sampled items. Checking so many takes about two seconds.
_PageChoices = Mapping[str, str | bool | None]


def page(bench: Workbench) -> None:
    introduce("Export", "Each file is made when you ask for it, so it has the latest labels.")
    sampled = progress_of(bench.path).sampled
    unready = not sampled
    if unready:
        st.markdown("There is no validated set until a sample has been drawn and labelled.")
        bench.go_to("sample", "Draw the sample")
    if run := chosen_run(bench):
        say(
            f"Every file but the backup holds only one run: {run}. To export every run, choose "
            "“All runs” in the menu above.",
            "open",
            key="one-run",
        )
    anonymous = st.checkbox("Replace the raters' names in every file but the backup")
    if anonymous:
        say(WHAT_IS_WITHHELD, "quiet", key="withheld")
    report, labels = st.columns([2, 3], gap="large")
    with report:
        st.subheader("The report", anchor=False)
        st.markdown(
            "It has all the results, and prints well as HTML. It marks the model's and the judge's "
            "details as missing until you give them on the Describe page, under Import."
        )
        by = pick_columns(bench, "export")
        with_text = st.checkbox("Add the text of the items that a judge got wrong")
        wanted = {"with_text": with_text, "anonymous": anonymous}
        offer_document("report", {"run": run or "", "by": by, **wanted})
        _offer_backup()
    with labels:
        st.subheader("The validated set", anchor=False)
        st.markdown(
            "It has a row for each sampled item, with people's labels and the judges' verdicts. "
            "Items that a judge flagged were drawn more often, so use the column “weight” when you "
            "compute a rate from it. For the rate in one category, use the report."
        )
        no_text = st.checkbox("Leave out the text")
        options: _PageChoices = {"no_text": no_text, "anonymous": anonymous, "run": run}
        has_ids = TRANSCRIPT_ID in browsing.columns(bench.path)
        lacking = {"sample": unready, "text": no_text, "transcripts": not has_ids}
        offered = {"anyone": (_offer("anyone", options, lacking), st.container())}
        st.subheader("For other tools", anchor=False)
        st.markdown(
            "The labels file has each rater's latest label and every ruling, and another study can "
            "import it. PyRIT's file tests its scorers, and needs the text. Scout's file is for "
            "items that came from Inspect's logs. To download a judge, open the Judges page."
        )
        offered["tool"] = _offer("tool", options, lacking), st.container()
    # The warnings come last, so that no control waits for them.
    if sampled > _MOST_CHECKED_UNASKED and not labels.button("Check these files for warnings"):
        return
    for reader, (names, place) in offered.items():
        with place:
            if warnings := _warnings(bench, names, options):
                # Most leads never use the other tools, so their limits must not look like a fault.
                tone: Tone = "quiet" if reader == "tool" else "warning"
                show([Paragraph(text, tone) for text in warnings], key=f"{reader}-warnings")


def _offer_backup() -> None:
    st.subheader("A backup", anchor=False)
    st.markdown(
        "The whole study, always with its text and the raters' names, so keep it private. To go "
        "back to it, stop the server and type `annotator restore STUDY BACKUP` in its terminal."
    )
    st.link_button("Download a backup", download_address(BACKUP, {}))


def _warnings(bench: Workbench, names: Sequence[str], options: _PageChoices) -> list[str]:
    """Return the warnings for some formats. Those of one module hold the same, so one is asked."""
    by_module: dict[str, list[str]] = {}
    for name in names:
        by_module.setdefault(FORMATS[name].writer.partition(":")[0], []).append(name)
    said: dict[str, str] = {}
    for first, *others in by_module.values():
        for text in download_warnings(bench, first, **options):
            title = FORMATS[first].title
            is_plain = others or title.split()[0] in text
            said.setdefault(text, text if is_plain else f"{title}: {text}")
    said.pop(WHAT_IS_WITHHELD, None)  # It stands beside its checkbox.
    return list(said.values())


def _offer(reader: str, options: _PageChoices, lacking: Mapping[str, bool]) -> list[str]:
    """Offer a reader's formats, and return the names of those that can be downloaded now."""
    formats = {name: format for name, format in FORMATS.items() if format.reader == reader}
    off = [each.file for each in formats.values() if any(lacking[need] for need in each.needs)]
    offer_files({each.title: each.file for each in formats.values()}, options, disabled=off)
    return [name for name, each in formats.items() if each.file not in off]
