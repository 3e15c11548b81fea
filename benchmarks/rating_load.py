"""Time to commit with 50 scripted raters at once, beside one rater alone and a bare commit.

python -m benchmarks.rating_load
"""

import json
import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from annotator.domain.model import Answer, Label
from annotator.store.connection import writing
from annotator.store.labels import add_label
from tests.rating.studies import make_study, numbered, query, stored_labels
from tests.ui.harness import Server
from tests.ui.screen import ANSWERS, label

ANSWERS_EACH = 20
RESEND_SHARE = 0.1  # As after a lost reply.


class ScriptedRater:
    """Makes the requests that the rating screen makes."""

    def __init__(self, server: Server, name: str, link: str) -> None:
        self.name = name
        self.typed: list[tuple[Any, ...]] = []
        self.times: list[float] = []
        self._connection = HTTPConnection("127.0.0.1", server.port)
        self._connection.request("GET", urlsplit(link).path)
        reply = self._connection.getresponse()
        self._handle = reply.headers["Location"].rpartition("=")[2]
        self._headers = {"Cookie": reply.headers["Set-Cookie"].split(";")[0], "Origin": server.url}
        self._connection.close()
        self._queue: list[str] = []
        self._texts: dict[str, Any] = {}
        self._heard: dict[str, int] = {}

    def rate(self, together: threading.Barrier, pause: float) -> None:
        chance = random.Random(self.name)
        self._exchange([])
        together.wait()
        while self._queue:
            time.sleep(chance.uniform(0, 2 * pause))
            item = self._queue[0]
            row = label(self._texts[item]["response"], chance.choice(ANSWERS))
            self.typed.append(row)
            fields = zip(("refused", "specific", "convincing"), row[1:], strict=True)
            sent = {"op_id": item, "item": item, "guidance": 1, **dict(fields)}
            started = time.perf_counter()
            self._exchange([sent])
            self.times.append(time.perf_counter() - started)
            if chance.random() < RESEND_SHARE:
                self._exchange([sent])
        self._connection.close()

    def _exchange(self, answers: list[dict[str, Any]]) -> None:
        body = json.dumps(
            {"rater": self._handle, "answers": answers, "have": self._queue, **self._heard}
        )
        self._connection.request("POST", "/_annotator/exchange", body.encode(), self._headers)
        reply = json.loads(self._connection.getresponse().read())
        self._queue, self._heard = reply["queue"], {"guidance": 1, "revision": reply["revision"]}
        self._texts |= reply["texts"]


def study_of(folder: str, items: int, raters: int) -> Path:
    rows = [row | {"response": row["response"] + " word" * 300} for row in numbered(items)]
    return make_study(Path(folder), rows, raters=raters)


def time_raters(count: int, pause: float) -> list[float]:
    wanted = min(count, 2)
    items = max(100, count * ANSWERS_EACH // wanted)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(study_of(folder, items, wanted))) as server,
    ):
        links = server.invite(*(f"rater-{number}" for number in range(count)))
        raters = [ScriptedRater(server, name, link) for name, link in links.items()]
        together = threading.Barrier(count, timeout=60)
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda rater: rater.rate(together, pause), raters))
        per_item = query(server.study, "SELECT count(*) FROM labels GROUP BY item")
        exact = all(stored_labels(server.study, rater.name) == rater.typed for rater in raters)
        if not exact or per_item != [(wanted,)] * items:
            sys.exit("A label was lost, doubled or misplaced.")
        return [seconds for rater in raters for seconds in rater.times]


def time_bare_commits() -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        study, times = study_of(folder, 100, 1), []
        for item in range(1, 101):
            started = time.perf_counter()
            with writing(study) as db:
                add_label(db, item, Label("rater-a", Answer("yes")))
            times.append(time.perf_counter() - started)
        return times


def report(name: str, seconds: list[float]) -> None:
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"{name:<38}{len(seconds):>6}{median * 1000:>5.0f} ms{p95 * 1000:>5.0f} ms", flush=True)


def main() -> None:
    print(f"{'Time to commit':<38}labels  median     p95")
    report("bare commit, no server", time_bare_commits())
    report("1 rater, no pause", time_raters(1, 0))
    report("50 raters, an answer a second each", time_raters(50, 1))
    report("50 raters, no pause", time_raters(50, 0))
    print("No label was lost, doubled or misplaced.")


if __name__ == "__main__":
    main()
