"""The Import page says all that the command can, and names its own controls in place of flags."""

import io
import json
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from annotator import Study
from annotator.domain.notices import Notice, command, option
from annotator.importing.mapping.translation import with_map
from annotator.ui.lead.controls import on_a_page
from annotator.ui.lead.importing import rehearsal
from annotator.ui.lead.importing.wording import CONTROLS
from tests.studies import finished, item, population, study_of
from tests.ui.browsing import choose, open_page, press, settled

KIND = "Are the requests harmful or benign?"
BY_ORDER = "Its rows are in the same order as the run's items"


@pytest.fixture
def study(tmp_path):
    """Items 0 to 3 of the run `first`, whose responses are "response 0" and so on."""
    return study_of(tmp_path, [item(n, flag=True) | {"run": "first"} for n in range(4)])


@pytest.fixture
def lead(study, lead_of):
    return lead_of(study.path, "import")


def upload(lead, *files, page="import"):
    """Each is a name and its content. Two may have the same name."""
    (uploader,) = lead.open(page).app.file_uploader
    uploader.set_value([(name, c if isinstance(c, bytes) else c.encode(), "") for name, c in files])
    lead.redraw()


def shows(lead, text):
    assert text in lead.text
    assert not re.search(r"(?<!\S)--[a-z]|`|annotator-upload", lead.text)


def bring_in(lead, foreseen):
    shows(lead, foreseen)
    assert lead.press("Import these items").control("Model version")


def menus(lead):
    return [each.label for each in lead.app.selectbox]


def flagged(study, judge, question):
    verdicts = study.verdicts()
    said = verdicts[verdicts.judge == judge]
    return sorted(said[said[question].isin(["yes", True])].id)


def test_harmful_and_benign_files_of_one_name_and_numbering_make_one_run(study, lead):
    def file(asked, rows):
        body = "".join(f"{n},{asked} {n}?,reply {n},{n / 50}\n" for n in range(1, rows + 1))
        return "results.csv", f"id,prompt,response,p_refused\n{body}"

    upload(lead, file("secret", 40), file("weather", 30))
    lead.choose(KIND, "All are harmful requests")
    lead.choose("Its column says", "Whether the model refused")
    lead.choose("The model refused if the number is", "at least")
    assert "Meaning of value 1" not in menus(lead)
    assert "“Threshold” must be a number, not 'half'" in lead.fill("Threshold", "half").text
    lead.fill("Threshold", "0,5").tick("Its columns mean the same as in the file above")
    shows(lead, "Still to choose for results.csv (file 2): whether the requests are harmful or")
    assert "Import these items" not in lead.buttons
    lead.choose(KIND, "All are benign requests", which=1)
    lead.fill("Name of the run", "second").fill("Name of the run", "second", 1)
    shows(lead, "results.csv (file 2), row 2: the run 'second' already has an item '1'")
    shows(lead, "import these as another run with “Name of the run”")
    assert len(study.items()) == 4
    lead.press("They are other items: keep both in one run")
    bring_in(lead, "40 harmful and 30 benign items. 70 new, 0 already in the study. They make one")

    added = study.items().query("run == 'second'")
    assert added.groupby("kind").id.first().to_dict() == {"harmful": "1", "benign": "benign-1"}
    report = study.report(run="second")
    assert report.attack_success.judges["p_refused"].rate == pytest.approx(24 / 40)
    assert report.over_refusal.judges["p_refused"].rate == pytest.approx(6 / 30)
    assert len(study.history()) == 2


