"""What whoever started the server has allowed. No page and no study file can change it."""

import re
from dataclasses import dataclass

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.judges.endpoint import AllowedKeys
from annotator.rating.links import Person, tidy


@dataclass(frozen=True)
class ServerRules:
    keys: AllowedKeys = frozenset()
    allow_http: bool = False
    user_header: str | None = None  # The header in which a proxy names who has signed in.
    lead_user: str | None = None  # What that header says for the lead.

    def __post_init__(self) -> None:
        if self.user_header is None:
            if self.lead_user is not None:
                raise AnnotatorError("--lead-user needs --user-header.")
        elif not re.fullmatch(r"[A-Za-z0-9_-]+", self.user_header):
            raise AnnotatorError(
                f"--user-header takes a header's name, such as X-User, not {self.user_header!r}."
            )

    def admits(self, person: Person, user: str | None) -> bool:
        """Return whether this signed-in user may use this person's link."""
        if self.user_header is None:
            return True
        name = (self.lead_user or LEAD) if person.is_lead else person.name
        # Not casefold, under which "ß" would be "ss", and so another person's name.
        return user is not None and tidy(user).lower() == tidy(name).lower()
