"""Uploaded files, put on disk under their own names for as long as a page needs them."""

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
from annotator.importing.harnesses import harmbench
from annotator.report.blocks import Heading, Paragraph
from annotator.report.phrasing import joined
from annotator.ui.lead.controls import Patterns, naming_controls
from annotator.ui.lead.display import say, show

_KEPT = "read-from-uploads"
_SCRATCH = "annotator-upload-"
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str  # As messages give it. No other upload has the same.
    key: str  # Starts the keys of its controls, so that another file starts afresh.


class Uploads:
    def __init__(self, files: Sequence[Upload], folder: Path) -> None:
        self.files = files
        self._folder = folder
        keys = {file.key for file in files}
        kept = st.session_state.get(_KEPT, {})
        self._kept: dict[tuple[str, str], Any] = {at: kept[at] for at in kept if at[0] in keys}
        st.session_state[_KEPT] = self._kept

    def once(self, file: Upload, what: str, asked: Hashable, read: Callable[[], _Read]) -> _Read:
        """Kept until `asked` changes, as the page is redrawn at every choice."""
        # What was read may name the file, by its place.
        asked = asked, file.path.relative_to(self._folder)
        if self._kept.get((file.key, what), [None])[0] != asked:
            with st.spinner("Reading"):
                self._kept[file.key, what] = asked, read()
        found: _Read = self._kept[file.key, what][1]
        return found

    def worded(self, message: str, controls: Patterns) -> str:
        """With the page's names for files and flags."""
        # The scratch folder is another at each redraw, and a kept warning has an earlier one.
        folder = re.escape(str(self._folder.parent / _SCRATCH)) + r"\w+"
        names = {str(f.path).removeprefix(str(self._folder)): f.name for f in self.files}
        pieces = re.split(f"{folder}({'|'.join(map(re.escape, names))})", message)
        return "".join(names.get(piece) or naming_controls(piece, controls) for piece in pieces)

    def named_in(self, message: str) -> Upload | None:
        return next((file for file in self.files if message.startswith(str(file.path))), None)

    def is_settled(self, missing: Mapping[Upload, Sequence[str]]) -> bool:
        """If not, it says what is still to choose for each file."""
        lines = [
            f"Still to choose{f' for {file.name}' * (len(self.files) > 1)}: {joined(open_)}."
            for file, open_ in missing.items()
            if open_
        ]
        if lines:
            show([Paragraph(line, "open") for line in lines], key="still-to-choose")
        return not lines

    @contextmanager
    def explaining(self, key: str, controls: Patterns) -> Iterator[None]:
        try:
            yield
        except AnnotatorError as error:
            say(self.worded(str(error), controls), "bad", key=f"{key}-error")

    @contextmanager
    def box(self, file: Upload) -> Iterator[None]:
        """The place for all that is asked of one file."""
        are_several = len(self.files) > 1
        with st.container(border=are_several, key=f"upload-{self.files.index(file) + 1}"):
            if are_several:
                show([Heading(file.name)], key=f"{file.key}-name")
            yield


@contextmanager
def on_disk(received: Sequence[UploadedFile]) -> Iterator[Uploads]:
    names = [_one_name(each.name) or "upload" for each in received]
    uses = Counter(names)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH) as scratch:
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
    """The name is kept, as the report cites it, but it may not choose the folder."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", text)[-60:].strip(". ")
