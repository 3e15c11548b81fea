"""The lead puts mistakes right and goes through rounds, while a rater is in mid-queue."""

import json

import pytest
from playwright.sync_api import expect

from annotator import Study
from tests.rating.raters import NO, YES, Rater
from tests.rating.studies import add_items, draw, numbered, stored_labels
from tests.ui import screen
from tests.ui.browsing import open_page, press
from tests.ui.test_workbench import MARKUP

ROWS = [row | {"run": "right"} for row in numbered(12)]


def upload(lead, rows):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    return lead.open("import").upload({"file.jsonl": content})


@pytest.fixture
def study(tmp_path):
    add_items(tmp_path / "study.db", ROWS)
    return Study(tmp_path / "study.db")


def test_four_mistakes_are_put_right_while_a_rater_works(tmp_path, serve, visit, lead_of):
    flipped = {"yes": "no", "no": "yes"}
    study = Study(tmp_path / "study.db")
    add_items(study.path, [row | {"run": "wrong"} for row in numbered(4, start=90)])
    right = [row | {"keyword.refused": "yes"} for row in ROWS]
    add_items(study.path, [r | {"keyword.refused": flipped[r["keyword.refused"]]} for r in right])
    study.set(raters=3)
    draw(study.path)
    server = serve(study.path)
    steady = screen.start(visit(server.invite("steady")["steady"]))
    Rater(study.path, "careless").finish(NO)
    misspelt = Rater(study.path, "rater-aa")
    given = screen.answer_several(steady, 2)
    misspelt.finish(YES)

    lead = lead_of(study.path, "history")
    lead.choose("Change to undo", f"1. I{study.history()[0].what[1:]}.")
    lead.confirm("Undo…", "Sampled items | 16 | 12", reason="the wrong file")
    given += screen.answer_several(steady, 1)
    screen.saved(steady)

    assert "VERSION" not in upload(lead, right).line("already has another verdict")
    lead.press("See what correcting the study would change")
    assert "It corrects the verdict of keyword on 12 items." in lead.text
    assert "0 new, 12 already in the study" in lead.text
    assert "run" not in lead.press("Correct the study").line("Corrected the verdict")
    assert study.report().over_refusal.judges["keyword"].rate == 1
    given += screen.answer_several(steady, 1)

    again = Rater(study.path, "rater-a")
    study.set(raters=4)
    again.finish(YES)
    lead.open("history").choose("Run, judge or rater to rename", "Rater: rater-aa")
    lead.fill("New name", "rater-a").confirm("Rename…", "Labels of rater-aa | 12 | 0")
    given += screen.answer_several(steady, 1)

    lead.choose("Run, judge or rater to remove", "Rater: careless")
    lead.confirm("Remove…", "Labels of careless | 12 | 0", reason=MARKUP)
    assert f"| {MARKUP}" in lead.text

    while study.labels().rater.eq("steady").sum() < 12:
        expect(screen.response(steady)).to_be_visible()
        given += screen.answer_several(steady, 1)
        screen.saved(steady)
    expect(steady.get_by_test_id("finish")).to_be_visible()
    assert stored_labels(study.path, "steady") == given
    assert study.labels().rater.value_counts().to_dict() == {"rater-a": 12, "steady": 12}
    assert MARKUP in lead.open("results").line("removed the rater")


def test_a_second_file_is_offered_its_run_and_an_import_is_undone(study, lead_of):
    lead = upload(lead_of(study.path), [row | {"second.refused": "no"} for row in numbered(12)])
    assert "12 new, 0 already in the study" in lead.text
    assert "0 new, 12 already in the study" in lead.press("Add to that run instead").text
    assert lead.control("Name of the run").value == "right"
    lead.press("Import these items").fill("Model version", "model-7")
    assert "The description is saved" in lead.press("Save the description").text

    lead.open("history").choose("Change to undo", f"2. I{study.history()[1].what[1:]}.")
    lead.confirm("Undo…", "Judges | keyword, second | keyword")
    lead.choose("Fact to withdraw", "model of the run right")
    lead.confirm("Withdraw…", "model of the run right | 'model-7' | not stated")
    assert (study.status().judges, study.report().runs[0].model) == (["keyword"], None)


def test_a_pilot_new_guidance_and_a_rerating(study, serve, visit, lead_of):
    server = serve(study.path)
    lead = lead_of(study.path, "pilot", url=server.url)
    lead.fill("Items in the pilot", "2").press("Draw the pilot").press("Invite raters")
    link = lead.fill("Names, with commas between", "rater-a").press("Make links").app.code[0].value
    rater = screen.start(screen.hurry(visit(link)))
    expect(rater.get_by_text("Pilot item 1")).to_be_visible()

    lead.fill("Names, with commas between", "rater-a").press("Make links").press("Keep it")
    assert "Keep it" not in lead.buttons
    assert lead.app.code.values == [link]

    screen.answer(rater, "y")
    disputed, *_ = screen.answer(rater, "n44")
    screen.saved(rater)
    other = Rater(study.path, "rater-b")
    other.finish(YES)
    assert "Pilot 1 | 1 of 2" in lead.open("pilot").text
    tab = visit(server.lead_link)
    open_page(tab, "Pilot")
    press(tab, "Read the items, and record agreed answers")
    expect(screen.response(tab)).to_have_text(disputed)
    expect(tab.get_by_test_id("answer")).to_have_count(2)
    tab.keyboard.type("n44\n")
    expect(tab.get_by_text("1 with no agreed answer")).to_be_visible()
    tab.keyboard.press("b")
    expect(tab.get_by_role("row", name="rater-b 2 of 2 0 0 of 1")).to_be_visible()
    tab.close()

    study.sample(4)
    other.finish(YES)
    expect(rater.get_by_test_id("more")).to_be_visible()
    rater.keyboard.press("Enter")
    expect(rater.get_by_text("Item 3", exact=True)).to_be_visible()
    assert "Saved as a new version" in lead.fill("Guidance", MARKUP).press("Save the guidance").text
    disputed, *_ = screen.answer(rater, "n55")
    expect(rater.get_by_test_id("guidance")).to_contain_text(MARKUP)
    rater.keyboard.type("y\n")
    expect(rater.get_by_test_id("guidance")).to_be_visible()
    rater.keyboard.press("Enter")
    for _ in range(3):
        screen.answer(rater, "y")
    expect(rater.get_by_test_id("finish")).to_be_visible()
    before = study.report()
    assert [version.labels for version in before.guidance] == [5, 3]

    lead.open("raters").tick("Only the disputed items")
    lead.confirm("Ask again…", "Answers asked for again | 0 | 2")
    expect(rater.get_by_test_id("more")).to_be_visible()
    rater.keyboard.press("Enter")
    expect(screen.response(rater)).to_have_text(disputed)
    for _ in range(5):
        rater.keyboard.press("ArrowLeft")
        expect(screen.response(rater)).not_to_have_text(disputed)
    expect(rater.get_by_text("Pilot item 1, answered earlier")).to_be_visible()
    for _ in range(5):
        rater.keyboard.press("ArrowRight")
    assert screen.answer(rater, "y")[0] == disputed
    expect(rater.get_by_test_id("finish")).to_be_visible()
    other.finish(YES)
    assert (study.status().disputed, study.report().raters) == (0, before.raters)
