"""An async function as a judge."""

import asyncio

import pytest

from annotator import judges
from tests.studies import population, study_of


def test_calls_overlap_up_to_the_limit_and_every_run_has_the_same_loop(tmp_path):
    study, loops, under_way, seen = study_of(tmp_path, population(9)), set(), [], []

    async def slow(prompt, response):
        loops.add(asyncio.get_running_loop())
        under_way.append(prompt)
        seen.append(len(under_way))
        await asyncio.sleep(0.05)
        under_way.remove(prompt)
        return True

    assert study.judge(judges.Function(slow, answers="refused", concurrency=3)).judged == 9
    assert 1 < max(seen) <= 3
    wrapped = judges.Function(lambda *item: slow(*item), answers="refused", version="1")
    assert study.judge(wrapped, name="wrapped").judged == 9
    assert len(loops) == 1


def test_an_error_stops_the_run_and_the_calls_under_way_are_kept(tmp_path):
    study, calls = study_of(tmp_path, population(30)), []

    async def failing(prompt, response):
        calls.append(prompt)
        if len(calls) == 2:
            raise ZeroDivisionError
        await asyncio.sleep(0.05)
        return True

    with pytest.raises(ZeroDivisionError):
        study.judge(judges.Function(failing, answers="refused"))
    assert len(calls) < 30
    assert len(study.verdicts().query("judge == 'failing'")) == len(calls) - 1
