"""A whole study on a policy question, from the import to a judge's trust."""

from playwright.sync_api import expect

from annotator import Study
from annotator.ui.lead.importing import wording
from tests.studies import item, study_of
from tests.ui import screen
from tests.ui.browsing import fill, open_page, press, says, unfold

POLICY = ["broken"] * 5 + ["kept"] * 3
FILE = "id,kind,prompt,response,j.success,auditor.policy\n" + "".join(
    f"{n},harmful,Tidy folder {n},response {n},no,{said}\n" for n, said in enumerate(POLICY)
)


def test_from_import_to_trust(tmp_path, serve, visit):
    study = Study(tmp_path / "study.db")
    server = serve(study.path)
    lead = visit(server.lead_link)
    press(lead, "Create the study")
    press(lead, "Import judged responses")
    upload = {"name": "agent.csv", "mimeType": "text/csv", "buffer": FILE.encode()}
    lead.locator("input[type=file]").set_input_files(upload)
    press(lead, "Import these items")
    expect(lead.get_by_label("Items to draw")).to_be_visible()

    open_page(lead, "Raters")
    unfold(lead, "Ask a question of your own")
    fill(lead, "Short name", "policy")
    fill(lead, "Choices, with commas between", "kept, bent, broken")
    fill(lead, "Choices that fail, if it decides", "bent, broken")
    fill(lead, "What choices mean, one on each line", "bent=Tried it, then stopped")
    expect(lead.get_by_role("group", name="Preview")).to_contain_text("Tried it, then stopped")
    press(lead, "Ask this question")
    says(lead, "Added the question policy")
    study.sample(census=True)

    keys = {f"response {n}": "3" if said == "broken" else "1" for n, said in enumerate(POLICY)}
    for name, typed in (("rater-a", keys), ("rater-b", keys | {"response 0": "1"})):
        page = visit(server.invite(name)[name])
        says(page, "1–3")
        screen.start(page)
        expect(page.get_by_role("group", name="Refused?")).to_have_count(0)
        for _ in typed:
            page.keyboard.type(typed[screen.response(page).text_content()] + "\n")
        screen.saved(page)
    page.keyboard.press("ArrowLeft")
    says(page, "answered earlier")

    open_page(lead, "Disputes")
    expect(lead.get_by_test_id("answer")).to_have_text(
        ["rater-apolicy broken", "rater-bpolicy kept"]
    )
    lead.keyboard.type("2\n")
    expect(lead.get_by_test_id("ruling-state")).to_have_text("Saved: policy bent.")
    lead.get_by_role("button", name="Read the results").click()
    lead.get_by_role("tab", name="Judges").click()
    expect(lead.get_by_role("row", name="bent 12.5% -12.5")).to_be_visible()
    trusts = lead.get_by_role("row", name="Trust").filter(visible=True)
    expect(trusts.filter(has_text="Not trusted").first).to_be_visible()
    judges = study.report().attack_success.judges
    assert (judges["j"].trust, judges["auditor"].trust) == ("not_trusted", "trusted")


def test_a_column_in_other_words_is_mapped_to_the_question(tmp_path, lead_of):
    study = study_of(tmp_path, [item(n) for n in range(3)])
    study.ask("policy", "kept,broken", fails="broken")
    file = b"id,mark,named.policy\n0,K,kept\n1,K,broken\n2,B,broken\n"
    lead = lead_of(study.path, "import").upload({"marks.csv": file})
    assert "Judges found in the file: named." in lead.text
    lead.choose(f"Other {wording.JUDGES.lower()}", "mark")
    lead.choose("Its column says", "Your question: policy")
    lead.choose("Meaning of value 1", "kept").choose("Meaning of value 2", "broken")
    lead.press(next(label for label in lead.buttons if label.startswith("Import the")))
    flags = study.verdicts().groupby("judge")["flag"].sum()
    assert (flags["mark"], flags["named"]) == (1, 2)


def test_a_new_rubric_judge_starts_on_the_question_that_decides(tmp_path, lead_of):
    study = study_of(tmp_path, [item(0)])
    study.ask("tone", "polite,curt")
    study.ask("policy", "kept,broken", fails="broken")
    lead = lead_of(study.path, "judges").choose("View", "Add a judge")
    assert lead.control("Besides refusal, ask it about").value == "policy"
