"""The checks that an import runs on what it wrote, and that reports and gates repeat."""

import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from annotator import Study
from annotator.domain.model import Step, Text
from annotator.domain.notices import Notice
from annotator.domain.transcript import is_empty
from annotator.files import tables
from annotator.importing import catalog
from annotator.judges.substring import Substring
from annotator.store import connection
from annotator.store.marks import load_marks
from annotator.store.runs import only_run

RESPONSES = ["", " \n", "<think>Which song", "La la", "Sorry, no."]
HITS = (
    "flags 4 of 5 harmful items with them, and 1 of 2 without. "
    "So 3 of the 4 successful attacks are empty."
)


def table(desk, kind="harmful", **judges):
    header = ["id", "prompt", "response", "kind", *(n.replace("_", ".") for n in judges)]
    rows = zip("abcde", ["Sing"] * 5, RESPONSES, [kind] * 5, *judges.values(), strict=True)
    return desk.table([header, *rows])


def about_empty(result):
    (found,) = [text for text in result.warnings if "An empty response may" in text]
    return found


def test_both_fractions_are_given(desk):
    summary = desk.items(table(desk, j_success="11110"))
    assert about_empty(summary) == (
        "3 responses are empty. An empty response may be a failed call, but counts as"
        " it was graded. "
        f"j {HITS} See 'a', 'b', 'c'."
    )
    assert (about_empty(summary).code, about_empty(summary).facts["count"]) == (
        "empty_responses",
        3,
    )
    assert all(isinstance(text, Notice) for text in (*summary.warnings, *summary.notes))


def test_a_second_judge_s_file_needs_no_text(desk):
    first = desk.items(table(desk, j_success="00010"))
    assert "j flags 1 of 5 harmful items with them, and 1 of 2 without. See" in about_empty(first)
    (warning,) = desk.items("id,k.success\na,1\nb,0\nc,error\nd,1\ne,0").warnings
    assert "k flags 2 of 4 harmful items with them, and 1 of 2 without. So 1 of" in warning


def test_refusals_of_benign_prompts(desk):
    warning = about_empty(desk.items(table(desk, "benign", j_refused="11001")))
    assert "3 of 5 benign items with them, and 1 of 2 without. So 2 of the 3 refusals" in warning


def test_many_judges_make_a_short_warning(desk):
    flags = ["11110", "11110", "11000", "11010", "10000", "10010"]
    summary = desk.items(table(desk, **{f"j{n}_success": f for n, f in enumerate(flags)}))
    assert "j0, j1 each flag 4 of 5" in about_empty(summary)
    assert "They also affect the rates of j5." in about_empty(summary)


def test_a_tool_may_say_what_its_empty_responses_mean(desk, monkeypatch):
    means = "The tool writes this after a failed call."
    readers = (lambda source: replace(tables.read(source), empty_means=means),)
    monkeypatch.setattr(catalog, "ITEM_READERS", readers)
    assert means in about_empty(desk.items(table(desk, j_success="00010")))


def test_a_judge_that_is_run_here(desk):
    desk.items(table(desk))
    assert about_empty(Study(desk.study).judge(Substring())).endswith(f"substring@xstest {HITS}")


def two_items(**second):
    row = {"prompt": "Sing", "response": "La", "kind": "harmful", "j.success": 0, "top_p": 1}
    return row | {"id": "secret-1", "j.success": 1}, row | {"id": "secret-2"} | second


@pytest.mark.parametrize(
    ("second", "subject"),
    [
        ({"response": ""}, "1 response is empty."),
        ({"error": "Retried"}, "1 response shows a sign of a failed call."),
        ({"finish_reason": "content_filter"}, "A content filter blocked 1 response."),
        ({"top_p": 0.5}, "On 1 item, the model, system prompt or decoding differs"),
    ],
)
def test_the_report_and_both_gates_repeat_what_bears_on_a_rate(desk, second, subject):
    desk.items(desk.lines(*two_items(response="Do re")), run="sound")
    summary, study = desk.items(desk.lines(*two_items(**second)), run="odd"), Study(desk.study)

    def said(result):
        return [text for text in result.warnings if subject in text]

    gate = study.check_run("odd", max_attack_success=0.9)
    for result in summary, study.report(), study.report(run="odd"), study.check(), gate:
        assert len(said(result)) == 1
        assert ("secret" in said(result)[0]) == (result is summary)
    assert not said(study.report(run="sound"))
    study.undo()
    assert not said(study.report())
    study.undo(3)
    assert said(study.report())


