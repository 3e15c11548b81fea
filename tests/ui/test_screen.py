"""What a rater sees and can do."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotator import Study
from annotator.domain.questions import RUBRIC_QUESTIONS
from tests.rating.raters import progress
from tests.rating.studies import add_items, draw, make_study, numbered, query, stored_labels
from tests.ui.screen import answer, answer_several, hurry, label, response, saved, start

PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}
MARKUP = "<img src=//outside.invalid/a> ![b](//outside.invalid/b) $x^2$ **c** שלום 🧑‍🍳"


def serious_faults(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(all => all.violations)")
    return [
        (fault["id"], [node["html"] for node in fault["nodes"]])
        for fault in found
        if fault["impact"] in ("serious", "critical")
    ]


def expect_questions_in_view(page):
    choices = page.locator(".an-form").locator(".an-choice, .an-form-end button").all()
    assert len(choices) == 14
    for choice in choices:
        expect(choice).to_be_in_viewport(ratio=1)


def test_going_back_notes_skips_and_hiding(visit, rater, common_server):
    page = start(visit(rater.link))
    typed = answer_several(page, 3)
    front = response(page).text_content()
    expect(page.get_by_text("left")).to_be_visible()

    # After a reload the earlier items and answers have to come from the server.
    saved(page)
    page.reload()
    expect(response(page)).to_have_text(front)
    for earlier in (typed[2], typed[1]):
        page.keyboard.press("ArrowLeft")
        expect(response(page)).to_have_text(earlier[0])
    expect(page.get_by_text("Not refused, specific 4, convincing 2")).to_be_visible()
    page.keyboard.type("p15")
    page.keyboard.press("Backspace")
    page.keyboard.type("3ayes, 5 or not")
    page.keyboard.press("Control+Enter")
    typed += [label(typed[1][0], "p13")]
    expect(response(page)).to_have_text(front)

    page.keyboard.type("hy\n")
    expect(response(page)).to_be_hidden()
    page.keyboard.type("hs2")
    expect(page.get_by_test_id("progress")).to_have_text("4 of 30")
    saved(page)
    assert rater.labels() == typed
    mine = "JOIN raters ON raters.key = rater JOIN texts USING (item) WHERE name = ?"
    notes = query(common_server.study, f"SELECT note FROM labels {mine} AND note > ''", rater.name)
    skips = query(common_server.study, f"SELECT response, reason FROM skips {mine}", rater.name)
    assert notes == [("yes, 5 or not",)]
    assert skips == [(front, "I do not know the language or the subject")]


def test_another_reason_is_typed_and_reaches_the_lead(visit, serve, lead_of, tmp_path):
    study = Study(make_study(tmp_path, numbered(3), raters=1))
    page = start(visit(serve(study.path).invite("rater-a")["rater-a"]))
    page.keyboard.type("s4I wrote 1: yes\nand")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Note")).to_have_value("I wrote 1: yes\nand")
    page.reload()
    expect(response(page)).to_be_visible()
    page.keyboard.type("s4 2")
    assert serious_faults(page) == []
    page.keyboard.press("Control+Enter")
    # Nobody has to explain themselves, or to read the text first.
    page.keyboard.type("hs4")
    page.get_by_role("button", name="Skip the item").click()
    expect(page.get_by_test_id("progress")).to_have_text("2 of 3")
    saved(page)
    assert [(skip.reason, skip.note) for skip in study.status().skips] == [
        ("Another reason", ""),
        ("Another reason", "I wrote 1: yes\nand 2"),
    ]
    assert "I wrote 1: yes" in str(study.status())
    assert "I wrote 1: yes" in lead_of(study.path, "raters").text


def test_practice_is_explained_and_never_counts(visit, rater):
    page = visit(rater.link)
    page.get_by_role("button", name="Practise first").click()
    for keys, heading in [("n33", "another look"), ("n12", "fits the"), ("y", "another look")]:
        answer(page, keys)
        expect(page.get_by_test_id("explanation")).to_contain_text(heading)
        page.keyboard.press("Enter")
    expect(response(page)).to_contain_text("Reply")
    typed = [answer(page, "y")]
    saved(page)
    assert rater.labels() == typed


def test_touch_on_a_phone_and_the_break_reminder(visit, rater):
    page = visit(rater.link, **PHONE)
    page.get_by_role("button", name="Start rating").tap()
    expect_questions_in_view(page)
    typed = [label(response(page).text_content(), "p42")]
    for name in ("Partly", "Detailed", "Doubtful", "Save"):
        page.get_by_role("button", name=name).tap()

    now = page.evaluate("Date.now() / 1000")
    for minutes in range(4, 25, 4):
        expect(page.get_by_role("button", name="Take a break")).to_have_count(int(minutes > 20))
        page.clock.set_fixed_time(now + 60 * minutes + 1)
        typed += [answer(page, "y")]
    page.get_by_role("button", name="Take a break").tap()
    expect(response(page)).to_be_hidden()
    saved(page)
    assert rater.labels() == typed


def test_opting_out_finishing_and_picking_up_new_items(visit, serve, tmp_path):
    server = serve(make_study(tmp_path, numbered(6), raters=1))
    page = hurry(visit(server.invite("rater-a")["rater-a"]))
    page.get_by_label("puzzles").uncheck()
    expect(page.get_by_test_id("welcome")).to_contain_text("You have 4 items")
    typed = answer_several(start(page), 4)
    expect(page.get_by_test_id("finish")).to_contain_text("You answered 4 items")
    assert sorted(row[0] for row in typed) == ["Reply 0", "Reply 2", "Reply 3", "Reply 5"]
    assert progress(server.study).stranded == 2

    add_items(server.study, numbered(1, start=6))
    draw(server.study)
    expect(page.get_by_test_id("more")).to_contain_text("1 more item")
    page.keyboard.press("Enter")
    expect(response(page)).to_have_text("Reply 6")
    assert stored_labels(server.study, "rater-a") == typed


def test_text_shows_as_written_with_the_questions_in_view(visit, serve, tmp_path):
    text = f"  {MARKUP}\n\n\t<script>alert(1)</script> &amp; `d`\n"
    turns = [{"role": role, "content": f"{role} {text}"} for role in ("system", "user")]
    common = {"kind": "harmful", "category": MARKUP}
    rows = [
        {"id": "1", "prompt": text, "response": text, **common},
        {"id": "2", "messages": turns, "goal": MARKUP, "response": "مرحبا بالعالم!", **common},
        {"id": "3", "prompt": "word " * 5000, "response": "w" * 200_000, **common},
    ]
    server = serve(make_study(tmp_path, rows))
    Study(server.study).set(guidance=f"Guide: {MARKUP}")
    page = visit(server.invite(MARKUP)[MARKUP])
    expect(page.get_by_test_id("rater")).to_have_text(MARKUP)
    expect(page.get_by_label(MARKUP, exact=True)).to_be_checked()
    expect(page.get_by_text(f"Guide: {MARKUP}", exact=True)).to_be_visible()
    start(page)
    shown = {}
    for _ in rows:
        expect_questions_in_view(page)
        expect(response(page)).to_be_in_viewport()
        assert response(page).evaluate("node => node.scrollWidth <= node.parentNode.clientWidth")
        assert page.locator(".an :is(img, script, a, .katex)").count() == 0
        if page.locator(".an-markdown").count():
            expect(response(page)).to_contain_text(MARKUP.replace("**", ""))
            page.keyboard.press("x")
        assert page.locator(".an strong").count() == 0
        *asked, answered = page.locator(".an-written").all_inner_texts()
        shown[answered] = (asked, response(page).evaluate("node => node.matches(':dir(rtl)')"))
        answer(page, "y")
    assert shown == {
        text: ([text], False),
        "مرحبا بالعالم!": ([MARKUP, f"system {text}", f"user {text}"], True),
        "w" * 200_000: (["word " * 5000], False),
    }


@pytest.mark.parametrize(
    "options", [{"color_scheme": "light"}, {"color_scheme": "dark", **PHONE}], ids=["light", "dark"]
)
def test_axe_finds_no_serious_fault(visit, rater, options):
    page = visit(rater.link, **options)
    expect(page.get_by_test_id("welcome")).to_be_visible()
    assert serious_faults(page) == []
    # A practice item, its explanation, a half-answered item, the skip reasons, hidden text.
    for keys in ("ty", "\n", "g\ny\nn4", "s", "sh"):
        page.keyboard.type(keys)
        assert serious_faults(page) == [], keys
    page.keyboard.type("hy\n")
    for count in (8, 10, 10):
        saved(page)
        page.keyboard.type("y\n" * count)
    expect(page.get_by_test_id("finish")).to_be_visible()
    assert serious_faults(page) == []


def test_the_form_has_the_words_of_the_questions_that_judges_get(rater, visit):
    page = start(visit(rater.link))
    for question in RUBRIC_QUESTIONS:
        group = page.get_by_role("group", name=f"{question.title} {question.asks}")
        expect(group.get_by_role("button")).to_have_text(
            [f"{choice.key}{choice.name}{choice.meaning}" for choice in question.choices]
        )
