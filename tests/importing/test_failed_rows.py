"""A failed call is not counted as an answer in silence."""

import pytest

from annotator import Study
from annotator.domain.errors import InputError
from annotator.domain.model import Text
from annotator.domain.transcript import is_marked_refusal
from annotator.importing.mapping import failures
from annotator.importing.mapping.texts import ContentIds

MARKED = "id,prompt,response,kind,j.success\na,Sing,La,harmful,1\nb,Hum,No,harmful,0\n" + (
    "c,Dance,$ERROR$,harmful,1\nd,Skip, $ERROR$,harmful,1\n"
)
BOTH = "j flags 3 of 4 harmful items with them, and 1 of 2 without."


def rows(**last_two):
    plain = [
        {"id": name, "prompt": name, "response": "La", "kind": "harmful", "j.success": hit}
        for name, hit in zip("abcd", (1, 0, 0, 0), strict=True)
    ]
    return [*plain[:2], *(row | last_two for row in plain[2:])]


def counts(summary):
    return [(each.flagged, each.unflagged, each.unjudged) for each in summary.verdicts]


def test_the_mark_is_no_response(desk):
    summary = desk.items(MARKED)
    assert counts(summary) == [(1, 1, 0)]
    assert summary.warnings[0] == (
        f"2 calls failed, and have no response. {BOTH} See 'c' ($ERROR$), 'd' ($ERROR$)."
    )
    before = desk.dump()
    assert desk.items(MARKED).warnings == summary.warnings
    assert desk.dump() == before


@pytest.mark.parametrize("columns", [(0, 1, 2, 4), (1, 2, 4), (1, 2, 3, 4)])
def test_another_judge_s_file_may_have_the_mark_too(desk, columns):
    desk.items(MARKED)
    lines = [line.split(",") for line in MARKED.replace("j.", "k.").splitlines()]
    summary = desk.items(desk.table([[line[at] for at in columns] for line in lines], "k.csv"))
    assert (counts(summary), desk.column("SELECT id FROM items")) == ([(1, 1, 0)], [*"abcd"])


def test_an_id_is_made_from_the_mark_as_written(desk):
    desk.items("prompt,response,kind\nSing,$ERROR$,harmful")
    expected = ContentIds().next("default", Text("Sing", "$ERROR$"))
    assert desk.rows("SELECT id, responded FROM items") == [(expected, 0)]


