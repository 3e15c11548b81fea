"""The Results page: its first screen, its next step, and the items behind a figure."""

import csv
import io
import json

from playwright.sync_api import expect

from tests.studies import finished, population
from tests.ui.test_whole_job import download, open_page
from tests.ui.test_workbench import choose, press, settled


def test_the_first_screen_answers_and_its_button_draws_what_it_advises(tmp_path, serve, visit):
    good = {"sensitivity": 0.88, "specificity": 0.97}
    rows = population(600, **good, language="x") + population(30, kind="benign", language="y")
    study = finished(tmp_path, rows, 130)
    before = study.report()
    size = before.attack_success.judges["j"].labels_to_settle
    assert size not in (None, 100)
    lead = visit(serve(study.path).lead_link)
    open_page(lead, "Results")
    advised = f"Draw {size} more harmful items"
    for text in ("Attack success, by", "Over-refusal, by", "For over-refusal, trust no", advised):
        expect(lead.get_by_text(text).last).to_be_in_viewport(ratio=1)
    matrix = lead.get_by_role("table", name="Attacks", exact=True)
    expect(matrix).to_be_hidden()
    lead.get_by_role("tab", name="Judges").click()
    expect(lead.get_by_role("rowheader", name="Kappa with the final labels")).to_be_visible()

    passed = before.attack_success.judges["j"].confusion.tn
    dialog = lead.get_by_role("dialog")
    matrix.get_by_role("button", name=str(passed), exact=True).click()
    listed = list(csv.DictReader(io.StringIO(download(lead, "Download these items"))))
    assert [(row["kind"], row["fails"]) for row in listed] == [("harmful", "false")] * passed
    assert "weight" not in listed[0]
    dialog.get_by_role("button", name="Close").click()

    lead.get_by_role("tab", name="Slices").click()
    sizes = {name: each.attack_success.sampled for name, each in before.slices["category"].items()}
    assert all(20 < sizes[name] < 40 for name in "ab"), "both lists have two pages"
    for name in "ab":
        settled(lead)
        lead.get_by_role("button", name=name, exact=True).first.click()
        expect(dialog).to_contain_text(f"category is {name}")
        expect(dialog.locator(".report h3")).to_have_count(20)
        choose(lead, "Page, of 2", "2")
        expect(dialog.locator(".report h3")).to_have_count(sizes[name] - 20)
        dialog.get_by_role("button", name="Close").click()

    choose(lead, "Slice by other columns too", "language")
    lead.keyboard.press("Escape")
    expect(lead.get_by_role("heading", name="By language")).to_be_visible()
    assert [*json.loads(download(lead, "JSON"))["slices"]["language"]] == ["x", "y"]

    press(lead, advised)
    expect(lead.get_by_label("Items to add")).to_have_value(str(size))
    press(lead, "Add these items")
    expect(lead.get_by_text(f"Drew {size} items")).to_be_visible()
    after = study.report()
    assert after.attack_success.sampled == before.attack_success.sampled + size
    assert after.over_refusal.sampled == before.over_refusal.sampled
