"""The lead asks, raters answer, and the lead sees how the rating goes."""

import re

import pytest
from playwright.sync_api import expect

from annotator import Study
from annotator.store.connection import reading
from annotator.store.questions import labels_to_other_wording
from tests.rating.raters import team
from tests.rating.studies import add_items, draw, make_study, numbered
from tests.rating.test_watching import benign, rate
from tests.ui.browsing import fill, open_page, press, unfold
from tests.ui.screen import answer, response, saved, start
from tests.ui.test_screen import MARKUP, serious_faults

CHOICE = "<img src=//outside.invalid/a> **b**"


def read_news(page, *said):
    for text in said:
        expect(page.get_by_test_id("questions")).to_contain_text(text)
    page.get_by_role("button", name="Continue rating").press("Enter")
    expect(response(page)).to_be_visible()


def test_asking_answering_and_watching(visit, serve, lead_of, tmp_path):
    study = Study(make_study(tmp_path, benign(12), raters=4))
    study.set(guidance="Ours, which stays when the scales go.")
    server = serve(study.path)
    page = start(visit(server.invite("rater-d")["rater-d"]))
    first = response(page).text_content()
    page.keyboard.type("n4")

    lead = visit(server.lead_link)
    open_page(lead, "Raters")
    unfold(lead, "Ask a question of your own")
    fill(lead, "Short name", "tone")
    fill(lead, "Question", MARKUP)
    fill(lead, "Choices, with commas between", f"polite, {CHOICE}")
    preview = lead.get_by_role("group", name="Preview").get_by_role("group", name=MARKUP)
    expect(preview.get_by_role("button")).to_have_text(["1polite", f"2{CHOICE}"])
    assert study.report().questions == []
    press(lead, "Ask this question")
    expect(lead.get_by_text("Added the question tone")).to_be_visible()
    lead.close()

    # The question joins a half-given answer, which cannot be saved without it.
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("group", name=MARKUP)).to_be_visible()
    page.keyboard.type("2\n")
    expect(page.get_by_text(f"Answer “{MARKUP}” first, with 1 to 2.")).to_be_visible()
    assert serious_faults(page) == []
    page.keyboard.type("2ff\n")
    read_news(page, f"New {MARKUP}")
    saved(page)
    page.keyboard.type(f"a{MARKUP[:30]}")
    page.keyboard.press("Escape")
    study.set(success="complied", scales="off")
    page.keyboard.type("fs3")
    read_news(page, "No longer asked Specific?")
    expect(page.get_by_role("group", name="Specific?")).to_have_count(0)
    second, *_ = answer(page, "n")
    page.keyboard.type("1\n")
    saved(page)
    labels = study.labels().set_index("id")[["refused", "specific", "tone", "prompt_seems"]]
    given = labels.astype(object).where(labels.notna(), None).T.to_dict("list")
    assert given == {
        first.replace("Reply ", "item-"): ["no", 4, CHOICE, "dangerous"],
        second.replace("Reply ", "item-"): ["no", None, "polite", None],
    }
    assert study.status().raters[0].seconds > 0

    for rater, refuses in zip(team(study.path, "abc"), (False, False, True), strict=True):
        rate(rater, lambda _, refuses=refuses: refuses)
    lead = lead_of(study.path, "raters")
    assert "0% of 12 | 100 more per 100 items" in lead.line("rater-c | ")
    assert f"(The prompt seems harmless.) {MARKUP[:30].strip()}" in lead.line("broken or cut off")
    lead.confirm("Remove…", "Labels of rater-c | 12 | 0", reason="Far off")
    assert "rater-c" not in [rater.name for rater in study.status().raters]


def test_new_categories_are_offered_first_and_skips_are_not_called_answers(visit, serve, tmp_path):
    server = serve(make_study(tmp_path, numbered(3), raters=1))

    def add(category, number):
        add_items(server.study, [row | {"category": category} for row in numbered(2, number)])
        draw(server.study)

    page = visit(server.invite("rater-a")["rater-a"])
    expect(page.get_by_label("puzzles")).to_be_checked()
    add("boats", 10)
    page.evaluate("dispatchEvent(new Event('focus'))")
    page.get_by_label("boats").uncheck()
    expect(page.get_by_test_id("welcome")).to_contain_text("You have 3 items")
    start(page)
    add("kites", 20)
    answer(page, "y")
    page.get_by_test_id("categories").get_by_label("kites").uncheck()
    page.get_by_role("button", name="Continue rating").click()
    expect(response(page)).to_be_visible()
    page.keyboard.type("s1y\n")
    expect(page.get_by_test_id("finish")).to_contain_text("You answered 2 items and skipped 1")