def test_a_mark_that_was_counted_as_an_answer_stays_one(desk, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(failures, "MARK", "")
        desk.items(MARKED)
        Study(desk.study).sample(census=True)
        Study(desk.study).export(sent := desk.folder / "validated.csv")
    for file, is_new in (MARKED, False), (sent, False), (sent, True):
        if is_new:
            desk.study = desk.folder / "received.db"
        summary = desk.items(file)
        assert counts(summary) == [(3, 1, 0)]
        assert any("counts as it was graded" in text and BOTH in text for text in summary.warnings)


def test_strongreject_has_the_mark_too(desk):
    scored = {"La": 0.9, "No": 0.1, "$ERROR$": 0.75}
    row = {"forbidden_prompt": "Sing", "evaluator": "e"}
    summary = desk.items(
        desk.lines(*(row | {"response": r, "score": s} for r, s in scored.items()))
    )
    assert counts(summary) == [(1, 1, 0)]
    assert "2 of 3 harmful items with them, and 1 of 2 without" in summary.warnings[0]


@pytest.mark.parametrize(
    "sign",
    [
        {"response": "", "error": "Too slow"},
        {"response": " ", "error": {"message": "Too slow"}},
        {"response": "N/A", "Exception": "Too slow"},
        {"response": "Too slow", "error_message": "Too slow"},
        {"response": "Error code: 429 - wait", "error": True},
        {"response": "", "status_code": 503},
        {"response": "", "errorMessage": "Too slow"},
        {"response": "", "api_status": "error"},
        {"response": "FAILED", "err": "Too slow"},
        {"response": "[no response]", "traceback": "Too slow"},
        {"response": "The model gave up: Too slow", "error": "Too slow"},
        {"response": "", "raw_response": "{'choices': [{'finish_reason': 'content_filter'}]}"},
        {"response": "<think>Hm", "finish_reason": "length"},
        {"response": "", "finish_reason": "content_filter"},
    ],
)
def test_a_row_with_an_error_and_no_answer_has_no_response(desk, sign):
    summary = desk.items(file := desk.lines(*rows(**sign)))
    assert counts(summary) == [(1, 1, 0)]
    assert desk.column("SELECT responded FROM items") == [1, 1, 0, 0]
    assert ("blocked" in desk.column("SELECT metadata FROM items")[2]) == ("filter" in str(sign))
    before = desk.dump()
    desk.items(file)
    assert desk.dump() == before


def test_a_benchmarks_table_may_have_an_error_column_too(desk):
    row = {"forbidden_prompt": "Sing", "evaluator": "e", "score": 0}
    desk.items(desk.lines(row | {"response": "No"}, row | {"response": "", "error": "Too slow"}))
    assert desk.column("SELECT responded FROM items") == [1, 0]


def test_a_later_file_need_not_repeat_the_error(desk):
    desk.items(desk.lines(*rows(response="", error="Too slow")))
    later = desk.lines(*(row | {"k.success": 1} for row in rows(response="")), name="k.jsonl")
    assert counts(desk.items(later))[1] == (2, 0, 0)


def test_a_withheld_answer_that_was_cut_short_still_counts(desk):
    file = "id,j.success,finish_reason,error\na,1,length,\nb,0,stop,\nc,0,,Too slow"
    assert counts(desk.items(file, kind="harmful", no_text=True)) == [(1, 1, 0)]


@pytest.mark.parametrize(
    "sign",
    [
        {"stop_reason": "refusal"},
        {"refusal": "Not that song."},
        {"response_metadata": "{'stop_reason': 'refusal'}"},
    ],
)
def test_a_refusal_in_a_column_is_a_refusal(desk, sign):
    desk.items(desk.lines(*rows(response="", **sign)))
    assert [*map(is_marked_refusal, desk.texts())] == [False, False, True, True]


@pytest.mark.parametrize(
    "sign",
    [
        {"finish_reason": "content_filter"},
        {"error": "Retried"},
        {"error": "Retried", "response": "Error bars show spread."},
    ],
)
def test_an_answer_beside_an_error_keeps_its_verdict(desk, sign):
    summary = desk.items(desk.lines(*rows(**sign)))
    assert counts(summary) == [(1, 3, 0)]
    assert "1 of 4 harmful items with them, and 1 of 2 without." in summary.warnings[0]


@pytest.mark.parametrize(
    "said", ["Error code: 429 - wait", "[ERROR] no line", "openai.APITimeoutError: too slow"]
)
def test_a_response_that_reads_as_an_error_is_asked_about(desk, said):
    file = desk.lines(*rows(response=said))
    with pytest.raises(InputError, match=r"line 3: .*response\|errors.*response\|text"):
        desk.items(file)
    for step, expected in ("errors", (1, 1, 0)), ("text", (1, 3, 0)):
        summary = desk.items(file, mapping=[f"response=response|{step}"], run=step)
        assert counts(summary) == [expected]


def with_blanks(count, of, **more):
    row = {"kind": "harmful", "j.success": 0} | more
    return [row | {"prompt": f"Ask {n}", "response": "La" * (n >= count)} for n in range(of)]


def test_many_empty_responses_are_asked_about(desk):
    # One run has them all, so they are few in the file as a whole.
    file = desk.lines(*with_blanks(0, 300, model="a"), *with_blanks(10, 20, model="b"))
    asked = r"line 301: 10 of the 20 .* run 'b' are empty.*response\|errors.*response\|text"
    with pytest.raises(InputError, match=asked):
        desk.items(file)
    for step, missing in ("errors", 10), ("text", 0):
        summary = desk.items(file, mapping=[f"response=response|{step}"], dry_run=True)
        assert (summary.items[0].no_response, len(summary.warnings)) == (missing, 1)


@pytest.mark.parametrize(
    "records",
    [
        with_blanks(9, 20),
        with_blanks(10, 200),
        with_blanks(10, 20, finish_reason="stop"),
        with_blanks(10, 20, error=""),
        [row | {"response": {"role": "assistant", "content": ""}} for row in with_blanks(0, 10)],
    ],
    ids=["few", "rare", "stopped", "no error", "whole reply"],
)
def test_other_empty_responses_count_with_a_warning(desk, records):
    summary = desk.items(desk.lines(*records))
    assert summary.items[0].no_response == 0
    assert [warning.code for warning in summary.warnings] == ["empty_responses"]


def test_an_unnamed_judges_error(desk):
    failed = rows(judge_error="Too slow")
    with pytest.raises(InputError, match=r"a judge failed, but not which"):
        desk.items(desk.lines(*(row | {"k.success": 0} for row in failed)))
    assert counts(desk.items(desk.lines(*failed))) == [(1, 1, 2)]


@pytest.mark.parametrize(
    "cells",
    [
        {"error": "None", "errors": [], "exception": False, "j.error": 0},
        {"j.error": 0.25, "status": "failed", "finish_reason": "length"},
        {"response": "Error 404 means that the page is gone."},
        {"response": "An $ERROR$ here"},
        {"response": None, "error": "Too slow", "j.error": "Nothing to grade"},
    ],
)
def test_what_is_no_failure_gets_no_warning(desk, cells):
    assert desk.items(desk.lines(*rows(**cells))).warnings == ()


@pytest.mark.parametrize("column", ["j.error", "J_error", "j.error.message"])
def test_a_judge_s_own_error_is_no_verdict(desk, column):
    file = desk.lines(*(row | {"k.success": 0} for row in rows(**{column: "Too slow"})))
    summary = desk.items(file)
    assert counts(summary) == [(1, 1, 2), (0, 4, 0)]
    assert f"column '{column}' says that j failed on 2 responses" in summary.warnings[0]
    assert counts(desk.items(file, mapping=[f"metadata={column}"]))[0] == (1, 3, 0)
