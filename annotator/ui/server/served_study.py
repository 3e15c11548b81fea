"""The study that is being served, and who is asking for it."""

import logging
import secrets
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from starlette.requests import HTTPConnection

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.domain.notices import worded
from annotator.history import backup
from annotator.rating import links
from annotator.rating.links import AccessKind, AccessRecorder, Person
from annotator.ui.lead.controls import to_be_typed
from annotator.ui.server.rules import ServerRules

HANDLE_PARAMETER = "rater"
_SINGLE_USE_SECONDS = 120
_LONGEST_USER = 200


class ServedStudy:
    """The study that is being served, with its rules, its cookies and its access log."""

    def __init__(self, path: Path, rules: ServerRules | None = None) -> None:
        self.rules = rules or ServerRules()
        # The lead's last choice of run, under the run that was then the newest with labels.
        self.chosen_runs: dict[str | None, str | None] = {}
        self._recorder = AccessRecorder()
        self._single_use: dict[str, tuple[str, float]] = {}
        # A mistyped path must create nothing, so a scratch study stands in until the lead agrees.
        self.proposed = None if backup.exists(path) else path
        if self.proposed:
            self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            path = backup.stand_in(path, Path(self._scratch.name))
        self.path = path
        self.study_id = links.identity(path)
        self._quiet_until = 0.0
        self._holding = ExitStack()
        self.is_first_server = self._hold()

    def create(self) -> None:
        """Turn the scratch study into the real one. The lead's link keeps working."""
        if self.proposed:
            backup.settle(self.path, self.proposed)
            self.path, self.proposed = self.proposed, None
            self._hold()

    def close(self) -> None:
        self._recorder.store(self.path)
        self._holding.close()

    def _hold(self) -> bool:
        """Mark the study as in use, and return whether no other server has it open."""
        return self._holding.enter_context(backup.in_use(self.path, serving=True))

    def cookie_name(self, handle: str) -> str:
        """Return the name of a person's cookie. It has the study's id, as ports share cookies."""
        return f"annotator_{self.study_id}_{handle}"

    def tokens(self, cookies: Mapping[str, str]) -> list[str]:
        prefix = self.cookie_name("")
        return [token for name, token in cookies.items() if name.startswith(prefix)]

    def people(self, cookies: Mapping[str, str], headers: Mapping[str, str]) -> dict[str, Person]:
        """Return, by handle, the people whose links work now for whoever has signed in."""
        holders = links.holders(self.path, tokens) if (tokens := self.tokens(cookies)) else {}
        user = self.user(headers)
        return {handle: each for handle, each in holders.items() if self.rules.admits(each, user)}

    def user(self, headers: Mapping[str, str]) -> str | None:
        """Return whom the proxy says has signed in, if the server is behind single sign-on."""
        name = headers.get(self.rules.user_header, "") if self.rules.user_header else ""
        with suppress(UnicodeError):  # A header is read as Latin-1, but proxies send UTF-8.
            name = name.encode("latin-1").decode()
        return name.strip() or None

    def single_use(self, token: str) -> str:
        """Return a token that stands for `token` once, and only for a short time."""
        stand_in = secrets.token_hex(24)
        self._single_use[stand_in] = token, time.monotonic() + _SINGLE_USE_SECONDS
        return stand_in

    def redeem(self, token: str) -> str:
        """Use up a single-use token, and return what it stood for. Any other stays as it is."""
        lasting, until = self._single_use.pop(token, (token, 0.0))
        return lasting if time.monotonic() < until else token

    def record(self, request: HTTPConnection, event: AccessKind, name: str, what: str = "") -> None:
        """Add to the access log, with where the request came from."""
        origin = f"From {request.client.host if request.client else 'an unknown address'}"
        if user := self.user(request.headers):
            origin += f", signed in as {user[:_LONGEST_USER]}"
        self._recorder.record(self.path, event, name, f"{what} {origin}.".strip())

    def has_been_lead(self, cookies: Mapping[str, str]) -> bool:
        """Return whether this browser has had the lead's link, even one that is now revoked."""
        return self.cookie_name(LEAD) in cookies

    def report(self, error: AnnotatorError) -> str:
        """Log an error, and return its message without the study's path, which may name the model.

        Browsers keep retrying, so at most one error is logged each minute. The message may hold
        the marks of `to_be_typed`.
        """
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + 60
            logging.getLogger("annotator").warning("%s", error)
        text = worded(error.message, to_be_typed)
        return text.replace(f"study {self.path}", "study").replace(str(self.path), "The file")


def choose(people: Mapping[str, Person], handle: str | None) -> Person | None:
    """Return the person with this handle. Without a handle, return the only person or the lead."""
    if handle is not None:
        return people.get(handle)
    if len(people) == 1:
        return next(iter(people.values()))
    return people.get(LEAD)
