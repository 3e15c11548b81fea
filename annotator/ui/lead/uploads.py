"""Uploaded files, put on disk under their own names for as long as a page needs them."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from annotator.errors import AnnotatorError


@contextmanager
def on_disk(uploads: Sequence[UploadedFile]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory(prefix="annotator-upload-") as scratch:
        paths = []
        for place, upload in enumerate(uploads):
            # The name is kept, as the report cites it, but it may not choose the folder.
            name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", upload.name)[-60:].strip(". ") or "upload"
            paths.append(Path(scratch, str(place), name))
            paths[-1].parent.mkdir()
            paths[-1].write_bytes(upload.getbuffer())
        try:
            yield paths
        except AnnotatorError as error:
            raise AnnotatorError(by_name(str(error), paths)) from error


def by_name(message: str, paths: Sequence[Path]) -> str:
    for path in paths:
        message = message.replace(str(path), path.name)
    return message


def ask_encoding(uploads: Sequence[UploadedFile]) -> str | None:
    return st.selectbox(
        "Encoding, as for --encoding",
        ["utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac-roman", "cp932", "gb18030"],
        None,
        placeholder="Automatic. If letters look wrong, choose or type one",
        accept_new_options=True,
        width=540,
        # Or the choice for one file would garble the next.
        key=f"encoding-{uploads[0].file_id}",
    )
