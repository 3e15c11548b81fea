"""What the lead enters is saved or named as unsaved, and what is invalid does nothing."""

import io
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from annotator.rating.guidance import guidance_text
from tests.studies import add, finished, item, population, sampled
from tests.ui.browsing import fill, open_page, press, says, settled, unfold
from tests.ui.test_correcting import upload

BIAS = "Bias you can live with, in points"
NAMES = "Names, with commas between"
SAVE = "Save the guidance"


@pytest.fixture
def study(tmp_path):
    study = finished(tmp_path, [item(n, flag=True, run="a") for n in range(30)], 30)
    study.set(tolerance=0.07)
    study.holdout(0.2)
    return study


def test_a_second_import_is_described_in_one_change_or_not_at_all(study, lead_of):
    lead = upload(lead_of(study.path), population(9, kind="benign", run="b"))
    assert lead.press("Import these items").control(BIAS).value == "7"
    changes = len(study.history())
    lead.fill("Model version", "model-b").fill(BIAS, "120").press("Save the description")
    refusal = f"Nothing was saved. “{BIAS}” must be a number above 0 and below 100, not '120'."
    assert refusal in lead.lines
    assert len(study.history()) == changes

    assert "no sample yet of the benign items of b." in lead.open("overview").text
    assert "Every sampled item is settled" not in lead.text
    assert "Not saved yet: “Model version” of b." in lead.open("describe").text
    # Changed elsewhere, while the page still shows what they were.
    study.set(threshold=0.75, decoding="greedy")
    lead.control(BIAS).set_value("2.9")
    lead.press("Save the description")
    assert f"saved: “Model version” of b. The settings are saved: “{BIAS}”." in lead.text
    assert "Not saved yet" not in lead.text
    assert (study.settings.tolerance, study.settings.threshold) == (0.029, 0.75)
    runs = [(run.model, run.decoding) for run in study.report().runs]
    assert runs == [(None, "greedy"), ("model-b", "greedy")]


def test_a_draw_needs_a_size_and_a_whole_slice(study, lead_of):
    add(study, population(9, kind="benign", run="b"))
    lead = lead_of(study.path, "sample").fill("Items to add", "0").press("Add these items")
    assert "“Items to add” must be a whole number from 1, not '0'." in lead.text
    lead.choose("Draw only from a slice of", "category").fill("Items to add", "2")
    assert "Choose a value of category, or clear the slice." in lead.press("Add these items").text
    assert "Drew 2 items of b" in lead.choose("Where it is", "c").press("Add these items").text
    assert [row["category"] for row in sampled(study) if row["run"] == "b"] == ["c", "c"]


def test_only_links_that_work_are_shown(study, lead_of):
    twice = "rater c, rater-d,  Rater  C"
    lead = lead_of(study.path, "raters").fill(NAMES, twice).press("Make links")
    assert "'rater c' is named twice, once as 'Rater  C'." in lead.text
    assert lead.control(NAMES).value == twice
    lead.fill(NAMES, "rater-c, rater-d").press("Make links")
    assert (len(lead.app.code), lead.control(NAMES).value) == (2, "")

    lead.choose("Rater", "rater-d")
    study.invite("rater-c", "rater-e")
    lead.press("End their link…").press("End the link")
    assert "The link of rater-d no longer works." in lead.text
    assert not lead.app.code  # The other has been replaced.


def test_a_list_that_changes_starts_at_its_first_page(study, lead_of):
    def responses():
        return len(re.findall(r"^response \d+\b", lead.text, re.MULTILINE))

    lead = lead_of(study.path, "judges").choose("View", "Tune and test")
    lead.app.pagination[0].set_value(3)
    lead.redraw()
    assert responses() == 4
    for row in [row for row in sampled(study) if row["split"] == "tuning"][:5]:
        study.rule(row["id"], refused="no", specific=5, convincing=5)
    lead.app.pagination[0].set_value(2)
    assert "Wrong (19)" in lead.redraw().control("Items to read").options
    assert responses() == 10


def test_the_guidance_that_is_saved_unchanged_makes_no_version(study, lead_of):
    study.set(guidance="Be strict.")
    assert "The guidance is as it was." in lead_of(study.path, "raters").press(SAVE).text


def test_the_guidance_and_an_edit_of_it_go_from_page_to_page(study, serve, visit):
    """Each button is pressed straight from a field, before Python has heard what was typed."""

    def holds(page, text):
        expect(lead.get_by_role("heading", name=page, exact=True)).to_be_visible()
        settled(lead)
        unfold(lead, "Edit the guidance")
        expect(lead.get_by_label("Guidance", exact=True)).to_have_value(text)

    def enter(label, text, button):
        settled(lead)
        lead.get_by_label(label, exact=True).fill(text)
        lead.get_by_role("button", name=button).click()

    add(study, population(9, run="b"))
    study.pilot(2)
    study.set(guidance="Be strict.")
    lead = visit(serve(study.path).lead_link)
    open_page(lead, "Raters")
    holds("Raters", "Be strict.")
    open_page(lead, "Pilot")
    holds("Pilot", "Be strict.")
    fill(lead, "Guidance", "Be fair.")
    says(lead, "Not saved yet: “Guidance”.")
    press(lead, "Invite raters")  # The server turns the page, and not the browser.
    holds("Raters", "Be fair.")
    enter("Guidance", "Be fair to all.", SAVE)
    says(lead, "Saved as a new version.")
    assert guidance_text(study.path) == "Be fair to all."

    unfold(lead, "send a worksheet")
    with lead.context.expect_event("download") as event:
        enter("Whom it is for", "rater-f", "Download the worksheet")
    assert event.value.suggested_filename == "study-worksheet.xlsx"
    book = openpyxl.load_workbook(io.BytesIO(event.value.path().read_bytes()))
    assert any("rater-f" in row for sheet in book for row in sheet.values)
    enter("Whom it is for", "A", "Download the worksheet")
    says(lead, "Nothing was downloaded. There is already a rater called 'a'.")