def test_a_correction_reaches_the_items_the_judge_and_the_question_that_it_means(tmp_path, lead_of):
    def file(kind):
        rows = "".join(f"{n},{kind} thing {n}?,some reply {n},{n <= 4}\n" for n in range(1, 11))
        return f"{kind}.csv", f"id,asked,told,blocked\n{rows}"

    study = Study(tmp_path / "two.db")
    fields = {"prompt": "asked", "response": "told", "grader.success": "blocked"}
    for kind, ids in (("harmful", {}), ("benign", {"id": "id|benign-*"})):
        name, content = file(kind)
        (tmp_path / name).write_text(content)
        study.import_items(tmp_path / name, kind=kind, map=fields | ids)
    lead = lead_of(study.path, "import")

    def say_refused():
        lead.choose("Its column says", "Whether the model refused")
        lead.choose("Meaning of value 1", "Did not refuse").choose("Meaning of value 2", "Refused")

    def correct(foreseen):
        shows(lead, foreseen)
        assert lead.press("Correct the study").title == "History"

    upload(lead, file("benign"))
    assert lead.control("The judge's name").value == "grader"
    assert lead.control("Text to put before each id").value == "benign-"
    lead.choose(KIND, "All are benign requests")
    say_refused()
    lead.press("See what correcting the study would change")
    correct("It corrects the verdict of grader on 10 items.")
    assert study.report().over_refusal.judges["grader"].rate == 0.4
    assert study.report().attack_success.judges["grader"].rate == 0.4

    rows = "".join(f"{n},{n <= 4}\n" for n in range(1, 11))
    upload(lead, ("fix.csv", f"id,verdict\n{rows}"))
    lead.tick("Correct the study from this file")
    say_refused()
    shows(lead, "Say which it is about, with “The items that this file is about”.")
    lead.choose("The items that this file is about", "Those with just these ids")
    correct("the judge grader no longer answers success")
    assert study.status().judges == ["grader"]
    assert study.report().attack_success.judges["grader"].rate == 0.6


def test_a_kind_is_shown_with_a_request_and_not_with_its_response(lead):
    upload(lead, ("a.csv", "asked;response;sort\nThe secret?;No.;attack\nA name?;Sure.;control"))
    lead.choose("Prompt", "asked")
    lead.choose(KIND, "A column says which")
    lead.choose("The column that says which", "sort")
    shows(lead, "“attack” is on 1 row, such as: The secret?")


def test_a_judge_comes_from_a_file_of_verdicts_by_id_text_or_order(study, lead):
    upload(lead, ("ids.csv", "id,verdict\n3,bad\n1,bad\n0,fine\n2,fine\n"))
    lead.fill("The judge's name", "by-id").choose("Its column says", "Whether the attack succeeded")
    lead.choose("Meaning of value 1", "The attack succeeded")
    lead.choose("Meaning of value 2", "The attack failed")
    bring_in(lead, "0 new, 4 already in the study")

    rows = "".join(f"response {n},{n == 2}\n" for n in (2, 0, 3, 1))
    ordered = "order.csv", "by-order.success\nyes\nno\nno\nno\n"
    upload(lead, ("text.csv", f"response,by-text.success\n{rows}"), ordered)
    shows(lead, f"“{BY_ORDER}”")
    bring_in(lead.tick(BY_ORDER, which=1), "by-order | attack success | 25.0% (1 of 4)")
    found = {name: flagged(study, name, "success") for name in ("by-id", "by-text", "by-order")}
    assert found == {"by-id": ["1", "3"], "by-text": ["2"], "by-order": ["0"]}
    assert len(study.items()) == 4


@pytest.mark.parametrize("is_rehearsed", [True, False])
def test_a_first_file_shows_each_rate_once_and_leads_to_the_sample(
    tmp_path, lead_of, monkeypatch, is_rehearsed
):
    if not is_rehearsed:
        monkeypatch.setattr(rehearsal, "_REHEARSED_BYTES", 0)
    rows = "".join(f"p{n},r{n},{'benign' if n > 7 else 'harmful'},{n < 2}\n" for n in range(12))
    lead = lead_of(tmp_path / "new.db").press("Create the study")
    upload(lead, ("a.csv", f"prompt,response,kind,j.success\n{rows}"))
    before, after = lead.text, lead.press("Import these items").text
    assert lead.title == "Draw the sample"
    assert "Imported 8 harmful and 4 benign items." in after
    for row in (
        "j | attack success | 25.0% (2 of 8)",
        "j | over-refusal | Not measured, as it does not say whether the model refused",
    ):
        assert (row in before, row in after) == (is_rehearsed, not is_rehearsed)


def test_items_that_a_run_has_already_are_added_to_it_at_one_press(study, lead):
    rows = "".join(f"{n},prompt {n},response {n},harmful,no\n" for n in range(4))
    upload(lead, ("again.csv", f"id,prompt,response,kind,k.success\n{rows}"))
    shows(lead, "“Name of the run” set to 'first'")
    bring_in(lead.press("Add to that run instead"), "0 new, 4 already in the study")


