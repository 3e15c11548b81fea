"""Records the items whose verdicts or labels the lead has seen, and so cannot label blind."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from annotator.domain.errors import StorageError
from annotator.store import labels
from annotator.store.connection import reading, writing

_WAIT_SECONDS = 2.0
_BACKGROUND_WAIT_SECONDS = 3600.0


def mark_seen(path: Path, items: Iterable[int]) -> list[str]:
    """Record that the lead saw these items. If the study is busy, warn and do not fail."""
    with reading(path, views=False) as db:
        new = [item for item in items if not labels.was_seen(db, item)]
    # Pages call this at every rerun, and should not queue for the write lock each time.
    if not new or _marked(path, new, _WAIT_SECONDS):
        return []
    # A server outlives the lock, and so still gets to it. A command does not wait.
    Thread(target=_marked, args=[path, new, _BACKGROUND_WAIT_SECONDS], daemon=True).start()
    return [
        "The study is busy or read-only, so it could not record that you have seen these verdicts "
        "and labels. If you will rate items yourself, run this again first. Otherwise your labels "
        "will wrongly count as blind."
    ]


def _marked(path: Path, items: list[int], wait: float) -> bool:
    with suppress(StorageError):
        with writing(path, wait=wait, views=False) as db:
            labels.mark_seen(db, items)
        return True
    return False
