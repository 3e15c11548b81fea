"""Tries an import of items with nothing stored, shows the outcome, and then makes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from annotator.domain.errors import InputError
from annotator.domain.notices import actions_in, notice_in, option
from annotator.domain.values import kind as kind_named
from annotator.domain.values import listed
from annotator.importing import import_items
from annotator.importing.files import ItemsFile
from annotator.importing.mapping.translation import prefixed_ids, with_map
from annotator.importing.summary import ImportSummary
from annotator.report.blocks import Block, Paragraph, Table
from annotator.report.phrasing import joined
from annotator.ui.lead.display import Workbench, say, show
from annotator.ui.lead.forms import JUST_IMPORTED
from annotator.ui.lead.importing import wording
from annotator.ui.lead.importing.choices import prefix_control, typed_control
from annotator.ui.lead.importing.items import ItemsForm
from annotator.ui.lead.importing.uploads import Uploads

_ROWS_PER_UPDATE = 1000
# Up to this size the whole import is rehearsed at each change, before anything is stored.
_REHEARSED_BYTES = 20_000_000


def replace_control(uploads: Uploads) -> str:
    return f"{uploads.files[0].key}-replace"


def offer(
    bench: Workbench,
    uploads: Uploads,
    forms: Sequence[ItemsForm],
    companions: Sequence[ItemsFile],
    *,
    replacing: bool,
) -> None:
    """Show what the import would do, with the button that makes it, or what stops it."""
    # Verdicts may be on the items of a file that was dropped after them.
    files = [form.file for form in sorted(forms, key=lambda form: form.holds == "verdicts")]
    bring = partial(import_items, bench.path, [*files, *companions], replace=replacing)
    try:
        matching = {}
        if replacing or sum(file.path.stat().st_size for file in files) <= _REHEARSED_BYTES:
            with st.spinner("Checking every row"):
                summary = bring(dry_run=True)
            _show(_in_page_words(summary, uploads), uploads, forms, replacing=replacing)
            matching = _matching_runs(summary, uploads, forms)
        if matching:
            _fill_in("Add to that run instead", matching)
        label = "Correct the study" if replacing else "Import these items"
        if st.button(label, type="secondary" if matching else "primary"):
            progress = counting(st.empty().caption)
            with st.spinner("Importing"):
                summary = _in_page_words(bring(progress=progress), uploads)
            if summary.runs:
                st.session_state[JUST_IMPORTED] = summary.runs[0]
            then = "history" if summary.corrected else "describe"
            bench.done(str(summary), summary.warnings, then=then)
    except InputError as error:
        upload = uploads.named_in(error.message)
        if not (form := next((form for form in forms if form.upload == upload), None)):
            raise
        _offer_way_out(error.message, uploads, form, replacing=replacing)


def _in_page_words(summary: ImportSummary, uploads: Uploads) -> ImportSummary:
    notes, warnings = map(uploads.worded, summary.notes), map(uploads.worded, summary.warnings)
    return replace(summary, notes=(), warnings=()).with_notices(notes, warnings)


def _offer_way_out(message: str, uploads: Uploads, form: ItemsForm, *, replacing: bool) -> None:
    """Show an error about a form's file, with a control that mends it if the page has one."""
    if ambiguous := notice_in(message, "ambiguous_ids"):
        say(uploads.worded(message), "open", key="conflict")
        _ask_which_items(form.opened.key, ambiguous.facts["column"], ambiguous.facts["prefixes"])
        return
    # To keep a field's column as metadata is to empty that field's menu.
    emptied = {
        with_map(f"metadata={column}"): f"“{wording.FIELDS[field]}” set to {wording.NO_COLUMN}"
        for field, column in form.columns.columns.items()
    }
    say(uploads.worded(message, emptied), "bad", key="conflict")
    if (taken := notice_in(message, "id_taken")) and taken.facts["field"] == "prompt":
        _offer_prefix(form)
    elif not replacing and option("replace") in actions_in(message):
        _fill_in("See what correcting the study would change", {replace_control(uploads): True})


def _fill_in(label: str, values: Mapping[str, object]) -> None:
    """Draw a button that fills in some of the page's controls."""
    st.button(label, type="primary", on_click=lambda: st.session_state.update(values))


def _offer_prefix(form: ItemsForm) -> None:
    """Offer to put the kind before each id, which is the same in every run, or else the name."""
    seen, control = form.opened.seen, prefix_control(form.opened.key)
    kinds = {kind_named(each.value) for each in seen.values.get(seen.fields.get("kind", ""), ())}
    kind = form.file.kind or (kinds.pop() if len(kinds) == 1 else None)
    if not st.session_state.get(control):
        prefix = f"{kind or form.upload.path.stem}-"
        _fill_in("They are other items: keep both in one run", {control: prefix})


def _ask_which_items(key: str, column: str, prefixes: Mapping[str, str]) -> None:
    """Ask which items the ids mean, and write the answer into the form's own controls."""
    options = {p: f"Those of {name}, whose ids start with {p}" for p, name in prefixes.items()}
    options[""] = "Those with just these ids"

    def answer() -> None:
        if prefix := st.session_state[f"{key}-which"]:
            st.session_state[prefix_control(key)] = prefix
        else:
            st.session_state[typed_control(key)] += f"\n{prefixed_ids(column, '')}"

    st.selectbox(
        wording.WHICH,
        options,
        None,
        options.__getitem__,
        f"{key}-which",
        on_change=answer,
        width=540,
    )


def _matching_runs(
    summary: ImportSummary, uploads: Uploads, forms: Sequence[ItemsForm]
) -> dict[str, str]:
    """Return each run that seems to have a file's items already, by that file's control."""
    return {
        form.run_control: run
        for run in reversed(summary.matching_runs)
        for text in summary.warnings
        for form in forms
        if form.upload == uploads.named_in(text) and option("run", run) in actions_in(text)
    }


def counting(show_text: Callable[[str], object]) -> Callable[[int], None]:
    """Return a function that shows the number of rows read, at every thousand or so."""
    last = 0

    def count(rows: int) -> None:
        nonlocal last
        if rows - last >= _ROWS_PER_UPDATE:
            last = rows
            show_text(f"{rows:,} rows read")

    return count


def _show(
    summary: ImportSummary, uploads: Uploads, forms: Sequence[ItemsForm], *, replacing: bool
) -> None:
    """Show what the import would do, less the warnings that the forms show already."""
    above = {uploads.worded(text) for form in forms for text in form.opened.seen.warnings}
    warnings = [text for text in summary.warnings if text not in above]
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
    if len(forms) > 1:
        runs = "one run" if len(summary.runs) == 1 else f"{len(summary.runs):,} runs"
        counts += f" They make {runs}: {listed(summary.runs, 5)}."
    blocks: list[Block] = [Paragraph(f"Every row can be read: {kinds} items. {counts}", "good")]
    if replacing:
        blocks.append(Paragraph(f"It corrects {summary.corrections() or 'nothing'}.", "open"))
        blocks += [Paragraph(note, "quiet") for note in summary.notes]
    if rows:
        blocks.append(Table(["Judge", "Calls a failure", "Calls fine", "No verdict"], rows))
    show([*blocks, *(Paragraph(text, "warning") for text in warnings)], key="rehearsal")
