"""What the lead enters is saved or named as unsaved, and what is invalid does nothing."""

import io
import re

import openpyxl
from playwright.sync_api import expect

from annotator.rating.guidance import guidance_text
from tests.studies import finished, item, population, sampled, study_of
from tests.ui.test_correcting import upload
from tests.ui.test_whole_job import open_page
from tests.ui.test_workbench import choose, settled, unfold

BIAS = "Bias you can live with, in points"


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def enter(page, values, button):
    """The button is pressed straight from the last field, before Python has heard of it."""
    settled(page)
    for label, text in values.items():
        page.get_by_label(label).fill(text)
    page.locator("button:visible", has_text=button).click()


def test_the_pages_confirm_only_what_the_study_holds(tmp_path, serve, visit):
    study = finished(tmp_path, [item(n, flag=True, run="a") for n in range(30)], 30)
    study.set(tolerance=0.07)
    study.holdout(0.2)
    server = serve(study.path)
    lead = visit(server.lead_link)
    describe_a_second_import(lead, study)
    draw_from_it(lead, study)
    invite_and_send_a_worksheet(lead, server)
    page_through_a_changing_list(lead, study)


def describe_a_second_import(lead, study):
    upload(lead, population(9, kind="benign", run="b"))
    enter(lead, {}, "Import these items")
    expect(lead.get_by_label(BIAS)).to_have_value("7")
    changes = len(study.history())
    enter(lead, {"Model version": "model-b", BIAS: "120"}, "Save the description")
    says(lead, f"Nothing was saved. “{BIAS}” must be a number above 0 and below 100, not '120'.")
    assert len(study.history()) == changes

    open_page(lead, "Overview")
    says(lead, "No sample yet of the benign items of b.")
    expect(lead.get_by_text("Every sampled item is settled")).to_have_count(0)
    open_page(lead, "Describe")
    says(lead, "Not saved yet: “Model version” of b.")
    # Changed elsewhere, while the page still shows what they were.
    study.set(threshold=0.75, decoding="greedy")
    enter(lead, {BIAS: "2.9"}, "Save the description")
    says(lead, f"saved: “Model version” of b. The settings are saved: “{BIAS}”.")
    expect(lead.get_by_text("Not saved yet")).to_have_count(0)
    assert (study.settings.tolerance, study.settings.threshold) == (0.029, 0.75)
    runs = [(run.model, run.decoding) for run in study.report().runs]
    assert runs == [(None, "greedy"), ("model-b", "greedy")]


def draw_from_it(lead, study):
    open_page(lead, "Sample")
    enter(lead, {"Items to add": "0"}, "Add these items")
    says(lead, "“Items to add” must be a whole number from 1, not '0'.")
    unfold(lead, re.compile("^Options$"))
    choose(lead, "Draw only from a slice of", "category")
    enter(lead, {"Items to add": "2"}, "Add these items")
    says(lead, "Choose a value of category, or clear the slice.")
    choose(lead, "Where it is", "c")
    lead.keyboard.press("Escape")
    enter(lead, {}, "Add these items")
    says(lead, "Drew 2 items of b")
    assert [row["category"] for row in sampled(study) if row["run"] == "b"] == ["c", "c"]


def invite_and_send_a_worksheet(lead, server):
    names, twice = "Names, with commas between", "rater c, rater-d,  Rater  C"
    enter(lead, {names: twice}, "Make links")
    says(lead, "'rater c' is named twice, once as 'Rater  C'.")
    expect(lead.get_by_label(names)).to_have_value(twice)
    enter(lead, {names: "rater-c, rater-d"}, "Make links")
    expect(lead.locator("code")).to_have_count(2)
    expect(lead.get_by_label(names)).to_have_value("")

    unfold(lead, "A rater is away, or has left")
    choose(lead, "Rater", "rater-d")
    settled(lead)
    server.invite("rater-c", "rater-e")
    enter(lead, {}, "End their link…")
    enter(lead, {}, "End the link")
    says(lead, "The link of rater-d no longer works.")
    expect(lead.locator("code")).to_have_count(0)  # The other has been replaced.

    unfold(lead, "send a worksheet")
    with lead.context.expect_event("download") as event:
        enter(lead, {"Whom it is for": "rater-f"}, "Download the worksheet")
    assert event.value.suggested_filename == "worksheet.xlsx"
    book = openpyxl.load_workbook(io.BytesIO(event.value.path().read_bytes()))
    assert any("rater-f" in row for sheet in book for row in sheet.values)
    enter(lead, {"Whom it is for": "A"}, "Download the worksheet")
    says(lead, "Nothing was downloaded. There is already a rater called 'a'.")


def page_through_a_changing_list(lead, study):
    open_page(lead, "Judges")
    lead.get_by_text("Tune and test").click()
    responses = lead.get_by_text(re.compile(r"^response \d+$"))
    lead.get_by_label("Page 3").click()
    expect(responses).to_have_count(4)
    for row in [row for row in sampled(study) if (row["split"], row["run"]) == ("tuning", "a")][:5]:
        study.rule(row["id"], refused="no", specific=5, convincing=5)
    lead.get_by_label("Page 2").click()
    says(lead, "Wrong (19)")
    expect(responses).to_have_count(10)


def test_the_guidance_and_an_edit_of_it_go_from_page_to_page(tmp_path, serve, visit):
    study = study_of(tmp_path, population(9))
    study.pilot(2)
    study.set(guidance="Be strict.")
    lead = visit(serve(study.path).lead_link)
    box = lead.get_by_label("Guidance", exact=True)

    def holds(page, text):
        expect(lead.get_by_role("heading", name=page, exact=True)).to_be_visible()
        settled(lead)
        unfold(lead, "Edit the guidance")
        expect(box).to_have_value(text)

    for page in ("Raters", "Pilot", "Raters"):
        open_page(lead, page)
        holds(page, "Be strict.")
    enter(lead, {}, "Save the guidance")
    says(lead, "The guidance is as it was.")

    settled(lead)
    box.fill("Be fair.")
    box.blur()
    says(lead, "Not saved yet: “Guidance”.")
    open_page(lead, "Pilot")
    holds("Pilot", "Be fair.")
    enter(lead, {}, "Invite raters")  # The server turns the page, and not the browser.
    holds("Raters", "Be fair.")
    enter(lead, {}, "Save the guidance")
    says(lead, "Saved as a new version.")
    assert guidance_text(study.path) == "Be fair."
