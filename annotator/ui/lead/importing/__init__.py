"""The Import page: a form for each uploaded file, and one import of them all."""

from functools import partial

import streamlit as st

from annotator.analysis.status import progress_of
from annotator.files import tables
from annotator.importing import harnesses
from annotator.importing.exported import VALIDATED_SET
from annotator.importing.files import ItemsFile
from annotator.importing.preview import Preview, companions_among, is_export_of_labels, preview
from annotator.importing.remembered import recall
from annotator.report.phrasing import joined
from annotator.settings import stated_runs
from annotator.ui.lead.display import Workbench, introduce, say
from annotator.ui.lead.importing import items, labels, reading, rehearsal, wording
from annotator.ui.lead.importing.uploads import Upload, Uploads, on_disk


def page(bench: Workbench) -> None:
    introduce(
        "Import judged responses",
        "Upload a table (CSV, Excel, Parquet or JSON) with a prompt, a response and a judge's "
        f"verdict on each row, or the output of {joined(harnesses.NAMES, 'or')}.",
    )
    received = st.file_uploader("Files", accept_multiple_files=True, label_visibility="collapsed")
    if not received:
        st.caption(
            "You can add another judge's verdicts, or people's labels, later in a file of their "
            "own. If the table has images, put it in one zip file with them. For a very large "
            "file, use `annotator import` in a terminal."
        )
        return
    with on_disk(received) as uploads, uploads.explaining("import"):
        forms = _Forms(bench, uploads)
        for upload in uploads.files:
            with uploads.box(upload):
                forms.ask(upload)
        forms.offer()


class _Forms:
    """Draws the form of each upload, and keeps the answers for the import of them all."""

    def __init__(self, bench: Workbench, uploads: Uploads) -> None:
        self._bench, self._uploads = bench, uploads
        self._runs = [run.name for run in stated_runs(bench.path)]
        self._replacing = bool(st.session_state.get(rehearsal.replace_control(uploads)))
        self._items: list[items.ItemsForm] = []
        self._labels: list[labels.LabelsForm] = []
        self._keys = tuple(file.key for file in uploads.files)
        paths = [file.path for file in uploads.files]
        # Positions are kept, as the paths change at each redraw.
        places = uploads.once(
            uploads.files[0],
            "companions",
            self._keys,
            lambda: [*map(paths.index, companions_among(paths))],
        )
        self._companions = [paths[at] for at in places]

    def ask(self, upload: Upload) -> None:
        if upload.path in self._companions:
            st.caption("This file only explains the results, so there is nothing to ask.")
            return
        with self._uploads.explaining(upload.key):
            first, second, third = st.columns([3, 2, 2])
            encoding = reading.ask_encoding(second, upload)
            look = partial(self._look, upload)
            if not (opened := reading.open_sheet(third, self._uploads, upload, encoding, look)):
                return
            likely = self._likely_content(upload, opened)
            holds = first.selectbox(
                wording.HOLDS,
                wording.CONTENTS,
                list(wording.CONTENTS).index(likely),
                wording.CONTENTS.__getitem__,
                key=f"{opened.key}-holds-{likely}",
            )
            if holds == "labels":
                self._ask_labels(upload, opened)
            else:
                self._ask_items(upload, opened, holds)

    def offer(self) -> None:
        bench, uploads = self._bench, self._uploads
        if len(self._items) + len(self._labels) + len(self._companions) < len(uploads.files):
            if len(uploads.files) > 1:
                st.info("The files are imported together, once each of them can be read.")
        elif self._labels and self._items:
            names = joined([form.upload.name for form in self._labels])
            advice = f"Import the items before their labels. Remove {names}, and upload it next."
            say(advice, "open", key="mixed")
        elif self._labels:
            labels.offer(bench, uploads, self._labels)
        else:
            if self._runs:
                st.checkbox(
                    wording.REPLACE,
                    key=rehearsal.replace_control(uploads),
                    help="Its verdicts, kinds, categories and other columns replace the study's.",
                )
            if uploads.is_settled({form.upload: form.missing for form in self._items}):
                explaining = [ItemsFile(path) for path in self._companions]
                rehearsal.offer(bench, uploads, self._items, explaining, replacing=self._replacing)

    def _look(self, upload: Upload, encoding: str | None, sheet: str | None) -> Preview:
        key = reading.columns_key(upload)
        prompt = st.session_state.get(f"{key}-prompt") or None
        said = st.session_state.get(f"{key}-response") or None, encoding, sheet
        read = partial(preview, [upload.path], *said, self._companions, prompt)
        return self._uploads.once(upload, "items", (self._keys, said, prompt), read)

    def _likely_content(self, upload: Upload, opened: reading.Opened) -> str:
        """Return which of `wording.CONTENTS` to preselect."""
        said = opened.encoding, opened.sheet
        is_export = opened.seen.format in tables.FORMATS and self._uploads.once(
            upload, "is-export", said, partial(is_export_of_labels, upload.path, *said)
        )
        if opened.seen.format == VALIDATED_SET:
            if progress_of(self._bench.path).labels_left_in_set:
                return "labels"
            return "items" if opened.seen.has_text() else "withheld"
        if is_export or opened.seen.suggests_labels():
            return "labels"
        may_have_items = self._runs or len(self._uploads.files) > 1
        return "verdicts" if may_have_items and opened.seen.suggests_only_verdicts() else "items"

    def _ask_items(self, upload: Upload, opened: reading.Opened, holds: str) -> None:
        if len(self._uploads.files) == 1:
            st.subheader("Confirm what the columns mean", anchor=False)
        reading.show_start(self._uploads, opened.seen, opened.key)
        above, own = self._items[-1] if self._items else None, self._bench.study.settings.questions
        # Beside other files, verdicts may be on a run that the study has yet to get.
        is_alone = len(self._uploads.files) == 1
        runs = self._runs if is_alone else ()
        recalled = self._uploads.once(
            upload, "recalled", None, partial(recall, self._bench.path, upload.path)
        )
        self._items.append(
            items.ask(
                upload,
                opened,
                holds,
                above,
                runs,
                recalled,
                replacing=self._replacing,
                is_first=is_alone and not runs,
                own=own,
            )
        )

    def _ask_labels(self, upload: Upload, opened: reading.Opened) -> None:
        bench, uploads = self._bench, self._uploads
        if not self._runs:
            st.info("The study has no items to label. Import those first, without this file.")
            return
        seen = labels.look_at(bench, uploads, upload, opened.encoding, opened.sheet)
        above = self._labels[-1] if self._labels else None
        self._labels.append(labels.ask(bench, uploads, upload, opened._replace(seen=seen), above))
