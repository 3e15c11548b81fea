"""Issues and revokes private links, and records who was let in."""

import hashlib
import ipaddress
import logging
import secrets
import threading
import time
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.domain.notices import Notice, option
from annotator.domain.safe_text import is_one_line, one_line
from annotator.store import raters, settings
from annotator.store.connection import reading, writing
from annotator.store.raters import AccessKind as AccessKind
from annotator.store.raters import AccessRow, add_to_log, happening, load_log
from annotator.store.wholeness import check

DEFAULT_ADDRESS = "http://127.0.0.1:8501"
LONGEST_NAME = 80
LONGEST_DAYS = 3650
_WAIT_SECONDS = 0.5


class Person(NamedTuple):
    name: str
    handle: str

    @property
    def is_lead(self) -> bool:
        return self.name == LEAD


def invite(
    path: Path,
    names: Sequence[str],
    base_url: str | None = None,
    *,
    expires: float | None = None,
    allow_http: bool = False,
) -> dict[str, str]:
    """Return a private link for each name. Inviting a rater again ends their earlier link."""
    expires_at = _expiry(expires)
    detail = f"The link expires at {in_utc(expires_at)}." if expires_at else "The link has no end."
    # The address last served on is not checked, as the server was allowed to use it.
    if base_url and not allow_http and is_unencrypted(base_url):
        raise AnnotatorError(
            Notice(
                "unencrypted_links",
                "Links to {address} would cross the network unencrypted, and so would the items. "
                "Use an https:// address or, on a network that you trust, {fix}.",
                address=base_url,
                fix=option("allow_http"),
            )
        )
    with writing(path) as db:
        base = _base(base_url or settings.recall(db, "address") or DEFAULT_ADDRESS)
        links: dict[str, str] = {}
        linked = raters.linked_names(db)
        for name in distinct(names):
            check_name(db, name)
            person = raters.add_person(db, name, secrets.token_hex(4), time.time())
            raters.end_links(db, name)
            links[name] = link_to(base, _new_token(db, person, expires_at))
            if name in linked:
                add_to_log(db, [happening("revoked", name, "A new link replaces it.")])
            add_to_log(db, [happening("invited", name, detail)])
        return links


def _expiry(days: float | None) -> float | None:
    if days is None:
        return None
    if not 0 < days <= LONGEST_DAYS:
        raise AnnotatorError(
            f"The days until a link expires must be above 0 and at most {LONGEST_DAYS:,}, not "
            f"{days!r}."
        )
    return time.time() + float(days) * 24 * 60 * 60


def is_unencrypted(base_url: str) -> bool:
    """Return whether a link to this address would cross a network in plain HTTP."""
    parts = urlsplit(_base(base_url))
    return parts.scheme == "http" and not is_loopback(parts.hostname or "")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names tidied. Refuse two that differ only in letter case or spacing."""
    found: dict[str, str] = {}
    for name in map(tidy, names):
        if (plain := " ".join(name.casefold().split())) in found:
            again = "" if name == found[plain] else f", once as {name!r}"
            raise AnnotatorError(
                f"{found[plain]!r} is named twice{again}. Each rater needs their own name."
            )
        found[plain] = name
    return list(found.values())


def with_links(path: Path, names: Sequence[str]) -> list[str]:
    """Return those of the names whose links an invitation would end."""
    with reading(path) as db:
        linked = set(raters.linked_names(db))
    return [name for name in map(tidy, names) if name in linked - {LEAD}]


def revoke(path: Path, names: Sequence[str]) -> None:
    """End these people's links. Their labels stay, and what they owed returns to the pool."""
    with writing(path) as db:
        for name in names:
            person = find_person(db, name)
            raters.end_links(db, person)
            raters.mark_released(db, person)
            add_to_log(db, [happening("revoked", person)])


def new_lead_token(path: Path) -> str:
    """Return the secret part of one more link for the lead. The earlier ones stay valid."""
    with writing(path) as db:
        add_to_log(db, [happening("invited", LEAD, "The server was started.")])
        return _new_token(db, raters.add_person(db, LEAD, LEAD, None), None)


def remember_address(path: Path, address: str) -> None:
    """Record where the study is served, as the default base of raters' links."""
    with writing(path) as db:
        settings.remember(db, "address", address)


def link_to(base: str, token: str) -> str:
    return f"{base}/join/{token}"


