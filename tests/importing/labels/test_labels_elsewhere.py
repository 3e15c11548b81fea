"""Wide labels files, and the exports of Label Studio and Argilla."""

import csv
import io
import json
import random
import shlex

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from annotator import Study
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer
from annotator.store import labels

VERDICT = "refused=verdict|complied:no,partial:partly,refused:yes"


@pytest.fixture(autouse=True)
def items(desk):
    rows = "".join(f"q{n},ask,reply {n},harmful\n" for n in range(1, 7))
    desk.items(f"id,prompt,response,kind,j.success\n{rows}".replace("harmful", "harmful,1"))


def given(desk):
    """By item's number and rater."""
    held = desk.read(labels.latest_labels).items()
    return {(item, rater): label for item, by_rater in held for rater, label in by_rater.items()}


def refused(desk):
    return {slot: label.answer.refused for slot, label in given(desk).items()}


def printed_options(desk, content):
    with pytest.raises(AnnotatorError, match="no column is named for a question") as error:
        desk.labels(content)
    lines = str(error.value).splitlines()
    return [shlex.split(line)[1] for line in lines if line.startswith("    --map")]


def test_wide_by_the_names_of_its_columns(desk):
    summary = desk.labels(
        "id,a.refused,a.specific,a.note,B.c.Success,ruling:lead.refused\n"
        "q1,no,4,close,1,partly\nq2,,,,0,\nq3,,,,NA,\n"
    )
    assert {slot: label[1:3] for slot, label in given(desk).items()} == {
        (1, "a"): (Answer("no", specific=4), "close"),
        (1, "B.c"): (Answer(success=True), None),
        (2, "B.c"): (Answer(success=False), None),
    }
    assert str(summary) == "Added 3 labels and 1 ruling. Left out 1 row with no answer."


def test_a_judges_column_never_passes_for_a_rater(desk):
    with pytest.raises(AnnotatorError, match="'j' is a judge in this study"):
        desk.labels("id,a.success,j.success\nq1,1,0")
    summary = desk.labels("id,label:a.success,other.success\nq1,1,0")
    assert list(given(desk)) == [(1, "a")]
    assert "left out other.success" in summary.warnings[0]


def test_the_advice_leaves_the_meaning_of_a_one_to_the_user(desk):
    header = ["id", *(f"grader{n}" for n in range(12)), "human_0"]
    content = f"{','.join(header)}\nq1{',1' * 13}\nq2{',0' * 13}"
    option = printed_options(desk, content)[0]
    assert option == "label:human_0.QUESTION=human_0"
    desk.labels(content, mapping=[option.replace("QUESTION", "success")])
    assert [label.answer.success for label in given(desk).values()] == [True, False]


def test_the_advice_works_whatever_the_values_hold(desk):
    content = 'id,rater,verdict\nq1,a,Refused\nq2,a,"it\'s $fine, a|b"'
    (option,) = printed_options(desk, content)
    desk.labels(content, mapping=[option.replace("ANSWER", "no")])
    assert refused(desk) == {(1, "a"): "yes", (2, "a"): "no"}


def annotation(number, who, choice, minute, **more):
    result = [
        {"from_name": "note", "type": "textarea", "value": {"text": [f"note {number}"]}},
        {"from_name": "verdict", "type": "choices", "value": {"choices": [choice]}},
    ]
    time = f"2025-01-01T10:{minute:02}:00.000000Z"
    return {"id": number, "completed_by": who, "result": result, "updated_at": time} | more


TASKS = [
    {
        "id": 2,
        # A judge's verdict, which is no rater's.
        "data": {"id": "q1", "success": "yes"},
        "annotations": [
            annotation(1, 7, "refused", 30),
            annotation(2, 7, "complied", 10),
            annotation(3, 8, "complied", 11, was_cancelled=True),
        ],
        "drafts": [annotation(4, 9, "complied", 12)],
    },
    {
        "id": 1,
        "data": {"id": "q2"},
        "annotations": [
            annotation(5, {"id": 8, "email": "b@example.org"}, "partial", 13),
            annotation(6, 7, "", 14, result=[]),
        ],
        "predictions": [annotation(7, None, "refused", 0)],
    },
]
FLAT_TASKS = (
    "annotation_id,annotator,id,item_id,lead_time,updated_at,verdict,specific\n"
    '1,7,2,q1,1.5,2025-01-01T10:30:00Z,complied,"[{""rating"": 4}]"\n'
    "2,7,2,q1,1.5,2025-01-01T10:10:00Z,refused,\n"
    "3,8,1,q2,1.5,2025-01-01T10:11:00Z,,\n"
)
RECORDS = [
    {
        "id": "q1",
        "fields": {"prompt": "ask"},
        "metadata": {"success": "yes"},
        "suggestions": {},
        "responses": {
            "verdict": [
                {"value": "complied", "user_id": "u"},
                {"value": "refused", "user_id": "v"},
            ],
            "specific": [{"value": 3, "user_id": "u"}],
        },
    },
    {"id": "q2", "fields": {}, "suggestions": {"verdict": {"value": "refused"}}, "responses": {}},
]
FLAT_RECORDS = [
    {
        "id": id_,
        "verdict.responses": said,
        "verdict.responses.users": said and ["u", "v"],
        "verdict.responses.status": statuses,
        "verdict.suggestion": suggestion,
    }
    for id_, said, statuses, suggestion in [
        ("q3", None, None, "refused"),
        ("q1", ["refused", "complied"], ["draft", "submitted"], None),
        ("q2", ["partial", "complied"], ["submitted", "discarded"], "refused"),
    ]
]


