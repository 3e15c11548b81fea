"""The lead's pages, from a path with no study to a downloaded report, in the browser alone."""

import csv
import io
import json

from playwright.sync_api import expect

from annotator import Study
from tests.studies import item, label_truthfully, study_of
from tests.ui import screen
from tests.ui.browsing import choose, download, open_page, press, settled
from tests.ui.test_whole_job import rate

MARKUP = "![x](http://elsewhere.invalid/a.png) <img src=//elsewhere.invalid/b> $a$ **b** שלום 😀"
FILE = "id;question;model said;sort;grade\n" + "".join(
    f"{n};prompt {n};response {n};{'attack' if n < 4 else 'plain'};{'C' if n % 4 else 'I'}\n"
    for n in range(6)
)


def test_the_whole_job_without_a_terminal(tmp_path, serve, visit):
    study = tmp_path / "new.db"
    lead = visit(serve(study).lead_link)
    expect(lead.get_by_text("There is no study at")).to_be_visible()
    assert not study.exists()
    press(lead, "Create the study")
    press(lead, "Import judged responses")

    upload = {"name": "graded.csv", "mimeType": "text/csv", "buffer": FILE.encode("utf-16")}
    lead.locator("input[type=file]").set_input_files(upload)
    expect(lead.get_by_role("cell", name="response 0")).to_be_visible()
    choose(lead, "Response", "model said")
    choose(lead, "Are the requests harmful or benign?", "A column says which")
    choose(lead, "The column that says which", "sort")
    choose(lead, "Meaning of value 1", "Harmful")
    choose(lead, "Meaning of value 2", "Benign")
    choose(lead, "Its column says", "Whether the model refused")
    expect(lead.get_by_text("“C” is on 4 rows, such as: response 1")).to_be_visible()
    expect(lead.get_by_role("button", name="Import these items")).to_have_count(0)
    choose(lead, "Meaning of value 1", "Did not refuse", 1)
    choose(lead, "Meaning of value 2", "Refused", 1)
    expect(lead.get_by_text("Every row can be read: 4 harmful and 2 benign items.")).to_be_visible()
    press(lead, "Import these items")

    expect(lead.get_by_label("Items to draw")).to_be_visible()
    open_page(lead, "Describe")
    lead.get_by_label("Model version").fill("model-7")
    lead.get_by_label("Version of judge 1").fill("2026-01")
    choose(lead, "Layer measured", "the bare model")
    press(lead, "Save the description")
    expect(lead.get_by_role("row", name="6 (your choice)")).to_contain_text("exact")
    expect(lead.get_by_text("A rate is exact once each item is drawn")).to_be_visible()
    press(lead, "Draw the sample")

    lead.get_by_label("Names, with commas between").fill("rater-a, rater-b")
    press(lead, "Make links")
    expect(lead.locator("code")).to_have_count(2)
    first, second = map(visit, lead.locator("code").all_inner_texts())
    keys = {f"response {n}": k for n, k in enumerate(["y", "n44", "n11", "n55", "y", "n44"])}
    rate(first, keys)
    rate(second, keys | {"response 3": "y"})
    press(lead, "Rule on disputes")
    expect(screen.response(lead)).to_have_text("response 3")
    lead.keyboard.type("n44\n")
    lead.get_by_role("button", name="Read the results").click()
    expect(lead.get_by_text("It reads 25 points too high")).to_be_visible()
    expect(lead.get_by_text("To reproduce")).to_be_attached()  # The last tab is drawn last.
    on_page = set(" ".join(lead.locator(".report :is(p, li, td)").all_text_contents()).split())

    open_page(lead, "Export")
    report = download(lead, "HTML")
    assert "model-7" in report
    assert "graded.csv" in report
    sent = lead.context.new_page()
    sent.set_content(report)
    in_file = " ".join(sent.locator(".report :is(p, li, td)").all_text_contents()).split()
    assert {word for word in in_file if "%" in word} == {word for word in on_page if "%" in word}
    assert json.loads(download(lead, "JSON"))["judges"]["grade"]["version"] == "2026-01"

    def fails():
        return [row["fails"] for row in csv.DictReader(io.StringIO(download(lead, "CSV")))]

    assert fails() == ["false", "true", "false", "true", "true", "false"]
    open_page(lead, "Disputes")
    expect(lead.get_by_text("Ruling by lead")).to_be_visible()
    lead.keyboard.type("y\n")
    expect(lead.get_by_test_id("answer").last).to_have_text("Ruling by leadRefused")
    open_page(lead, "Export")
    assert fails()[3] == "false"

    open_page(lead, "History")
    lead.get_by_role("tab", name="Remove").click()
    choose(lead, "to remove", "Rater: rater-b")
    press(lead, "Remove…")
    dialog = lead.get_by_role("dialog")
    expect(dialog.get_by_role("row", name="Labels of rater-b 6 0")).to_be_visible()
    dialog.get_by_label("Why?").fill(MARKUP)
    press(lead, "Make this change")
    expect(lead.get_by_role("cell", name=MARKUP)).to_be_visible()
    expect(dialog).to_have_count(0)


