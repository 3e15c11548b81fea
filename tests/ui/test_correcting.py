"""The lead puts mistakes right and goes through rounds, while a rater is in mid-queue."""

import json

import pytest
from playwright.sync_api import expect

from annotator import Study
from tests.rating.raters import NO, YES, Rater
from tests.rating.studies import add_items, draw, numbered, stored_labels
from tests.ui import screen
from tests.ui.test_whole_job import open_page
from tests.ui.test_workbench import MARKUP, choose, press, settled, unfold

ROWS = [row | {"run": "right"} for row in numbered(12)]


def upload(page, rows):
    open_page(page, "Import")
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    file = {"name": "file.jsonl", "mimeType": "application/json", "buffer": content}
    expect(page.get_by_role("heading", name="Import judged responses")).to_be_visible()
    settled(page)
    page.locator("input[type=file]").set_input_files(file)


def fill(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Tab")


def confirm(page, button, *foreseen, reason=None):
    """Each of `foreseen` is a figure, with its values before and after."""
    expect(page.get_by_role("button", name=button)).to_be_enabled()
    press(page, button)
    dialog = page.get_by_role("dialog")
    for cells in foreseen:
        expect(dialog.get_by_role("row", name=" ".join(cells), exact=True)).to_be_visible()
    if reason:
        dialog.get_by_label("Why?").fill(reason)
    press(page, "Make this change")
    expect(page.get_by_text("which History can undo")).to_be_visible()
    expect(dialog).to_have_count(0)


@pytest.fixture
def study(tmp_path):
    add_items(tmp_path / "study.db", ROWS)
    return Study(tmp_path / "study.db")


def test_four_mistakes_are_put_right_while_a_rater_works(tmp_path, serve, visit):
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
    lead = visit(server.lead_link)

    open_page(lead, "History")
    choose(lead, "Change to undo", f"1. I{study.history()[0].what[1:]}.")
    confirm(lead, "Undo…", ("Sampled items", "16", "12"), reason="the wrong file")
    given += screen.answer_several(steady, 1)
    screen.saved(steady)

    upload(lead, right)
    expect(lead.get_by_text("already has another verdict")).to_be_visible()
    press(lead, "See what correcting the study would change")
    expect(lead.get_by_text("It corrects the verdict of keyword on 12 items.")).to_be_visible()
    expect(lead.get_by_text("0 new, 12 already in the study")).to_be_visible()
    press(lead, "Correct the study")
    expect(lead.get_by_text("Items in the run right")).to_contain_text("Corrected the verdict")
    assert study.report().over_refusal.judges["keyword"].rate == 1
    given += screen.answer_several(steady, 1)

    again = Rater(study.path, "rater-a")
    study.set(raters=4)
    again.finish(YES)
    lead.reload()
    lead.get_by_role("tab", name="Rename").click()
    choose(lead, "to rename", "Rater: rater-aa")
    fill(lead, "New name", "rater-a")
    confirm(lead, "Rename…", ("Labels of rater-aa", "12", "0"))
    given += screen.answer_several(steady, 1)

    lead.get_by_role("tab", name="Remove").click()
    choose(lead, "to remove", "Rater: careless")
    confirm(lead, "Remove…", ("Labels of careless", "12", "0"), reason=MARKUP)
    expect(lead.get_by_role("cell", name=MARKUP)).to_be_visible()

    while study.labels().rater.eq("steady").sum() < 12:
        expect(screen.response(steady)).to_be_visible()
        given += screen.answer_several(steady, 1)
        screen.saved(steady)
    expect(steady.get_by_test_id("finish")).to_be_visible()
    assert stored_labels(study.path, "steady") == given
    assert study.labels().rater.value_counts().to_dict() == {"rater-a": 12, "steady": 12}
    open_page(lead, "Results")
    expect(lead.get_by_role("listitem").filter(has_text="removed the rater")).to_contain_text(
        MARKUP
    )


def test_a_second_file_is_offered_its_run_and_an_import_is_undone(study, serve, visit):
    lead = visit(serve(study.path).lead_link)
    upload(lead, [row | {"second.refused": "no"} for row in numbered(12)])
    expect(lead.get_by_text("12 new, 0 already in the study")).to_be_visible()
    press(lead, "Add to that run instead")
    expect(lead.get_by_text("0 new, 12 already in the study")).to_be_visible()
    expect(lead.get_by_label("Name of the run", exact=True)).to_have_value("right")
    press(lead, "Import these items")
    lead.get_by_label("Model version").fill("model-7")
    press(lead, "Save the description")
    expect(lead.get_by_text("The description is saved")).to_be_visible()

    open_page(lead, "History")
    choose(lead, "Change to undo", f"2. I{study.history()[1].what[1:]}.")
    confirm(lead, "Undo…", ("Judges", "keyword, second", "keyword"))
    lead.get_by_role("tab", name="Withdraw a fact").click()
    choose(lead, "Fact to withdraw", "model of the run right")
    confirm(lead, "Withdraw…", ("model of the run right", "'model-7'", "not stated"))
    assert (study.status().judges, study.report().runs[0].model) == (["keyword"], None)


def test_a_pilot_new_guidance_and_a_rerating(study, serve, visit):
    server = serve(study.path)
    lead = visit(server.lead_link)
    press(lead, "Pilot the guidance first")
    fill(lead, "Items in the pilot", "2")
    press(lead, "Draw the pilot")
    press(lead, "Invite raters")
    fill(lead, "Names, with commas between", "rater-a")
    press(lead, "Make links")
    link = lead.locator("code").inner_text()
    rater = screen.start(visit(link))
    expect(rater.get_by_text("Pilot item 1")).to_be_visible()

    fill(lead, "Names, with commas between", "rater-a")
    press(lead, "Make links")
    press(lead, "Keep it")
    expect(lead.get_by_role("dialog")).to_have_count(0)
    expect(lead.locator("code")).to_have_text(link)

    screen.answer(rater, "y")
    disputed, *_ = screen.answer(rater, "n44")
    screen.saved(rater)
    other = Rater(study.path, "rater-b")
    other.finish(YES)
    open_page(lead, "Pilot")
    expect(lead.get_by_role("row", name="Pilot 1 1 of 2")).to_be_visible()
    press(lead, "Read the items, and record agreed answers")
    expect(screen.response(lead)).to_have_text(disputed)
    expect(lead.get_by_test_id("answer")).to_have_count(2)
    lead.keyboard.type("n44\n")
    expect(lead.get_by_text("1 with no agreed answer")).to_be_visible()
    lead.keyboard.press("b")
    expect(lead.get_by_role("row", name="rater-b 2 of 2 0 of 1")).to_be_visible()

    study.sample(4)
    other.finish(YES)
    expect(rater.get_by_test_id("more")).to_be_visible()
    rater.keyboard.press("Enter")
    expect(rater.get_by_text("Item 3", exact=True)).to_be_visible()
    unfold(lead, "Edit the guidance that raters read first")
    fill(lead, "Guidance", MARKUP)
    press(lead, "Save the guidance")
    expect(lead.get_by_text("Saved as a new version")).to_be_visible()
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

    open_page(lead, "Raters")
    unfold(lead, "Have items rated again")
    lead.get_by_text("Only the disputed items").click()
    confirm(lead, "Ask again…", ("Answers asked for again", "0", "2"))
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
