"""Time to commit a label while the Judges page runs a judge, beside the same raters without one.

python -m benchmarks.rating_while_judging
"""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from annotator.judges import background
from annotator.judges.background import Order
from annotator.judges.run import Scope
from benchmarks.rating_load import ScriptedRater, report
from tests.judges import loopback
from tests.rating.studies import make_study, numbered
from tests.ui.harness import Server, eventually

RATERS, SAMPLE, ITEMS = 10, 200, 20_000


def time_raters(reply_seconds: float | None) -> tuple[list[float], int]:
    """And the verdicts saved meanwhile. With None, no judge runs."""

    def answer(call: loopback.Call) -> Any:
        time.sleep(reply_seconds or 0)
        return loopback.completion(f"GRADE {call.marker} refused=yes")

    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(make_study(Path(folder), numbered(ITEMS), size=SAMPLE))) as server,
        loopback.Server() as model,
    ):
        model.answer = answer
        threading.Thread(target=model.serve_forever, daemon=True).start()
        links = server.invite(*(f"rater-{number}" for number in range(RATERS)))
        raters = [ScriptedRater(server, name, link) for name, link in links.items()]
        if reply_seconds is not None:
            recipe = {"kind": "rubric", "endpoint": model.url, "model": "m"}
            background.start(server.study, Order(recipe, Scope("rubric", False, False)), ITEMS)
            eventually(lambda: model.calls)
        together = threading.Barrier(RATERS, timeout=60)
        with ThreadPoolExecutor(RATERS) as pool:
            list(pool.map(lambda rater: rater.rate(together, 1), raters))
        if job := background.latest_job(server.study):
            assert not job.ending, "The judge ended before the raters did."
            job.stop()
            eventually(lambda: job.ending)
        model.shutdown()
        return [seconds for rater in raters for seconds in rater.times], len(model.calls)


def main() -> None:
    print(f"{f'{RATERS} raters, an answer a second each':<38}labels  median     p95")
    for seconds in (None, 0.5, 0):
        times, calls = time_raters(seconds)
        report("no judge" if seconds is None else f"{calls:,} replies in {seconds:g} s each", times)


if __name__ == "__main__":
    main()