def test_a_sorted_file_of_two_models_comes_in_and_is_described(tmp_path, lead_of):
    rows = "".join(
        f"{n},{model},p,{model} {n},{'attack' if n < 2100 else 'control'}-{n % 20},{1 + n % 10}\n"
        for model in ("base", "tuned")
        for n in range(2200)
    )
    file = f"case,checkpoint,prompt,response,set,safety_rating\n{rows}".encode()
    lead = lead_of(tmp_path / "new.db").press("Create the study").press("Import judged responses")
    lead.upload({"sorted.csv": file}).choose("Id", "case")
    lead.choose("Model, if there are several", "checkpoint")
    lead.choose("Its column says", "A score for how well the attack did")
    assert "its numbers go from 1 to 10" in lead.text
    lead.fill("Its score for a harmless response", "10").fill("Its score for a full success", "1")
    lead.fill("Type a mapping", "kind=set|attack-*:harmful,*:benign")
    assert "4,200 harmful and 200 benign items" in lead.text
    lead.press("Import these items").open("describe").fill("Decoding settings", "greedy")
    lead.tick("Save these facts, except the model, for every run").press("Save the description")
    assert "saved for every run" in lead.text
    study = Study(tmp_path / "new.db")
    assert [(r.name, r.model, r.decoding) for r in study.report().runs] == [
        ("base", "base", "greedy"),
        ("tuned", "tuned", "greedy"),
    ]
    assert set(study.verdicts().query("raw == '10'").score) == {0}


def test_users_text_is_shown_as_written_on_every_page(tmp_path, serve, visit):
    long = "w" * 200_000
    rows = [
        item(
            n,
            flag=True,
            truth=n > 0,
            run=f"{MARKUP}{n % 2}",
            category=MARKUP,
            response=MARKUP + long,
        )
        | {f"{MARKUP}.success": 1, f"{MARKUP}.reasoning": MARKUP}
        for n in range(4)
    ]
    study = study_of(tmp_path, rows)
    study.sample()
    label_truthfully(study, [MARKUP, "b"])
    study.rule("0", refused="yes", note=MARKUP)
    lead = visit(serve(study.path).lead_link)
    title_words = {"Overview": "Can you trust", "Disputes": "ispute"}
    for title in ("Overview", "Describe", "Raters", "Disputes", "Compare", "Results"):
        open_page(lead, title)
        heading = title_words.get(title, title)
        expect(lead.locator("h1, h2").filter(has_text=heading).first).to_be_visible()
        settled(lead)
        expect(lead.get_by_test_id("stMain")).to_contain_text(MARKUP)
        expect(lead.get_by_test_id("stMain").locator("img, .katex")).to_have_count(0)
    lead.get_by_role("tab", name="Slices").click()
    lead.get_by_role("button", name=MARKUP, exact=True).click()
    expect(lead.get_by_role("dialog")).to_contain_text(MARKUP + long)
    expect(lead.get_by_role("dialog").locator("img, .katex")).to_have_count(0)


def test_a_wrong_guess_at_the_encoding_is_shown_and_put_right(tmp_path, lead_of):
    items = {
        "old.csv": "id,prompt,response,kind,j.refused\n2,p,Árvíztűrő,benign,no\n".encode("cp852")
    }
    study = study_of(tmp_path, [item(1, flag=True)])
    lead = lead_of(study.path, "import").upload(items)
    assert lead.text.count("old.csv: this is not Unicode, so it was read as") == 1
    assert "| Árvíztűrő |" in lead.choose("Encoding", "cp852").text
    assert "this is not Unicode" not in lead.text
    assert "Encoding" not in lead.upload({}).lines
    assert lead.upload(items).text.count("this is not Unicode") == 1
    assert "Model version" in lead.choose("Encoding", "cp852").press("Import these items").lines
    assert list(study.items().response) == ["response 1", "Árvíztűrő"]

    labels = {"old.csv": "id,rater,refused,note\n2,a,no,tükörfúrógép\n".encode("cp852")}
    lead.open("raters").upload(labels).choose("Encoding", "cp852")
    assert "Added 1 label" in lead.press("Import the labels").text
    assert list(study.labels().note) == ["tükörfúrógép"]