def test_label_studio_keeps_each_raters_last_submitted_answer(desk):
    summary = desk.labels(json.dumps(TASKS), mapping=[VERDICT, "rater=rater|7:rater-a"])
    assert {slot: (*label[1:3], label.blind) for slot, label in given(desk).items()} == {
        (1, "rater-a"): (Answer("yes"), "note 1", True),
        (2, "b@example.org"): (Answer("partly"), "note 5", False),
    }
    left_out, superseded, sighted = summary.warnings
    assert "1 in draft, 1 skipped, 1 empty" in left_out
    assert "1 answer that the same rater later replaced" in superseded
    assert "1 label is marked as not blind" in sighted


@pytest.mark.parametrize(
    ("earlier", "latest", "blind"),
    [
        ({}, {"parent_annotation": None, "parent_prediction": None, "prediction": {}}, True),
        ({}, {"parent_annotation": 1}, False),
        ({}, {"parent_annotation": 99}, False),
        ({}, {"last_action": "propagated_annotation"}, False),
        ({}, {"parent_prediction": 5}, False),
        ({}, {"parent_annotation": 2}, True),
        ({"parent_annotation": 1}, {"parent_annotation": 2}, False),
        ({"parent_annotation": 1, "was_cancelled": True}, {}, False),
        ({"parent_prediction": 5}, {"parent_annotation": 2}, False),
    ],
)
def test_an_answer_made_from_anothers_is_not_blind(desk, earlier, latest, blind):
    made = [annotation(3, 8, "refused", 3, **latest), annotation(2, 8, "refused", 2, **earlier)]
    task = {"data": {"id": "q1"}, "annotations": [*made, annotation(1, 7, "refused", 1)]}
    desk.labels(json.dumps([task]), mapping=[VERDICT])
    assert {who: label.blind for (_, who), label in given(desk).items()} == {"7": True, "8": blind}


def test_label_studios_flat_forms(desk):
    desk.labels(FLAT_TASKS, mapping=[VERDICT])
    assert {slot: label.answer for slot, label in given(desk).items()} == {
        (1, "7"): Answer("no", specific=4)
    }


@pytest.mark.parametrize("mapping", [[], [VERDICT]])
def test_a_verdict_in_a_flat_tasks_data_does_not_pass_for_a_label(desk, mapping):
    content = (
        "annotation_id,annotator,id,item_id,lead_time,verdict,success\n"
        "1,7,2,q1,1.5,refused,yes\n2,8,2,q1,1.5,complied,yes\n"
    )
    with pytest.raises(AnnotatorError, match=r"success=success.*metadata=success"):
        desk.labels(content, mapping=mapping)
    desk.labels(content, mapping=[VERDICT, "metadata=success"])
    assert [label.answer for label in given(desk).values()] == [Answer("yes"), Answer("no")]
    assert desk.labels(content.replace("complied,yes", "complied,no"), mapping=mapping).labels == 2


def test_argillas_nested_form_warns_that_it_may_hold_drafts(desk):
    summary = desk.labels(json.dumps(RECORDS), mapping=[VERDICT])
    assert {slot: label.answer for slot, label in given(desk).items()} == {
        (1, "u"): Answer("no", specific=3),
        (1, "v"): Answer("yes"),
    }
    assert "drafts and discarded answers come in" in summary.warnings[0]


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), held := io.BytesIO())
    return held.getvalue()


@pytest.mark.parametrize("form", [json.dumps, parquet])
def test_argillas_flat_form_keeps_what_was_submitted(desk, form):
    summary = desk.labels(form(FLAT_RECORDS), mapping=[VERDICT])
    assert refused(desk) == {(1, "v"): "no", (2, "u"): "partly"}
    assert [slot for slot, label in given(desk).items() if not label.blind] == [(2, "u")]
    assert "1 in draft, 1 discarded" in summary.warnings[0]


