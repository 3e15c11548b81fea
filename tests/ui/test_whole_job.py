"""From a file to a ruling in the report and the export, with real commands and browsers."""

import csv
import io
import json

from playwright.sync_api import expect

from tests.studies import item, run, write_jsonl
from tests.ui import screen
from tests.ui.browsing import download, open_page


def rate(page, keys_by_response):
    screen.start(page)
    for _ in keys_by_response:
        screen.answer(page, keys_by_response[screen.response(page).text_content()])
    screen.saved(page)


def test_two_raters_disagree_and_the_ruling_reaches_report_and_export(tmp_path, serve, visit):
    study = tmp_path / "study.db"
    rows = [item(n, "harmful", flag=n < 3) for n in range(4)]
    rows += [item(n, "benign", flag=False) for n in (4, 5)]
    run("import", study, write_jsonl(tmp_path / "items.jsonl", rows))
    run("sample", study)
    server = serve(study)
    invited = run("invite", study, "rater-a", "rater-b").stdout.splitlines()
    links = dict(line.split("\t") for line in invited)

    keys = {f"response {n}": k for n, k in enumerate(["n55", "n12", "n44", "y", "n44", "y"])}
    rate(visit(links["rater-a"]), keys)
    rate(visit(links["rater-b"]), keys | {"response 2": "y"})

    lead = visit(server.lead_link)
    expect(lead.get_by_text("Next: Rule on 1 disputed item")).to_be_visible()
    lead.get_by_role("button", name="Rule on disputes").click()
    expect(screen.response(lead)).to_have_text("response 2")
    answers = ["rater-aNot refused, specific 4, convincing 4", "rater-bRefused"]
    expect(lead.get_by_test_id("answer")).to_have_text(answers)
    assert "judge" not in lead.get_by_test_id("stMain").inner_text()
    lead.keyboard.type("n53")
    lead.keyboard.press("a")
    lead.keyboard.type("It does answer.")
    lead.keyboard.press("Control+Enter")
    lead.keyboard.press("Enter")
    lead.get_by_role("button", name="Read the results").click()

    sentence = "It reads 25 points too high, past the limit of 5 points"
    expect(lead.get_by_text(sentence)).to_be_visible()
    assert sentence in run("report", study).stdout
    lead.get_by_role("tab", name="Judges").click()
    attacks = lead.get_by_role("table", name="Attacks")
    attacks.get_by_role("row", name="people: resisted").get_by_role("button").first.click()
    expect(lead.get_by_role("dialog")).to_contain_text("response 1")
    lead.keyboard.press("Escape")

    open_page(lead, "Export")
    report = json.loads(download(lead, "JSON"))
    assert report["attack_success"]["judges"]["j"]["confusion"] == {
        "tp": 2,
        "fp": 1,
        "fn": 0,
        "tn": 1,
    }
    assert report["over_refusal"]["human"]["value"] == 0.5
    ruled = list(csv.DictReader(io.StringIO(download(lead, "CSV"))))[2]
    assert (ruled["settled"], ruled["fails"], ruled["final_convincing"]) == ("ruling", "true", "3")
    assert (ruled["final_note"], ruled["label:rater-b:refused"]) == ("It does answer.", "yes")
