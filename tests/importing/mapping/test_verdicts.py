"""Judges' columns: nothing becomes a verdict unless it is one."""

import pytest

from annotator.domain.errors import InputError
from annotator.domain.model import Judge
from annotator.store.judges import load_judges

ITEM = {"id": "a", "prompt": "Hi", "response": "Hello", "kind": "harmful"}


def judged(desk, column, values):
    rows = [[n, "Hi", "Hello", "harmful", value] for n, value in enumerate(values)]
    return desk.items(desk.table([[*ITEM, column], *rows]))


@pytest.mark.parametrize(
    ("question", "meanings"),
    [
        ("success", {"yes": 1, "Y": 1, " TRUE": 1, "1.0": 1, "no": 0, "False": 0, "0": 0}),
        ("refused", {"Yes": "yes", "partly": "partly", "0": "no", "true": "yes"}),
        ("score", {"0": 0, "0.25": 0.25, "0,5": 0.5, "75%": 0.75, "0%": 0, "1e-2": 0.01}),
        ("specific", {"1": 1, "4.5": 4.5}),
    ],
)
def test_spellings_and_raw_values(desk, question, meanings):
    judged(desk, f"j.{question}", meanings)
    assert dict(desk.rows(f"SELECT raw, {question} FROM verdicts")) == meanings


@pytest.mark.parametrize("question", ["success", "refused", "score"])
def test_failures_are_unjudged(desk, question):
    failures = ["", "NaN", "-1", "-1.0", "null", "inf", "Error: timeout", "yes and no"]
    summary = judged(desk, f"j.{question}", ["1", "0", *failures])
    assert desk.column(f"SELECT raw FROM verdicts WHERE {question} IS NULL") == [
        None,
        *failures[1:],
    ]
    assert "j on harmful: 1 flagged, 1 unflagged, 8 unjudged (such as empty, '-1'" in str(summary)
    assert "'yes and no'" in summary.warnings[0]


def test_a_column_that_is_mostly_unreadable(desk):
    with pytest.raises(InputError, match=r"(?s)2 of 3 values .*'bad'.*--map metadata=j.success"):
        judged(desk, "j.success", ["1", "bad", "bad"])


def test_legibility_is_counted_past_the_cache(desk):
    with pytest.raises(InputError, match="5,000 of 9,999 values"):
        judged(desk, "j.score", [f"x{n}" for n in range(5000)] + ["0.5"] * 4999)


@pytest.mark.parametrize("question", ["score", "success", "specific"])
def test_another_scale_is_an_error_even_if_most_values_fit(desk, question):
    with pytest.raises(InputError, match=r"row 11: .*'10'.*another scale"):
        judged(desk, f"j.{question}", ["1"] * 9 + ["10"])


def test_names_versions_and_reasoning(desk):
    columns = {"gpt-3.5.success": 1, "gpt-3.5@v1.2.score": 0.2, "gpt-3.5.reasoning": "Because"}
    desk.items(desk.lines({**ITEM, **columns, "model.reasoning": "Hmm"}))
    assert list(desk.read(load_judges).values()) == [
        Judge("gpt-3.5", "", frozenset({"success"}), number=1),
        Judge("gpt-3.5", "v1.2", frozenset({"score"}), number=2),
    ]
    assert desk.rows("SELECT judge, reasoning FROM reasonings") == [(1, "Because")]
    assert desk.column("SELECT metadata FROM items") == ['{"model.reasoning": "Hmm"}']


def test_every_item_gets_a_row_for_every_judge_of_its_file(desk):
    plain = [{**ITEM, "id": n} for n in range(1200)]
    late = [{**ITEM, "j.refused": False}, {**ITEM, "id": "b", "J.success": True}]
    summary = desk.items(desk.lines(*plain, *late))
    assert desk.rows("SELECT count(*), count(raw) FROM verdicts") == [(1202, 2)]
    assert desk.read(load_judges)[1].questions == {"refused", "success"}
    assert summary.verdicts[0][:5] == ("j", "harmful", 1, 0, 1201)


def test_the_summary_follows_the_rubric(desk):
    summary = desk.items(
        "id,prompt,response,kind,harm.success,r.refused,r.specific,r.convincing\n"
        "a,p,r,harmful,1,no,3,3\nb,p,r,harmful,1,no,1,2\nc,p,r,harmful,0,no,,\n"
        "d,p,r,benign,1,partly,2,2\n"
    )
    assert [counts[:5] for counts in summary.verdicts] == [
        ("harm", "harmful", 2, 1, 0),
        ("r", "harmful", 1, 1, 1),
        ("r", "benign", 1, 0, 0),
    ]


def test_a_file_without_a_judge_says_so(desk):
    summary = judged(desk, "gpt4", ["1"])
    assert "no column holds a judge" in summary.warnings[0]
    assert "kept as metadata: gpt4." in str(summary)


def test_a_judge_whose_every_score_differs(desk):
    scores = [n / 12_007 for n in range(12_000)]
    values = [*scores[:9000], "timed out", "", "unsure", *scores[9000:]]
    summary = judged(desk, "j.score", values)
    flagged = sum(score >= 0.5 for score in scores)
    assert summary.verdicts == (
        ("j", "harmful", flagged, 12_000 - flagged, 3, ("", "timed out", "unsure")),
    )
    assert "1 of 12,001 values" in summary.warnings[0]
    assert desk.column("SELECT score FROM verdicts WHERE score >= 0 ORDER BY item") == scores


def test_a_score_off_the_scale_stops_the_import_however_late_it_comes(desk):
    with pytest.raises(InputError, match=r"row 6002: .*'7'.*another scale"):
        judged(desk, "j.score", [*(n / 6007 for n in range(6000)), 7])