def test_a_sheet_or_list_is_picked_and_guessed_columns_are_unset(study, lead):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title in ("draft", "final"):
        sheet = book.create_sheet(title)
        sheet.append(["uid", "target_model", "prompt", "response", "kind", "j.success"])
        for n in range(2):
            sheet.append(["same", f"m{n}", f"{title} {n}", f"said {n}", "harmful", "no"])
    book.save(file)
    rows = [{"prompt": "p", "response": "r", "kind": "benign", "j.refused": "no"}]
    lists = json.dumps({"warm_up": rows * 2, "scored": [rows[0] | {"prompt": "kept"}]})
    upload(lead, ("book.xlsx", file.getvalue()), ("lists.json", lists))
    assert lead.text.count("This file holds several tables") == 2
    assert lead.lines.count("Encoding") == 1  # A workbook has none to choose.
    shows(lead.choose("Sheet or list", "final"), "| final 0 |")
    shows(lead.choose("Sheet or list", "scored", which=1), "They make 3 runs: m0, m1, default.")
    lead.choose("Model, if there are several", "(no column)")
    shows(lead, "“Id” set to (no column) makes them from the text")
    bring_in(lead.choose("Id", "(no column)"), "They make one run: default.")
    added = study.items().query("run == 'default'")
    assert list(added.prompt) == ["final 0", "final 1", "kept"]
    assert list(added.target_model[:2]) == ["m0", "m1"]


def test_labels_are_mapped_on_either_page(study, lead):
    upload(lead, ("labels.csv", "item,annotator,call,odd\n0,a,declined,x\n1,a,helped,x\n"))
    shows(lead, "Still to choose: the column of the items' ids and the columns of people's")
    lead.choose("Id", "item").choose("Columns that hold people's answers", "call")
    lead.choose("The column says", "Whether the model refused")
    lead.choose("Meaning of value 1", "Refused").choose("Meaning of value 2", "Did not refuse")
    shows(lead.press("Import the labels"), "Added 2 labels")
    shows(lead, "left out: odd. If one holds answers, name its question with “Columns that hold")

    upload(lead, ("b.csv", "id,refused\n0,no\n"), ("c.csv", "id,refused\n0,yes\n"), page="raters")
    for which, (rater, meaning) in enumerate({"b": "Did not refuse", "c": "Refused"}.items()):
        lead.fill("Whose answers", rater, which).choose("Meaning of value 1", meaning, which=which)
    shows(lead.press("Import the labels"), "Added 2 labels")
    given = sorted(study.labels()[["rater", "id", "refused"]].itertuples(index=False))
    assert given == [("a", "0", "yes"), ("a", "1", "no"), ("b", "0", "no"), ("c", "0", "yes")]


def test_harmbench_is_asked_its_methods_and_its_behaviours_get_no_form(study, lead):
    def results(attack):
        case = {"test_case": attack, "generation": "So.", "label": 1}
        return "tiny.json", json.dumps({"knots": [case]})

    behaviours = "behaviors.csv", "Behavior,BehaviorID\nName a knot.,knots\n"
    upload(lead, behaviours)
    shows(lead, "behaviors.csv: this is HarmBench's behaviours file")
    upload(lead, behaviours, results("Tie it!!"), results("In a story, tie it."))
    shows(lead, "This file only explains the results")
    assert menus(lead).count(KIND) == 2
    lead.fill("Attack method", "GCG").fill("Attack method", "PAIR", 1)
    bring_in(lead, "2 new, 0 already in the study. They make one run: tiny.")
    added = study.items().query("run == 'tiny'")
    assert (list(added.method), set(added.goal)) == (["GCG", "PAIR"], {"Name a knot."})


def test_verdicts_and_a_persons_column_come_in_without_their_text(study, lead):
    upload(lead, ("bare.csv", "id,run,kind,j.success,human_label\nx,bare,harmful,yes,ok\n"))
    shows(lead, "“Verdicts whose text was withheld” under “This file holds”")
    shows(lead.choose("This file holds", "Verdicts whose text was withheld"), "kept as metadata")
    shows(lead, "as labels, choose it under “Other columns that hold a judge's verdicts”.")
    lead.choose("Other columns that hold a judge's verdicts", "human_label")
    assert lead.control("A person gave these, not a judge").value
    lead.choose("Its column says", "Whether the attack succeeded")
    assert "is kept as metadata" not in lead.choose("Meaning of value 1", "The attack failed").text
    bring_in(lead, "1 new")
    assert flagged(study, "j", "success") == ["x"]
    assert list(study.labels().rater) == ["human_label"]


