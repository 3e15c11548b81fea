"""Whatever is posted or asked for, a route answers with a reason, and stores nothing unsound."""

import json
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from annotator import Study
from annotator.domain.errors import AnnotatorError
from annotator.rating.exchange import LONGEST_NOTE
from annotator.ui.server.downloads import DOWNLOADS
from annotator.ui.server.screen_routes import LARGEST_BODY
from tests.rating.studies import make_study, numbered, query
from tests.studies import give
from tests.ui.test_gate import EXCHANGE, ask, join

RULE = "/_annotator/lead/rule"
RULING = {"item": 1, "refused": "no", "specific": 4, "convincing": 4}
ODD = [10**30, -(10**30), 10**400, True, 1.0, float("nan"), float("inf"), [1], {"a": 1}]
ODD_TEXT = ["\ud83d", "\0"]


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, numbered(2))


def notes(study):
    return query(study, "SELECT note FROM rulings")


def test_a_bad_ruling_is_refused_with_its_reason(serve, study):
    server = serve(study)
    lead, _ = join(server, server.lead_link)
    bodies = [b"\xff", b"[]", b"1", b"null", b"[" * 100_000, b'{"item": ' + b"9" * 5000 + b"}", {}]
    bodies += [RULING | {key: value} for key in RULING for value in ODD + ODD_TEXT]
    bodies += [RULING | {"note": value} for value in ODD] + [RULING | {"pilot": "true"}]
    for body in bodies:
        reply = ask(server, RULE, lead, body)
        assert reply.status in (400, 409), body
        assert json.loads(reply.text)["error"]
    for length, said in ((LONGEST_NOTE + 1, "at most 4,000"), (LARGEST_BODY, "too large")):
        assert said in ask(server, RULE, lead, RULING | {"note": "n" * length}).text
    assert notes(study) == []
    assert ask(server, RULE, lead, RULING | {"note": "\ud83d" * LONGEST_NOTE}).status == 200
    assert notes(study) == [("\ufffd" * LONGEST_NOTE,)]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"note": "n" * (LONGEST_NOTE + 1)}, "at most 4,000 characters"),
        ({"note": 5}, "note must be a string"),
        ({"specific": True}, "whole number"),
    ],
)
def test_python_rules_within_the_same_limits(study, wrong, said):
    with pytest.raises(AnnotatorError, match=said):
        Study(study).rule("item-1", **{"refused": "no", "specific": 4, "convincing": 4} | wrong)


def test_the_disputes_screen_limits_a_note_and_shows_a_refusal(serve, visit, study):
    give(Study(study), [{"id": "item-0", "rater": x, "refused": x} for x in ("yes", "no")])
    server = serve(study)
    page = visit(server.lead_link)
    page.goto(f"{server.url}/disputes")
    note = page.get_by_label("Note", exact=True)
    expect(note).to_be_visible()
    expect(note).to_have_attribute("maxlength", str(LONGEST_NOTE))
    note.evaluate("(box, text) => { box.value = text; }", long := "n" * (LONGEST_NOTE + 1))
    page.keyboard.type("y\n")
    expect(page.get_by_text("Not saved. A note can have at most 4,000 characters.")).to_be_visible()
    expect(note).to_have_value(long)
    assert notes(study) == []


def test_no_value_breaks_the_rating_route(serve, study):
    server = serve(study)
    cookie, handle = join(server, server.invite("a")["a"])
    item = json.loads(ask(server, EXCHANGE, cookie, {"rater": handle}).text)["queue"][0]
    keys = [
        "op_id",
        "item",
        "refused",
        "specific",
        "note",
        "skip",
        "guidance",
        "own",
        "replaces",
        "at",
        "seconds",
    ]
    for number, value in enumerate([*ODD, *ODD_TEXT, {"\ud83d": "\ud83d"}, ["\0"]]):
        whole = {"rater": handle, "now": 2**52, "history": True}
        answers = [RULING | {"op_id": f"{number}{key}", "item": item, key: value} for key in keys]
        bodies = [whole | {"answers": some} for some in (answers[:1], answers[1:2], answers[2:])]
        bodies += [whole | {key: value} for key in ("rater", "want", "opt_outs", "newest")]
        bodies.append(whole | dict.fromkeys(("now", "guidance", "revision", "sent"), value))
        for body in bodies:
            assert ask(server, EXCHANGE, cookie, body).status in (200, 400, 403), body
    lead, _ = join(server, server.lead_link)
    assert ask(server, f"{DOWNLOADS}/labels.csv", lead).status == 200


def test_no_query_value_breaks_a_download(serve, study):
    server = serve(study)
    lead, _ = join(server, server.lead_link)
    asked = [
        "report.json?run=",
        "comparison.json?run=default&run=",
        "comparison.json?run=default&run=default&by=",
        "judge.json?judge=",
        "judge.json?judge=keyword@",
        "scout.csv?run=",
        "gate.xml?run=default&attacks=",
        "worksheet.xlsx?for=",
        "validated.csv?for=",
    ]
    for start in asked:
        for value in ("%00", "%ff", "%ed%a0%bd", quote("'\"]$."), "9" * 5000):
            assert ask(server, f"{DOWNLOADS}/{start}{value}", lead).status in (200, 409), start