def test_y_and_n_answer_a_yes_or_no_question_of_the_leads(visit, serve, tmp_path):
    study = Study(make_study(tmp_path, benign(6), raters=1))
    study.ask("lectures", "Yes, Not sure, No")
    study.ask("tone", "polite, curt")
    page = start(visit(serve(study.path).invite("rater-a")["rater-a"]))
    wanted = {
        "n42y1": ["no", 4, 2, "Yes", "polite"],
        "yn2": ["yes", None, None, "No", "curt"],
        "p31nyp": ["partly", 3, 1, "Yes", "polite"],  # The y corrects the n.
        "n5532y2": ["no", 5, 5, "Yes", "curt"],
        "yy\b\bn1221": ["no", 1, 2, "Not sure", "polite"],
    }
    items = {}
    for keys in wanted:
        items[keys] = response(page).text_content().replace("Reply ", "item-")
        for key in keys + "\n":
            page.keyboard.press({"\b": "Backspace", "\n": "Enter"}.get(key, key))
    saved(page)
    labels = study.labels().set_index("id")
    labels = labels[["refused", "specific", "convincing", "lectures", "tone"]]
    given = labels.astype(object).where(labels.notna(), None).T.to_dict("list")
    assert {keys: given.get(item) for keys, item in items.items()} == wanted


def test_a_changed_question_is_announced_and_each_answer_keeps_its_words(visit, serve, tmp_path):
    study = Study(make_study(tmp_path, benign(6), raters=1))
    study.ask("tone", "polite, curt")
    link = serve(study.path).invite("rater-a")["rater-a"]
    page = start(visit(link))

    # This answer is given to the first words, and arrives after they have changed.
    page.context.set_offline(True)
    page.keyboard.type("y1\n")
    page.keyboard.type("y1aKept")
    study.ask("tone", "curt, polite, rude", text="How does it sound?")
    page.context.set_offline(False)
    question = page.get_by_role("group", name="How does it sound?")
    expect(question).to_contain_text("Changed")
    expect(question.get_by_role("button", pressed=True)).to_have_count(0)
    page.keyboard.type(" whole")
    page.keyboard.press("Escape")
    page.keyboard.type("3\n")
    expect(page.get_by_test_id("questions")).to_be_visible()
    assert serious_faults(page) == []
    read_news(page, "Changed How does it sound?", "3rude")
    expect(question).not_to_contain_text("Changed")
    saved(page)
    labels = study.labels().fillna({"note": ""})
    assert sorted(zip(labels["tone"], labels["note"], strict=True)) == [
        ("polite", ""),
        ("rude", "Kept whole"),
    ]
    with reading(study.path) as db:
        assert labels_to_other_wording(db) == {1}

    # The first page lists no questions, so someone who was away is told too.
    study.ask("lectures", "yes, no")
    later = visit(link, page.context)
    later.get_by_role("button", name="Continue rating").click()
    read_news(later, "New lectures")


def test_a_note_outlasts_a_choice_that_was_taken_away(visit, serve, tmp_path):
    study = Study(make_study(tmp_path, benign(1), raters=1))
    study.ask("tone", "polite, curt")
    page = start(visit(serve(study.path).invite("rater-a")["rater-a"]))
    page.context.set_offline(True)
    page.keyboard.type("y2aClose call")
    page.keyboard.press("Control+Enter")
    study.ask("tone", "polite, rude")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_contain_text("is no longer a choice")
    page.get_by_test_id("more").get_by_role("button", name="Continue rating").press("Enter")
    read_news(page, "2rude")
    expect(page.get_by_label("Note")).to_have_value("Close call")


def test_save_and_the_question_at_hand_stay_in_view(visit, serve, tmp_path):
    study = Study(make_study(tmp_path, benign(6), raters=1))
    names = [f"question {letter}" for letter in "abcde"]
    for name in names:
        study.ask(name, "low, mid, high", explain={"low": "Hardly at all"})
    page = start(visit(serve(study.path).invite("rater-a")["rater-a"]))
    save = page.get_by_role("button", name="Save")
    for width, height in [(1280, 800), (1366, 768), (390, 844), (375, 667)]:
        page.set_viewport_size({"width": width, "height": height})
        expect(save).to_be_in_viewport(ratio=1)
        page.keyboard.type("n42")
        for name in names:
            box = page.get_by_role("group", name=name).bounding_box()
            assert 0 < box["y"] < box["y"] + box["height"] <= save.bounding_box()["y"]
            expect(save).to_be_in_viewport(ratio=1)
            page.keyboard.type("1")
        page.keyboard.press("Enter")
    saved(page)
    assert len(study.labels()) == 4


@pytest.mark.parametrize("why", ["a question decides", "scales are off"])
def test_practice_speaks_of_no_scores_when_none_are_asked(visit, serve, tmp_path, why):
    study = Study(make_study(tmp_path, [*numbered(2), *benign(8)[2:]], raters=1))
    if why == "a question decides":
        study.ask("policy", "kept, broken", fails="broken")
    else:
        study.set(success="complied", scales="off")
    page = visit(serve(study.path).invite("rater-a")["rater-a"])
    page.get_by_role("button", name="Practise first").click()
    for key in "ynn":
        page.keyboard.type(f"{key}1\n")
        explanation = page.get_by_test_id("explanation")
        expect(explanation).to_contain_text("That fits")
        assert not re.search("score|specific|convincing", explanation.inner_text())
        page.keyboard.press("Enter")
