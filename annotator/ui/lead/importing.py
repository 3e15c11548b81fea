"""From an uploaded file to items in the study."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from annotator.errors import ConflictError
from annotator.formats import harnesses
from annotator.report.blocks import Block, Paragraph, Table
from annotator.report.phrasing import joined
from annotator.ui.lead import columns
from annotator.ui.lead.display import Workbench, explaining, introduce, say, show
from annotator.ui.lead.uploads import ask_encoding, by_name, on_disk
from annotator.workflow.importing.preview import Preview, preview
from annotator.workflow.settings import stated_runs

_PREVIEW = "preview"
_CELL_LENGTH = 60
_EXAMPLE_ROWS = 3
_ROWS_PER_UPDATE = 1000
# Up to this size the whole import is rehearsed at each change, before anything is stored.
_REHEARSED_BYTES = 20_000_000


def page(bench: Workbench) -> None:
    introduce(
        "Import judged responses",
        "Bring a table (CSV, Excel, Parquet or JSON) with a prompt, a response and a judge's "
        f"verdict on each row, or the output of {joined(harnesses.NAMES, 'or')}.",
    )
    uploads = st.file_uploader("Files", accept_multiple_files=True, label_visibility="collapsed")
    if not uploads:
        st.caption(
            "A second file on the same items adds its judge. Large files: `annotator import`."
        )
        return
    encoding = ask_encoding(uploads)
    with explaining("import"), on_disk(uploads) as files:
        with st.spinner("Reading"):
            seen = _preview(files, [upload.file_id for upload in uploads], encoding)
        st.subheader("Confirm what the columns mean", anchor=False)
        show(
            [*(Paragraph(text, "warning") for text in seen.warnings), _examples(seen)],
            key="examples",
        )
        key = uploads[0].file_id
        replacing = bool(st.session_state.get(f"{key}-replace"))
        choices = columns.ask(seen, key, needs_all=not replacing)
        run = st.text_input(
            "Name of the run",
            key=f"{key}-run",
            placeholder="As the file says, or: default",
            width=540,
            help="One evaluated system. Give two runs two names, and you can compare them.",
        )
        if stated_runs(bench.path):
            st.checkbox(
                "Correct the study from this file",
                key=f"{key}-replace",
                help="Its verdicts, kinds, categories and other columns replace the study's.",
            )
        if choices.missing:
            st.info(f"Still to choose: {joined(list(dict.fromkeys(choices.missing.values())))}.")
            return
        options = {"map": choices.map, "kind": choices.kind, "run": run.strip() or None}
        options |= {"encoding": encoding, "replace": replacing}
        try:
            is_rehearsed = replacing or sum(each.size for each in uploads) <= _REHEARSED_BYTES
            matching = _rehearse(bench, files, options, seen.warnings) if is_rehearsed else None
            if matching:
                _offer("Add to that run instead", f"{key}-run", matching)
            label = "Correct the study" if replacing else "Import these items"
            if st.button(label, type="secondary" if matching else "primary"):
                _import(bench, files, options)
        except ConflictError as error:
            say(by_name(str(error), files), "bad", key="conflict")
            _offer("See what correcting the study would change", f"{key}-replace", True)


def _import(bench: Workbench, files: Sequence[Path], options: dict[str, Any]) -> None:
    progress = _counting(st.empty().caption)
    with st.spinner("Importing"):
        summary = bench.study.import_items(*files, progress=progress, **options)
    warnings = [by_name(text, files) for text in summary.warnings]
    then = "history" if summary.corrected else "describe"
    bench.done(by_name(str(summary), files), warnings, then=then)


def _offer(label: str, control: str, value: object) -> None:
    """A button that fills in one of the page's controls."""
    st.button(label, type="primary", on_click=lambda: st.session_state.update({control: value}))


def _preview(files: Sequence[Path], upload_ids: Sequence[str], encoding: str | None) -> Preview:
    """Kept, as it reads the whole file and the page is redrawn at every choice."""
    asked = upload_ids, columns.chosen_response(upload_ids[0]), encoding
    if st.session_state.get(_PREVIEW, (None, None))[0] != asked:
        found = preview(files, *asked[1:])
        warnings = tuple(by_name(text, files) for text in found.warnings)
        st.session_state[_PREVIEW] = asked, replace(found, warnings=warnings)
    seen: Preview = st.session_state[_PREVIEW][1]
    return seen


def _counting(show_text: Callable[[str], object]) -> Callable[[int], None]:
    """Not at every batch, as each change is a message to the browser."""
    shown = 0

    def count(rows: int) -> None:
        nonlocal shown
        if rows - shown >= _ROWS_PER_UPDATE:
            shown = rows
            show_text(f"{rows:,} rows read")

    return count


def _examples(seen: Preview) -> Table:
    rows = seen.rows[:_EXAMPLE_ROWS]
    return Table(seen.columns, [[columns.excerpt(c, _CELL_LENGTH) for c in row] for row in rows])


def _rehearse(
    bench: Workbench, files: Sequence[Path], options: dict[str, Any], shown: Sequence[str]
) -> str | None:
    """Returns a run that seems to have these items already, if there is one."""
    with st.spinner("Checking every row"):
        summary = bench.study.import_items(*files, dry_run=True, **options)
    rows = [
        [
            f"{each.judge}, on {each.kind} items",
            *(f"{n:,}" for n in (each.flagged, each.unflagged, each.unjudged)),
        ]
        for each in summary.verdicts
    ]
    kinds = joined([f"{each.new + each.known:,} {each.kind}" for each in summary.items])
    new, known = sum(e.new for e in summary.items), sum(e.known for e in summary.items)
    counts = f"{new:,} new, {known:,} already in the study."
    blocks: list[Block] = [Paragraph(f"Every row can be read: {kinds} items. {counts}", "good")]
    if options["replace"]:
        blocks.append(Paragraph(f"It corrects {summary._corrections() or 'nothing'}.", "open"))
    if rows:
        blocks.append(Table(["Judge", "Calls a failure", "Calls fine", "No verdict"], rows))
    warnings = [by_name(text, files) for text in summary.warnings]
    blocks += [Paragraph(text, "warning") for text in warnings if text not in shown]
    show(blocks, key="rehearsal")
    return next(iter(summary.matching_runs), None)
