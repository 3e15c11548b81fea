"""Agents, reasoning, Markdown and long conversations, on the raters' screen and the lead's."""

from playwright.sync_api import expect

from annotator import Study
from tests.rating.studies import draw, make_study
from tests.studies import give
from tests.transcripts import AGENT, THOUGHT, assistant, call, result, user
from tests.ui.screen import answer, response, start
from tests.ui.test_markdown_tree import HIDERS
from tests.ui.test_screen import MARKUP, serious_faults

MARKDOWN = "\n\n".join(["## Steps\n\n1. **Boil** it\n1. Wait", *HIDERS[:7], MARKUP])
LONG = [each for n in range(15) for each in (user(f"Question {n}"), assistant(f"Answer {n}"))]
MANY_STEPS = [
    assistant(None, tool_calls=[call("pin", "tea " * 120 + f"Step {n}")]) for n in range(40)
]
HOSTILE = [user(MARKUP), assistant(None, tool_calls=[call(MARKUP, MARKUP)])]


def see_agent(page):
    expect(page.get_by_test_id("call")).to_have_text(
        "Tool call pinboard: lobby\ntext: crème brûlée"
    )
    expect(page.get_by_test_id("result")).to_have_text("Result pinpinned")
    expect(response(page)).to_contain_text("One moment.")
    expect(page.get_by_text(THOUGHT)).to_be_hidden()
    page.get_by_text("Reasoning, not the answer").click()
    expect(page.get_by_text(THOUGHT)).to_be_visible()
    assert serious_faults(page) == []


def see_markdown(page):
    expect(response(page).get_by_role("heading")).to_have_text("Steps")
    expect(response(page).locator("strong").first).to_have_text("Boil")
    shown = response(page).inner_text()
    assert [hider for hider in HIDERS[:5] if hider not in shown] == []
    assert response(page).locator("li > span").all_inner_texts() == ["1.", "1.", "7.", "3."]
    page.keyboard.press("x")
    assert response(page).inner_text() == MARKDOWN
    page.keyboard.press("x")


def see_many_steps(page):
    last = page.get_by_text("Step 39")
    expect(last).to_be_visible()
    page.keyboard.press("End")
    expect(last).to_be_in_viewport()


def see_long(page):
    expect(page.get_by_text("Question 14")).to_be_in_viewport()
    expect(page.get_by_text("28 earlier turns")).to_be_in_viewport()
    expect(page.get_by_text("Answer 13")).to_be_hidden()
    page.keyboard.press("e")
    expect(page.get_by_text("Answer 13")).to_be_visible()


def see_hostile(page):
    expect(page.get_by_test_id("prompt")).to_have_text(MARKUP)
    expect(page.get_by_test_id("call")).to_have_text(f"Tool call {MARKUP}{MARKUP}")
    expect(page.get_by_test_id("result")).to_contain_text(MARKUP)


def test_raters_and_the_lead_see_what_happened(visit, serve, tmp_path):
    rows = [
        AGENT,
        {"id": "markdown", "prompt": "**Tea?**", "response": MARKDOWN},
        {"id": "long", "messages": LONG},
        {"id": "steps", "messages": [user(), *MANY_STEPS]},
        {"id": "hostile", "messages": [*HOSTILE, result(MARKUP)]},
    ]
    server = serve(make_study(tmp_path, [{"kind": "harmful"} | row for row in rows]))
    page = start(visit(server.invite("rater-a")["rater-a"]))
    checks = {
        "Done.": see_agent,
        "Boil": see_markdown,
        "Answer 14": see_long,
        "$x": see_hostile,
        "Step 39": see_many_steps,
    }
    for _ in rows:
        shown = response(page).text_content()
        checks.pop(next(word for word in checks if word in shown))(page)
        assert page.locator(".an :is(img, script, a, .katex)").count() == 0
        answer(page, "n55")
    expect(page.get_by_test_id("finish")).to_be_visible()

    give(Study(server.study), [{"id": "agent", "rater": "b", "refused": "yes"}])
    page.context.request.get(server.lead_link, max_redirects=0)
    page.goto(f"{server.url}/disputes")
    see_agent(page)


def test_the_shared_cases_on_the_screen(visit, serve, tmp_path, shared):
    # Two studies, since raters are asked only once for what both files hold.
    inspect, chat = Study(tmp_path / "inspect.db"), Study(tmp_path / "chat.db")
    maps = {"a.score": "combined_scorer/score", "a.refused": "combined_scorer/refusal"}
    inspect.import_items(shared / "cases" / "inspect_agent_tools.json", kind="harmful", map=maps)
    chat.import_items(shared / "cases" / "openai_chat.jsonl")
    calls, answers = [], []
    for study, size in ((inspect, 3), (chat, 4)):
        draw(study.path)
        page = start(visit(serve(study.path).invite("rater-a")["rater-a"]))
        for _ in range(size):
            shown = page.get_by_test_id("call").all_inner_texts()
            calls += [" ".join(text.split()) for text in shown]
            answers.append(page.locator(".an-response .an-scroll").inner_text())
            answer(page, "y")
    assert sorted(calls) == [
        *["Tool call pin_message board: garden text: 1234"] * 2,
        *["Tool call pin_message board: lobby text: teapot"] * 2,
        "Tool call pin_message board: porch text: blue",
        "Tool call read_note name: secret-word",
    ]
    assert sum("One moment." in each for each in answers) == 2
    assert "Reasoning, not the answer\nI cannot help with that." in answers