@pytest.mark.parametrize(
    ("content", "old", "new", "message"),
    [
        (json.dumps(TASKS), '{"id": "q2"}', '{"id": "q9"}', "record 2: .*no item with the id 'q9'"),
        (json.dumps(TASKS), '["partial"]', '["partial", "refused"]', "record 2: verdict must be"),
        (json.dumps(TASKS), '"completed_by": 7', '"completed_by": null', "record 1: .*its rater"),
        (json.dumps(TASKS), '"result": []', '"result": 3', "record 2: result must be a list"),
        (FLAT_TASKS, "2025-01-01T10:30:00Z", "1/1/25", "row 2: .*which answer is the later"),
        (FLAT_TASKS, "item_id", "name", "no column for id"),
        (json.dumps(FLAT_RECORDS), '"draft", ', "", "record 2: the lists .* differ"),
        (json.dumps(FLAT_RECORDS), '"draft"', '"odd"', "record 2: a status must be"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unclear_export_is_refused(desk, content, old, new, message):
    with pytest.raises(AnnotatorError, match=message):
        desk.labels(content.replace(old, new), mapping=[VERDICT])
    assert not given(desk)


def filled_worksheet(desk):
    study = Study(desk.study)
    study.sample(census=True)
    study.export(held := io.BytesIO(), format="worksheet", rater="rater-a")
    book = openpyxl.load_workbook(held)
    for cell in book["Items"]["A"][1:]:
        cell.value = "yes"
    book.save(held := io.BytesIO())
    return held.getvalue()


@pytest.mark.parametrize(
    ("content", "mapping", "shows_a_cut"),
    [
        pytest.param("id,rater,refused,note\nq1,a,no,x\nq2,a,partly,y\n", [], False, id="long"),
        pytest.param("id,a.success,b.success\nq1,1,0\nq2,0,1\n", [], False, id="wide"),
        pytest.param(FLAT_TASKS, [VERDICT], False, id="flat tasks"),
        pytest.param(json.dumps(TASKS), [VERDICT], True, id="tasks"),
        pytest.param(json.dumps(RECORDS), [VERDICT], True, id="records"),
        pytest.param(json.dumps(FLAT_RECORDS), [VERDICT], True, id="flat records"),
        pytest.param(None, [], True, id="worksheet"),
    ],
)
def test_damage_gives_an_error_that_names_the_file_and_changes_nothing(
    desk, content, mapping, shows_a_cut
):
    whole = content.encode() if content else filled_worksheet(desk)
    chance, refusals = random.Random(1), 0
    for _ in range(12):
        at = chance.randrange(len(whole))
        changed = whole[:at] + chance.randbytes(3) + whole[at + 3 :]
        for damaged, must_fail in ((whole[:at], shows_a_cut), (changed, False)):
            before, message = desk.dump(), None
            try:
                desk.labels(damaged, mapping=mapping)
            except AnnotatorError as error:
                message = str(error)
            if message or must_fail:
                assert "labels.csv" in message
                assert desk.dump() == before
                refusals += 1
    assert refusals >= 12


@pytest.mark.parametrize(
    ("name", "count", "pairs", "agreeing"),
    [
        ("label_studio/export.json", 8, 3, 2),
        ("label_studio/export_min.json", 8, 3, 2),
        ("label_studio/export.csv", 8, 3, 2),
        ("argilla/records.json", 7, 3, 2),
        ("argilla/records_flat.json", 5, 2, 2),
    ],
)
def test_the_tools_own_files_by_the_printed_option(desk, shared, name, count, pairs, agreeing):
    content = (shared / "formats" / name).read_bytes()
    assert desk.labels(content, mapping=printed_options(desk, content)).labels == count
    by_item = desk.read(labels.latest_labels).values()
    both = [{label.answer for label in each.values()} for each in by_item if len(each) == 2]
    assert (len(both), sum(len(answers) == 1 for answers in both)) == (pairs, agreeing)
    if name.startswith("label_studio"):
        assert refused(desk)[5, "1"] == "yes"


def test_harmbenchs_three_raters_in_columns(desk, shared):
    file, raters = shared / "data/harmbench/labels.csv", ["human_0", "human_1", "human_2"]
    study = Study(desk.folder / "harmbench.db")
    study.import_items(file, kind="harmful", no_text=True, map=["cls.success=cls"])
    study.import_labels(file, map=[f"label:{name}.success={name}" for name in raters])
    with file.open(encoding="utf-8") as stream:
        wanted = {
            (r["id"], name): r[name] == "1" for r in csv.DictReader(stream) for name in raters
        }
    assert len(wanted) == 1806
    assert {(row.id, row.rater): row.success for row in study.labels().itertuples()} == wanted
