"""Tries an import of items with nothing stored, shows the outcome, and then makes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from annotator.analysis.status import progress_of
from annotator.domain.errors import InputError
from annotator.domain.notices import actions_in, combined, notice_in, option
from annotator.domain.rubric import own_definition
from annotator.domain.values import kind as kind_named
from annotator.domain.values import listed, shown
from annotator.importing import import_items
from annotator.importing.files import ItemsFile
from annotator.importing.mapping.translation import prefixed_ids, with_map
from annotator.importing.summary import ImportSummary, LabelsSummary
from annotator.report.blocks import Block, Paragraph, Table
from annotator.report.phrasing import RATE_NAMES, joined, percent
from annotator.ui.lead.display import Workbench, as_warnings, say, show
from annotator.ui.lead.forms import JUST_IMPORTED, run_names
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
        size = sum(file.path.stat().st_size for file in files)
        if is_rehearsed := replacing or size <= _REHEARSED_BYTES:
            with st.spinner("Checking every row"):
                summary = bring(dry_run=True)
            _show(bench, _in_page_words(summary, uploads), uploads, forms, replacing=replacing)
            matching = _matching_runs(summary, uploads, forms)
        if matching:
            _fill_in("Add to that run instead", matching)
        label = "Correct the study" if replacing else "Import these items"
        if st.button(label, type="secondary" if matching else "primary"):
            progress = counting(st.empty().caption)
            with st.spinner("Importing"):
                summary = _in_page_words(bring(progress=progress), uploads)
            _announce(bench, summary, is_rehearsed=is_rehearsed)
    except InputError as error:
        upload = uploads.named_in(error.message)
        if not (form := next((form for form in forms if form.upload == upload), None)):
            raise
        _offer_way_out(error.message, uploads, form, replacing=replacing)


def _announce(bench: Workbench, summary: ImportSummary, *, is_rehearsed: bool) -> None:
    """Say what came in, on the page of the next step. What a rehearsal showed is not repeated."""
    if summary.runs:
        st.session_state[JUST_IMPORTED] = summary.runs[0]
    news = f"Imported {_item_counts(summary)}"
    if summary.labels or summary.rulings:
        news += f" {LabelsSummary(summary.labels, summary.rulings)}"
    if summary.corrected:
        news, then = f"Corrected {summary.corrections()}.", "history"
    elif summary.is_first and not progress_of(bench.path).sampled:
        then = "sample"
    else:
        then = "describe"
    if summary.runs and len(run_names(bench)) > 1:
        runs = "the run" if len(summary.runs) == 1 else "the runs"
        news += f" The items are in {runs} {listed(summary.runs, 5)}."
    more = [] if is_rehearsed else [*_rates(bench, summary), *as_warnings(summary.warnings)]
    if summary.notes:
        more.append(Paragraph(combined(*summary.notes), "quiet"))
    bench.done(news, then=then, more=more)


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
    bench: Workbench,
    summary: ImportSummary,
    uploads: Uploads,
    forms: Sequence[ItemsForm],
    *,
    replacing: bool,
) -> None:
    """Show what the import would do, less the warnings that the forms show already."""
    above = {uploads.worded(text) for form in forms for text in form.opened.seen.warnings}
    warnings = [text for text in summary.warnings if text not in above]
    counts = _item_counts(summary)
    if len(forms) > 1:
        runs = "one run" if len(summary.runs) == 1 else f"{len(summary.runs):,} runs"
        counts += f" They make {runs}: {listed(summary.runs, 5)}."
    blocks: list[Block] = [Paragraph(f"Every row can be read: {counts}", "good")]
    if replacing:
        blocks.append(Paragraph(f"It corrects {summary.corrections() or 'nothing'}.", "open"))
        blocks += [Paragraph(note, "quiet") for note in summary.notes]
    show([*blocks, *_rates(bench, summary), *as_warnings(warnings)], key="rehearsal")


def _item_counts(summary: ImportSummary) -> str:
    kinds = joined([f"{each.new + each.known:,} {each.kind}" for each in summary.items])
    new, known = sum(e.new for e in summary.items), sum(e.known for e in summary.items)
    text = f"{kinds} items. {new:,} new, {known:,} already in the study."
    if silent := sum(each.no_response for each in summary.items):
        text += f" There is no response on {silent:,} of them."
    return text


def _rates(bench: Workbench, summary: ImportSummary) -> list[Block]:
    """Return each judge's rates. The lead knows these, and so can see a column that was misread."""
    found = {(each.judge, each.kind): each for each in summary.verdicts}
    rows = []
    for judge in dict.fromkeys(each.judge for each in summary.verdicts):
        for kind in (each.kind for each in summary.items):
            says, unjudged = "Not measured", ""
            if counts := found.get((judge, kind)):
                if judged := counts.flagged + counts.unflagged:
                    says = f"{percent(counts.flagged / judged)} ({counts.flagged:,} of {judged:,})"
                unjudged = f"{counts.unjudged:,}"
                if examples := [shown(raw) for raw in counts.examples if raw]:
                    unjudged += f", such as {joined(examples)}"
            elif kind == "benign" and not own_definition(kind, bench.study.settings):
                says += ", as it does not say whether the model refused these requests"
            rows.append([judge, RATE_NAMES[kind], says, unjudged])
    return [Table(["Judge", "Rate", "The judge says", "No verdict"], rows)] if rows else []
