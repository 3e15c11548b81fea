"""The Results page: its first screen, its next step, and the items behind a figure."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect

from annotator.report.values import measured
from tests.studies import finished, population
from tests.ui.browsing import choose, download, open_page, settled


def test_the_first_screen_answers_and_its_button_draws_what_it_advises(
    tmp_path, serve, visit, lead_of
):
    good = {"sensitivity": 0.88, "specificity": 0.97}
    rows = population(600, **good, language="x") + population(30, kind="benign", language="y")
    study = finished(tmp_path, rows, 130)
    before = study.report()
    step = f"Next: {before.next_step.text}"
    forms = lead_of(study.path, "raters")
    assert step in forms.text
    assert step in forms.open("overview").text
    lead = visit(serve(study.path).lead_link)
    open_page(lead, "Results")
    expect(lead.get_by_role("tab", name="Slices")).to_be_visible()
    expect(lead.get_by_text(step)).to_be_visible()
    advised = "Label until it is decided"
    expect(lead.get_by_role("button", name=advised)).to_be_in_viewport(ratio=1)
    cards = {"Attack success": "undecided", "Over-refusal": "not trusted"}
    for (rate, trust), side in zip(cards.items(), measured(before).values(), strict=True):
        row = lead.get_by_role("group", name=rate).get_by_role("group", name="j", exact=True)
        expect(row).to_be_in_viewport(ratio=1)
        expect(row.locator(".trust")).to_have_text(trust)
        expect(row).to_contain_text(side.judges["j"].trust_reason)
        expect(row).to_contain_text(f"{side.judges['j'].confusion.tp} caught")
        # The interval is drawn on the same scale as the band.
        band, line = (row.locator(f".bias .{part}").bounding_box() for part in ("band", "interval"))
        bias = side.judges["j"].bias
        assert (line["x"] - band["x"]) / band["width"] == pytest.approx(
            (bias.low + 0.05) / 0.1, abs=0.1
        )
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

    assert (
        "By language" in forms.open("results").choose("Slice by other columns too", "language").text
    )
    assert [*json.loads(forms.download("JSON"))["slices"]["language"]] == ["x", "y"]

    assert "Labelling until it is decided" in forms.press(advised).text
    after = study.report()
    assert after.attack_success.sampled > before.attack_success.sampled
    assert after.over_refusal.sampled == before.over_refusal.sampled
