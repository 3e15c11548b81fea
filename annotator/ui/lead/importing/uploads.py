"""Uploaded files, put on disk under their own names for as long as a page needs them."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import Notice, notice_in
from annotator.importing.harnesses import harmbench
from annotator.report.blocks import Heading, Paragraph
from annotator.report.phrasing import joined
from annotator.ui.lead.controls import Controls, on_a_page
from annotator.ui.lead.display import say, show
from annotator.ui.lead.importing import wording

_KEPT = "read-from-uploads"
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str  # As messages give it. No other upload has the same.
    key: str  # Starts the keys of its controls, so that another file starts afresh.


class Uploads:
    """The files in a page's uploader, and what has been read from them so far."""

    def __init__(self, files: Sequence[Upload], folder: Path) -> None:
        self.files = files
        self._folder = folder
        keys = {file.key for file in files}
        kept = st.session_state.get(_KEPT, {})
        self._kept: dict[tuple[str, str], Any] = {at: kept[at] for at in kept if at[0] in keys}
        st.session_state[_KEPT] = self._kept

    def once(self, file: Upload, what: str, asked: Hashable, read: Callable[[], _Read]) -> _Read:
        """Return what `read` gives, and keep it across redraws until `asked` changes."""
        # What was read may name the file, by its place.
        asked = asked, file.path.relative_to(self._folder)
        if self._kept.get((file.key, what), [None])[0] != asked:
            with st.spinner("Reading"):
                self._kept[file.key, what] = asked, read()
        found: _Read = self._kept[file.key, what][1]
        return found

    def worded(self, message: str, more: Controls | None = None) -> str:
        """Return a message with the upload's own name, and the page's controls for its actions."""
        if isinstance(message, Notice) and (upload := self.named_in(message)):
            named = message.with_facts(file=upload.name)
            if (own := wording.SENTENCES.get(named.code)) and (
                cause := notice_in(named, named.code)
            ):
                named = named.with_facts(cause=own.format(**cause.facts))
            message = named
        return on_a_page(message, {**wording.CONTROLS, **(more or {})})

    def named_in(self, message: str) -> Upload | None:
        """Return the upload that a message is about, if any."""
        path = str(message.facts.get("file", "")) if isinstance(message, Notice) else ""
        # Each redraw has a new temporary folder, and a kept warning names an earlier one.
        endings = {os.sep + str(file.path.relative_to(self._folder)): file for file in self.files}
        return next((file for ending, file in endings.items() if path.endswith(ending)), None)

    def is_settled(self, missing: Mapping[Upload, Sequence[str]]) -> bool:
        """Return whether nothing is missing. Otherwise show what is still to choose."""
        lines = []
        for file, unchosen in missing.items():
            of_file = f" for {file.name}" if len(self.files) > 1 else ""
            if unchosen:
                lines.append(f"Still to choose{of_file}: {joined(unchosen)}.")
        if lines:
            show([Paragraph(line, "open") for line in lines], key="still-to-choose")
        return not lines

    @contextmanager
    def explaining(self, key: str) -> Iterator[None]:
        """Show an error in place, in the page's words, and carry on with the page."""
        try:
            yield
        except AnnotatorError as error:
            say(self.worded(error.message), "bad", key=f"{key}-error")

    @contextmanager
    def box(self, file: Upload) -> Iterator[None]:
        """Open the box that holds all that is asked about one file."""
        are_several = len(self.files) > 1
        with st.container(border=are_several, key=f"upload-{self.files.index(file) + 1}"):
            if are_several:
                show([Heading(file.name)], key=f"{file.key}-name")
            yield


@contextmanager
def on_disk(received: Sequence[UploadedFile]) -> Iterator[Uploads]:
    """Write the files into a temporary folder, which is deleted when the block ends."""
    names = [_one_name(each.name) or "upload" for each in received]
    uses = Counter(names)
    with tempfile.TemporaryDirectory(prefix="annotator-upload-") as scratch:
        files = []
        for place, (each, name) in enumerate(zip(received, names, strict=True), 1):
            # An upload loses its folder, which is all that names HarmBench's attack method.
            method = _one_name(st.session_state.get(method_control(each.file_id), ""))
            path = Path(scratch, str(place), harmbench.folder_for(method) if method else "", name)
            path.parent.mkdir(parents=True)
            path.write_bytes(each.getbuffer())
            shown = f"{name} (file {place})" if uses[name] > 1 else name
            files.append(Upload(path, shown, each.file_id))
        yield Uploads(files, Path(scratch))


def method_control(key: str) -> str:
    return f"{key}-method"


def _one_name(text: str) -> str:
    """Return a name that stays inside its folder, and is otherwise kept for reports to cite."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", text)[-60:].strip(". ")