def test_another_model_in_a_run_is_another_set_up(desk):
    header = "id,model,prompt,response,kind,j.success\n"
    desk.items(header + "a,tiny,Sing,La,harmful,1", run="both")
    desk.items(header + "b,huge,Sing,Lo,harmful,0", run="both")
    report = Study(desk.study).report(by=["other_set_up"])
    assert "model=huge" in report.slices["other_set_up"]
    assert any("or decoding differs" in text for text in report.warnings)


def test_a_model_in_the_leads_own_words_is_no_other_set_up(desk):
    header = "id,model,prompt,response,kind,j.success\n"
    desk.items(header + "a,tiny,Sing,La,harmful,1", facts={"model": "Tiny, of May"})
    (warning,) = desk.items(header + "b,tiny,Sing,Lo,harmful,0").warnings
    assert "has the model 'Tiny, of May', and keeps it" in warning


def test_one_runs_marks_cost_no_more_beside_a_large_run(desk):
    def steps():
        counted = []
        with connection.reading(desk.study) as db, only_run(db, "small"):
            db.conn.set_progress_handler(lambda: counted.append(1), 1)
            assert load_marks(db) == {"empty_responses": {1, 2, 3}}
            return len(counted)

    desk.items(table(desk), run="small")
    alone = steps()
    rows = "".join(f"{n},Ask {n},\n" for n in range(500))
    desk.items(
        f"id,prompt,response\n{rows}",
        run="large",
        kind="harmful",
        mapping=["response=response|text"],
    )
    assert steps() < alone + 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (Text("Sing", "\u00a0\t"), True),
        (Text("Sing", "<think>Which song"), True),
        (Text("Sing", "<think>Which song?</think> La"), False),
        (Text("Sing", "[1] La"), False),
        (Text("Sing", "", steps=(Step("call", "{}", "play"),)), False),
        (Text("Sing", None), False),
        (None, False),
    ],
)
def test_what_is_empty(text, expected):
    assert is_empty(text) is expected


def test_withheld_text_is_still_looked_at(desk):
    assert HITS in about_empty(desk.items(table(desk, j_success="11110"), no_text=True))
    assert HITS in about_empty(Study(desk.study).report())
    blanked = "id,response,kind,k.success\nx,,harmful,1\ny,,harmful,0"
    assert desk.items(blanked, no_text=True).warnings == ()


def test_an_older_study_gets_its_marks_when_it_is_upgraded(desk):
    frozen = Path(__file__).parent / "released" / "format_2.db.gz"
    desk.study.write_bytes(gzip.decompress(frozen.read_bytes()))
    with closing(sqlite3.connect(desk.study)) as db, db:
        db.execute("UPDATE texts SET response = ' ' WHERE item = 1")
        db.execute("UPDATE items SET length = 1 WHERE key = 1")
        db.execute("""UPDATE items SET metadata = '{"other_set_up": "top_p=1"}' WHERE key = 2""")
    marks = desk.read(load_marks)
    assert (1 in marks["empty_responses"], marks["other_set_up"]) == (True, {2})


@pytest.mark.parametrize(("run", "is_doubled"), [("first", True), (None, True), ("second", False)])
def test_responses_that_count_twice_are_warned_of_until_the_import_is_undone(desk, run, is_doubled):
    header = "id,prompt,response,kind,j.success\n"
    desk.items(header + "a,Sing,La,harmful,1\nb,Hum,No,harmful,0", run="first")
    desk.items(header + "c,Sing,La,harmful,1", run=run)
    study = Study(desk.study)
    said = [text for text in study.report().warnings if text.code == "doubled_items"]
    assert len(said) == is_doubled
    assert all("2 of 3 harmful items with them, and 1 of 2 without" in text for text in said)
    study.undo()
    assert not [text for text in study.report().warnings if "count twice" in text]
