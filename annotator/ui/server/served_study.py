"""The study that is being served, and who is asking for it."""

import logging
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from annotator.errors import AnnotatorError
from annotator.model import LEAD
from annotator.workflow import study_file
from annotator.workflow.rating import links
from annotator.workflow.rating.links import Person

HANDLE_PARAMETER = "rater"


class ServedStudy:
    """A study's cookies. Browsers share cookies across ports, so the names carry the study's id."""

    def __init__(self, path: Path) -> None:
        # A mistyped path must create nothing, so a scratch study stands in until the lead agrees.
        self.proposed = None if study_file.exists(path) else path
        if self.proposed:
            self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            path = study_file.stand_in(path, Path(self._scratch.name))
        self.path = path
        self.study_id = links.identity(path)
        self._quiet_until = 0.0
        self._holding = ExitStack()
        self.is_first_server = self._hold()

    def create(self) -> None:
        """Make the stand-in, with the lead's link, the study that was proposed."""
        if self.proposed:
            study_file.settle(self.path, self.proposed)
            self.path, self.proposed = self.proposed, None
            self._hold()

    def close(self) -> None:
        self._holding.close()

    def _hold(self) -> bool:
        return self._holding.enter_context(study_file.in_use(self.path, serving=True))

    def cookie_name(self, handle: str) -> str:
        return f"annotator_{self.study_id}_{handle}"

    def people(self, cookies: Mapping[str, str]) -> dict[str, Person]:
        """Those whose links are valid at this moment, by handle."""
        prefix = self.cookie_name("")
        tokens = [token for name, token in cookies.items() if name.startswith(prefix)]
        return links.holders(self.path, tokens) if tokens else {}

    def has_been_lead(self, cookies: Mapping[str, str]) -> bool:
        """A revoked link counts too: what was seen through it stays seen."""
        return self.cookie_name(LEAD) in cookies

    def report(self, error: AnnotatorError) -> str:
        """Tell the server's terminal, and give the message without the study's path.

        The path often names the model. Browsers keep retrying, so the terminal hears once a minute.
        """
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + 60
            logging.getLogger("annotator").warning("%s", error)
        return str(error).replace(f"study {self.path}", "study").replace(str(self.path), "The file")


def choose(people: Mapping[str, Person], handle: str | None) -> Person | None:
    """The person whom the address names, and never another in their place."""
    if handle is not None:
        return people.get(handle)
    if len(people) == 1:
        return next(iter(people.values()))
    return people.get(LEAD)