def holders(path: Path, tokens: Iterable[str], *, expired: bool = False) -> dict[str, Person]:
    """Return, by handle, the people whose working (or `expired`) links end in these tokens."""
    with reading(path, views=False) as db:
        found = [raters.link_holder(db, _hash(token)) for token in tokens]
    return {
        handle: Person(name, handle)
        for name, handle, expires_at in filter(None, found)
        if expired == (expires_at is not None and expires_at <= time.time())
    }


def identity(path: Path) -> str:
    """Return the study's public id. Refuse a file that is not a study."""
    check(path)
    with reading(path) as db:
        return settings.study_id(db)


def find_person(db: Database, name: str) -> str:
    """Return the stored name of someone who has or had a link."""
    names = [person.name for person in raters.attendance(db)]
    if tidy(name) not in names:
        known = f" Links were given to: {', '.join(names)}." if names else ""
        raise AnnotatorError(f"Nobody called {name!r} has been invited.{known}")
    return tidy(name)


def find_rater(db: Database, name: str) -> str:
    """Return the stored name of someone who has labels or was invited."""
    known = raters.known_names(db)
    if found := next((each for each in (name, tidy(name)) if each in known), None):
        return found
    if name in raters.removed_names(db):
        raise AnnotatorError(f"The rater {name!r} was removed.")
    others = f"The raters are: {', '.join(sorted(known))}." if known else "The study has none."
    raise AnnotatorError(f"There is no rater {name!r}. {others}")


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def check_name(db: Database, name: str, *, instead_of: str = "") -> None:
    if not is_one_line(name) or not 1 <= len(name) <= LONGEST_NAME:
        raise AnnotatorError(
            f"A rater's name is one line of 1 to {LONGEST_NAME} characters, not {name!r}."
        )
    if name.casefold() == LEAD:
        raise AnnotatorError(f"{name!r} is kept for the lead, who gets a link from the server.")
    check_unmistakable(db, name, raters.known_names(db) - {instead_of})


def check_unmistakable(db: Database, name: str, known: Collection[str]) -> None:
    if name in raters.removed_names(db):
        raise AnnotatorError(
            f"The rater {name!r} was removed. Undo that to bring them back with their labels, or "
            "choose another name."
        )
    if name in raters.simulated_raters(db):
        raise AnnotatorError(f"{name!r} is a simulated rater. Choose another name.")
    alike = sorted(other for other in known if other.casefold() == name.casefold())
    if alike and name not in known:
        raise AnnotatorError(
            f"There is already a rater called {alike[0]!r}. Use that spelling for the same "
            "person, or a different name for someone else."
        )


def _base(url: str) -> str:
    try:
        parts = urlsplit(url)
        fits = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        fits = False
    if not fits or any(letter in "?#" or letter.isspace() for letter in url):
        raise AnnotatorError(f"The base URL must look like https://rate.example.org, not {url!r}.")
    return url.rstrip("/")


def _new_token(db: Database, person: int, expires_at: float | None) -> str:
    # Hexadecimal, because mail and chat programs cut a link that ends in - or _.
    token = secrets.token_hex(24)
    raters.add_link(db, person, _hash(token), expires_at)
    return token


def _hash(token: str) -> str:
    """Hash a token. It has 192 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class AccessEvent:
    """An invitation, a revocation, a sign-in, a refused sign-in or a download."""

    time: str  # In UTC.
    event: AccessKind
    person: str  # The name that they had at the time.
    detail: str


def access_events(path: Path) -> list[AccessEvent]:
    with reading(path, views=False) as db:
        return [AccessEvent(in_utc(row.at), *row[1:]) for row in load_log(db)]


def in_utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class AccessRecorder:
    """Adds a server's events to the study.

    A busy study or a full disk must not keep raters out, or stop the download of a backup. An event
    that cannot be stored is printed at once, and stored with the next one.
    """

    def __init__(self) -> None:
        self._waiting: list[AccessRow] = []
        self._lock = threading.Lock()

    def record(self, path: Path, event: AccessKind, person: str, detail: str) -> None:
        with self._lock:
            self._waiting.append(happening(event, person, detail))
        if not self.store(path):
            said = one_line(f"{in_utc(time.time())} {event} {person}. {detail}")
            logging.getLogger("annotator").warning("Not in the study's access log yet: %s", said)

    def store(self, path: Path) -> bool:
        """Try to store the events that wait, and return whether that worked."""
        if rows := list(self._waiting):
            try:
                with writing(path, wait=_WAIT_SECONDS, views=False) as db:
                    add_to_log(db, rows)
            except AnnotatorError:
                return False
            with self._lock:
                self._waiting = [row for row in self._waiting if row not in rows]
        return True
