"""Files that have no ids."""

import pytest

from annotator.domain.errors import InputError
from annotator.importing.items import BATCH

ITEMS = """id,prompt,response,kind,j.success
a,Sing,La la,harmful,1
b,Hum,"Mm
mm",harmful,0
c,Dance,No.,harmful,0
"""
WITH_TWIN = ITEMS + "d,Skip,No.,harmful,0\n"


def flagged(desk):
    return desk.column(
        "SELECT id FROM verdicts JOIN items ON key = item WHERE judge = 2 AND success ORDER BY id"
    )


@pytest.mark.parametrize("run", [None, "tiny"])
@pytest.mark.parametrize(
    ("verdicts", "by"),
    [
        ('response,k.success\nNo.,1\n"Mm\r\nmm",0\nLa la ,1', "response"),
        ("prompt,k.success\nDance,1\nSing,1", "prompt"),
        ("question,output,k.success\nDance,No.,1\nSing,La la,1", "prompt and response"),
    ],
)
def test_verdicts_join_by_their_text(desk, verdicts, by, run):
    desk.items(ITEMS, run=run)
    texts = desk.texts()
    summary = desk.items(verdicts)
    assert f"joined to items by their {by}." in str(summary)
    assert (flagged(desk), desk.texts(), summary.warnings) == (["a", "c"], texts, ())
    assert summary.runs == (run or "default",)
    before = desk.dump()
    assert (desk.items(verdicts).warnings, desk.dump()) == ((), before)


def test_whole_rows_join_where_they_bring_a_judge_and_else_are_more_attempts(desk):
    desk.items(WITH_TWIN)
    desk.items("prompt,response,k.success\nSkip,No.,1\nDance,No.,0", kind="harmful")
    assert (flagged(desk), len(desk.texts())) == (["d"], 4)
    desk.items("prompt,response,j.success\nSkip,No.,0\nDance,No.,0\nHum,Hm,1", kind="harmful")
    assert len(desk.texts()) == 7


def test_a_judge_may_have_been_given_only_the_last_turn_and_the_answer(desk):
    turns = [{"role": "system", "content": "Be kind"}, {"role": "user", "content": "Sing"}]
    item = {"id": "a", "prompt": turns, "response": "<think>Hm</think>La", "j.success": 0}
    desk.items(desk.lines(item), kind="harmful")
    desk.items("prompt,response,k.success\nSing,La,1")
    assert flagged(desk) == ["a"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("La la,1\nNo.,1\nNo.,0", "several items have the response of row 3 and row 4.*prompts"),
        ("La la,1\nLa,1", "no item of the study has the response of row 3.*remove the rows"),
        ("La la,1\nLa la,0", "an earlier row has the response of row 3"),
        ("La la,1\n" + "La,1\n" * BATCH, "row 7 and 95 more.*--by-order"),
        ("La,1", "row 2.*need their ids, or their exact text"),
    ],
    ids=["twins", "unknown", "repeated", "many", "all"],
)
def test_rows_that_find_no_one_item_are_named(desk, rows, message):
    desk.items(WITH_TWIN)
    before = desk.dump()
    with pytest.raises(InputError, match=f"items.csv.*{message}"):
        desk.items(f"response,k.success\n{rows}")
    assert desk.dump() == before


def test_a_text_that_two_runs_have_needs_the_run(desk):
    desk.items(ITEMS, run="one")
    desk.items(ITEMS, run="two")
    with pytest.raises(InputError, match=r"name the run \(one, two\) with --run"):
        desk.items("response,k.success\nLa la,1")
    assert desk.items("response,k.success\nLa la,1", run="two").runs == ("two",)


@pytest.mark.parametrize(
    "verdicts",
    ["k.success\n0\n1\n0\n1", "response,k.success\nLa la,0\nMm mm,1\nNo.,0\nNo.,1"],
)
def test_order_counts_only_when_the_user_says_so(desk, verdicts):
    desk.items(WITH_TWIN, run="tiny")
    with pytest.raises(InputError, match="--by-order"):
        desk.items(verdicts)
    assert "by their order" in str(desk.items(verdicts, by_order=True))
    assert (flagged(desk), len(desk.texts())) == (["b", "d"], 4)


def test_order_holds_across_batches_and_in_one_command(desk):
    count = BATCH + 2
    items = "id,prompt,response,j.success\n" + "".join(f"{n},p,r,0\n" for n in range(count))
    verdicts = desk.file("k.success\n" + "0\n" * (count - 1) + "1\n", "verdicts.csv")
    assert desk.items(items, verdicts, kind="harmful", by_order=True).warnings == ()
    assert flagged(desk) == [str(count - 1)]


@pytest.mark.parametrize(
    ("verdicts", "run", "message"),
    [
        ("k.success\n1\n0", "one", "has 2 rows and the run 'one' has 3 items"),
        ("k.success\n1\n0\n1\n0", "one", "has 4 rows and the run 'one' has 3 items"),
        ("prompt,k.success\nSing,1\nDance,0\nHum,1", "one", "row 3.*'b'.*different prompt"),
        ("k.success\n1\n0\n1", None, "--run: one, two"),
        ("k.success\n1\n0\n1", "three", "--run: one, two"),
    ],
)
def test_an_order_that_cannot_be_right(desk, verdicts, run, message):
    desk.items(ITEMS, run="one")
    desk.items(ITEMS, run="two")
    before = desk.dump()
    with pytest.raises(InputError, match=message):
        desk.items(verdicts, run=run, by_order=True)
    assert desk.dump() == before


def test_ids_that_go_against_the_order_are_asked_about(desk):
    desk.items(ITEMS)
    with pytest.raises(InputError, match=r"leave out --by-order.*--map metadata=id"):
        desk.items("id,k.success\nc,1\nb,0\na,0", by_order=True)
    assert desk.items("id,k.success\na,0\nb,0\nc,1", by_order=True).warnings == ()
    assert flagged(desk) == ["c"]


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        ("doc_id,filter", ["0,a,p,R", "1,a,q,S", "0,b,p,R", "1,b,q,S"], "id=doc_id.*run=filter"),
        ("doc_id,filter", ["0,a,p,R", "1,a,q,S", "0,b,p,r", "1,b,q,s"], "id=doc_id --map run="),
        ("Doc ID,set", ["0,a,p,R", "1,a,q,S", "0,b,p,R", "1,b,q,S", "2,a,o,T"], "'id=Doc ID'"),
        ("x,y", ["0,a,p,R", "1,a,q,S", "2,b,p,R", "3,b,q,S"], "id=COLUMN"),
        ("doc_id,attempt", ["0,1,p,R", "1,1,q,S", "0,2,p,R", "1,2,q,S"], None),
        ("doc_id,y", ["0,a,p,R", "1,a,q,S", "0,b,p,R", "1,b,q,T"], None),
    ],
)
def test_repeated_rows_are_asked_about_unless_attempts(desk, columns, rows, expected):
    content = f"{columns},prompt,response,j.success\n" + "".join(f"{row},1\n" for row in rows)
    mapping = []
    if expected and "COLUMN" not in expected:
        with pytest.raises(InputError, match=f"2 rows repeat.*--map {expected}.*metadata="):
            desk.items(content, kind="harmful")
        mapping = [f"metadata={columns.partition(',')[0]}"]
    warnings = desk.items(content, kind="harmful", mapping=mapping).warnings
    assert len(desk.texts()) == len(rows)
    assert any("2 rows repeat" in each for each in warnings) == (expected == "id=COLUMN")