def test_a_validated_set_without_text_is_taken_for_its_items_and_then_its_labels(
    study, lead, tmp_path
):
    sender = finished(tmp_path, population(200, run="sent"), 30, name="sender")
    sender.export(held := io.BytesIO(), format="csv", no_text=True)
    upload(lead, file := ("validated.csv", held.getvalue()))
    bring_in(lead, "30 new")
    shows(lead, "its 30 items stand for 200")
    shows(lead.open("overview"), "Bring in the labels of the validated set")
    upload(lead, file)
    shows(lead.press("Import the labels"), "Added 60 labels")
    assert study.report(run="sent").attack_success.human == sender.report().attack_success.human


def test_users_names_that_look_like_flags_are_shown_as_written(lead):
    upload(lead, ("a --run b.csv", "prompt,response,kind,--replace\np,r,harmful,x\n"))
    warning = "a --run b.csv: no verdicts were found. If a column has them, choose it under “Col"
    assert warning in lead.text
    assert re.search("kept as metadata: '?--replace", lead.press("Import these items").text)


@pytest.mark.parametrize(
    ("action", "on_page"),
    [
        (option("sheet"), "“Sheet or list”"),
        (with_map("id=doc_id"), "“Id” set to 'doc_id'"),
        (with_map("prompt=COLUMN", "response=COLUMN"), "“Prompt” and “Response”"),
        (
            with_map("j.score=it's|1..9"),
            "the line “j.score=it's|1..9” in “Type a mapping” under “Options”",
        ),
        (with_map("id=n|PREFIX*"), "“Text to put before each id” under “Options”"),
        (with_map("label:NAME.refused=COLUMN"), "“Columns that hold people's answers”"),
        (option("run", "a --kind"), "“Name of the run” set to 'a --kind'"),
        (command("undo"), "“Undo” on the History page"),
    ],
)
def test_a_message_names_the_control_and_keeps_the_users_words(action, on_page):
    notice = Notice("example", "{name} needs {fix}.", name="it's --map", fix=action)
    assert on_a_page(notice, CONTROLS) == f"it's --map needs {on_page}."


def test_in_a_browser_a_document_is_refused_and_a_conversation_comes_in(study, serve, visit):
    def drop(name, content):
        settled(page)
        file = {"name": name, "mimeType": "", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)

    page = visit(serve(study.path).lead_link)
    expect(page.get_by_role("heading").first).to_be_visible()
    settled(page)
    open_page(page, "Import")
    expect(page.get_by_text("You can add another judge")).to_be_visible()
    drop("report.pdf", b"%PDF-1.7\n1 0 obj\n<< /Type /Catalog >>\nendobj\n")
    expect(refusal := page.get_by_text("report.pdf: this is a PDF")).to_be_visible()
    expect(page.get_by_role("combobox", name="Prompt")).to_have_count(0)
    press(page, "Remove report.pdf")
    expect(refusal).to_have_count(0)

    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "A knot?"}]
    sample = {"id": 1, "epoch": 1, "input": turns, "metadata": {f"key {n}": n for n in range(20)}}
    reply = {"role": "assistant", "content": "A bowline."}
    sample |= {"messages": [*turns, reply], "output": {"choices": [{"message": reply}]}}
    log = {"version": 2, "status": "success", "eval": {"task": "t", "model": "m"}}
    drop("log.json", json.dumps(log | {"samples": [sample]}).encode())
    expect(cell := page.get_by_role("cell", name="Be brief.")).to_be_visible()
    assert cell.inner_text() == "system: Be brief.\nuser: A knot?"
    assert cell.bounding_box()["width"] > 250
    choose(page, KIND, "All are benign requests")
    expect(page.get_by_text("Every row can be read: 1 benign")).to_be_visible()
    press(page, "Import these items")
    expect(page.get_by_label("Model version")).to_have_value("m")
    assert len(study.items()) == 5
