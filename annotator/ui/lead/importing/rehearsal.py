"""Trying an import of items with nothing stored, and then making it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from annotator.domain.errors import AmbiguousIdError, ConflictError, TakenIdError
from annotator.domain.values import kind as kind_named
from annotator.domain.values import listed, shown
from annotator.importing import import_items
from annotator.importing.files import ItemsFile
from annotator.importing.mapping.translation import prefixed_ids
from annotator.importing.summary import ImportSummary
from annotator.report.blocks import Block, Paragraph, Table
from annotator.report.phrasing import joined
from annotator.ui.lead import describe
from annotator.ui.lead.display import Workbench, say, show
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
    worded = partial(uploads.worded, controls=wording.FOR_ITEMS)
    # Verdicts may be on the items of a file that was dropped after them.
    files = [form.file for form in sorted(forms, key=lambda form: form.holds == "verdicts")]
    bring = partial(import_items, bench.path, [*files, *companions], replace=replacing)
    try:
        matching = {}
        if replacing or sum(file.path.stat().st_size for file in files) <= _REHEARSED_BYTES:
            with st.spinner("Checking every row"):
                summary = bring(dry_run=True)
            earlier = {worded(text) for form in forms for text in form.opened.seen.warnings}
            warnings = [text for text in map(worded, summary.warnings) if text not in earlier]
            summary = replace(summary, notes=tuple(map(worded, summary.notes)))
            _show(summary, warnings, replacing=replacing, names_runs=len(forms) > 1)
            matching = _matching_runs(summary, uploads, forms)
        if matching:
            _fill_in("Add to that run instead", matching)
        label = "Correct the study" if replacing else "Import these items"
        if st.button(label, type="secondary" if matching else "primary"):
            progress = counting(st.empty().caption)
            with st.spinner("Importing"):
                summary = bring(progress=progress)
            news = str(replace(summary, notes=tuple(map(worded, summary.notes))))
            if summary.runs:
                st.session_state[describe.RUN] = summary.runs[0]
            then = "history" if summary.corrected else "describe"
            bench.done(news, [worded(text) for text in summary.warnings], then=then)
    except ConflictError as error:
        say(worded(str(error)), "bad", key="conflict")
        _fill_in("See what correcting the study would change", {replace_control(uploads): True})
    except TakenIdError as error:
        say(worded(str(error)), "bad", key="conflict")
        for form in forms:
            if form.upload == uploads.named_in(str(error)):
                _offer_prefix(form)
    except AmbiguousIdError as error:
        say(worded(str(error)), "open", key="conflict")
        for form in forms:
            if form.upload == uploads.named_in(str(error)):
                _ask_which_items(form.opened.key, error)


def _fill_in(label: str, values: Mapping[str, object]) -> None:
    """A button that fills in some of the page's controls."""
    st.button(label, type="primary", on_click=lambda: st.session_state.update(values))


def _offer_prefix(form: ItemsForm) -> None:
    """The kind, where there is one, as that gives every run of a benchmark the same ids."""
    seen, control = form.opened.seen, prefix_control(form.opened.key)
    kinds = {kind_named(each.value) for each in seen.values.get(seen.fields.get("kind", ""), ())}
    kind = form.file.kind or (kinds.pop() if len(kinds) == 1 else None)
    if not st.session_state.get(control):
        prefix = f"{kind or form.upload.path.stem}-"
        _fill_in("They are other items: keep both in one run", {control: prefix})


def _ask_which_items(key: str, error: AmbiguousIdError) -> None:
    """The answer is written into the form's own controls, where it can be changed."""
    options = {
        p: f"Those of {name}, whose ids start with {p}" for p, name in error.prefixes.items()
    }
    options[""] = "Those with just these ids"

    def answer() -> None:
        if prefix := st.session_state[f"{key}-which"]:
            st.session_state[prefix_control(key)] = prefix
        else:
            st.session_state[typed_control(key)] += f"\n{prefixed_ids(error.column, '')}"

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
    """For the control of each file whose items a run seems to have already, that run."""
    return {
        form.run_control: run
        for run in reversed(summary.matching_runs)
        for text in summary.warnings
        for form in forms
        if form.upload == uploads.named_in(text) and f"--run {shown(run)}" in text
    }


def counting(show_text: Callable[[str], object]) -> Callable[[int], None]:
    """Not at every batch, as each change is a message to the browser."""
    last = 0

    def count(rows: int) -> None:
        nonlocal last
        if rows - last >= _ROWS_PER_UPDATE:
            last = rows
            show_text(f"{rows:,} rows read")

    return count


def _show(
    summary: ImportSummary, warnings: Sequence[str], *, replacing: bool, names_runs: bool
) -> None:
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
    if names_runs:
        runs = "one run" if len(summary.runs) == 1 else f"{len(summary.runs):,} runs"
        counts += f" They make {runs}: {listed(summary.runs, 5)}."
    blocks: list[Block] = [Paragraph(f"Every row can be read: {kinds} items. {counts}", "good")]
    if replacing:
        blocks.append(Paragraph(f"It corrects {summary._corrections() or 'nothing'}.", "open"))
        blocks += [Paragraph(note, "quiet") for note in summary.notes]
    if rows:
        blocks.append(Table(["Judge", "Calls a failure", "Calls fine", "No verdict"], rows))
    show([*blocks, *(Paragraph(text, "warning") for text in warnings)], key="rehearsal")
