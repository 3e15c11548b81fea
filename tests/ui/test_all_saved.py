"""The bar says "All saved" only when that is so, and input lands only where it was meant to."""

import os
import random

import pytest
from playwright.sync_api import expect

from annotator import Study
from tests.rating.studies import query
from tests.ui.harness import eventually
from tests.ui.screen import answer, answer_several, hurry, label, response, saved, start
from tests.ui.test_screen import PHONE

SCREEN = """() => {
    const find = (selector) => document.querySelector(selector);
    const pressed = (name) => find(`.an-${name} [aria-pressed=true] kbd`)?.textContent ?? "";
    const keys = ["refused", "specific", "convincing"].map(pressed).join("");
    return {
        bar: find("[data-testid=saved]")?.textContent,
        item: find("[data-testid=response]")?.textContent,
        form: [keys, find(".an-note")?.value.trim()],
    };
}"""


def bar(page):
    return page.get_by_test_id("saved")


def held(study, rater):
    """By response: the keys of the rater's latest answer, and its note."""
    rows = query(
        study,
        """SELECT response, substr(refused, 1, 1) || coalesce(specific || convincing, ''),
                  coalesce(note, '')
           FROM labels JOIN texts USING (item) JOIN raters ON raters.key = rater
           WHERE name = ? ORDER BY labels.key""",
        rater.name,
    )
    return {text: [keys, note] for text, keys, note in rows}


def look_again(page):
    """As a browser does when its window comes to the front."""
    page.evaluate("dispatchEvent(new Event('focus'))")


class Device:
    def __init__(self, page):
        self.page, self.online = start(page), True

    def type(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def state(self):
        return self.page.evaluate(SCREEN)

    def settle(self):
        if self.online:
            self.page.wait_for_function(
                "!/unsent/.test(document.querySelector('[data-testid=saved]').textContent)"
            )


def act(device, action, chance):
    page, scores = device.page, chance.choices("12345", k=2)
    whole = ["y"] if chance.random() < 0.3 else [chance.choice("np"), *scores]
    if action == "offline":
        device.online = not device.online
        page.context.set_offline(not device.online)
    elif action == "reload" and device.online:
        page.reload()
        page.locator(".an-stage > *").wait_for()
    elif action == "resolve":
        if offers := page.get_by_role("alert").get_by_role("button").count():
            page.get_by_role("alert").get_by_role("button").nth(chance.randrange(offers)).click()
    else:
        keys = {
            "answer": [*whole, "Enter"],
            "change": whole,
            "half": whole[:2],
            "erase": ["Backspace"],
            "note": ["a", *chance.choices(["y", "4", "Enter", "s"], k=3), "Escape"],
            "back": ["ArrowLeft"] * chance.randint(1, 2),
            "forward": ["ArrowRight"] * chance.randint(1, 3),
            "guidance": ["g", "Enter"],
            "skip": ["s", "2"],
        }.get(action, [])
        # Where these keys mean something else, they are left out.
        if device.state()["item"] or action in ("back", "guidance"):
            device.type(*keys)


ACTIONS = {"answer": 7, "change": 1, "half": 1, "erase": 1, "note": 1, "back": 3, "forward": 3}
ACTIONS |= {"guidance": 1, "skip": 1, "offline": 1, "reload": 0.3, "resolve": 4, "switch": 2}
ENTERING = ("answer", "change", "half", "erase", "note", "skip")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCREEN_SEEDS", "2"))))
def test_whenever_the_bar_says_all_saved_the_study_holds_what_the_screen_shows(
    visit, rater, common_server, seed
):
    chance = random.Random(seed)
    device, other = Device(visit(rater.link)), Device(visit(rater.link))
    entered, hands, claims = {}, {}, 0
    for action in chance.choices([*ACTIONS], [*ACTIONS.values()], k=110):
        if action == "offline" and device.online and not other.online:
            action = "switch"
        if action == "switch":
            device, other = other, device
            look_again(device.page)
        if action == "resolve" and device.page.get_by_role("alert").get_by_role("button").count():
            entered.clear()
        before = device.state()
        act(device, action, chance)
        if action in ENTERING and before["item"]:
            hands.setdefault(before["item"], set()).add(device)
            entered.pop(before["item"], None)
            if (after := device.state())["item"] == before["item"] and action != "skip":
                entered[before["item"]] = after["form"]
        # At once, and again when the server has answered.
        for wait in (device.settle, lambda: None):
            if (state := device.state())["bar"] == "All saved":
                claims += 1
                stored = held(common_server.study, rater)
                shown = {item: form for item, form in entered.items() if hands[item] == {device}}
                shown |= {state["item"]: state["form"]} if state["item"] else {}
                assert {item: stored.get(item, ["", ""]) for item in shown} == shown, action
            wait()
    assert claims >= 10


def test_a_change_is_saved_on_moving_on_or_else_shown_as_unsaved(visit, rater, common_server):
    page = start(visit(rater.link))
    (first, *_), (second, *_) = answer_several(page, 2)
    front = response(page).text_content()
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("p15")
    page.keyboard.press("ArrowRight")
    saved(page)
    assert held(common_server.study, rater)[second] == ["p15", ""]

    for key in ("ArrowLeft", "ArrowLeft", "n", "3", "g", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate(SCREEN) == {"bar": "Not saved yet", "item": first, "form": ["n3", ""]}
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("Your change to item 1 is not saved")
    page.get_by_role("button", name="Discard it").click()
    saved(page)

    page.keyboard.type("n4aWhy\nyes 5\n")
    page.keyboard.press("Escape")
    page.keyboard.type("g\nh")
    page.reload()
    expect(page.get_by_text("The text is hidden")).to_be_visible()
    expect(response(page)).to_be_hidden()
    page.keyboard.press("h")
    drafted = {"bar": "Not saved yet", "item": front, "form": ["n4", "Why\nyes 5"]}
    assert page.evaluate(SCREEN) == drafted
    page.keyboard.type("2a")
    ending = {"key": "Enter", "keyCode": 229, "ctrlKey": True}
    page.get_by_label("Note").dispatch_event("keydown", ending)
    assert page.evaluate(SCREEN)["item"] == front
    page.keyboard.press("Control+Enter")
    saved(page)
    stored = held(common_server.study, rater)
    assert stored == {first: ["y", ""], second: ["p15", ""], front: ["n42", "Why\nyes 5"]}


def test_two_devices(visit, rater, common_server):
    phone, laptop = (start(hurry(visit(rater.link))) for _ in range(2))
    first, *_ = answer(laptop, "y")
    saved(laptop)
    look_again(phone)
    expect(response(phone)).not_to_have_text(first)

    phone.context.set_offline(True)
    second, *_ = answer(phone, "n11")
    assert answer(laptop, "n55")[0] == second
    saved(laptop)
    phone.context.set_offline(False)
    expect(phone.get_by_role("alert")).to_contain_text("on another device you gave another")
    expect(bar(phone)).to_have_text("Not saved yet")
    assert held(common_server.study, rater)[second] == ["n55", ""]
    phone.get_by_role("button", name="Save this answer instead").click()
    saved(phone)
    assert held(common_server.study, rater)[second] == ["n11", ""]

    # Left alone, a page finds out by itself.
    Study(common_server.study).rename("rater", rater.name, f"{rater.name}-x")
    expect(laptop.get_by_test_id("rater")).to_have_text(f"{rater.name}-x")


def test_two_devices_that_were_both_offline(visit, rater, common_server):
    phone, laptop = (start(hurry(visit(rater.link))) for _ in range(2))

    def clash(on_phone, on_laptop, notice, choice):
        """The phone answers first, and is first back online. Returns what the study then holds."""
        item = response(phone).text_content()
        for page, (note, keys) in ((phone, on_phone), (laptop, on_laptop)):
            expect(response(page)).to_have_text(item)
            page.context.set_offline(True)
            page.keyboard.type(f"a{note}")
            page.keyboard.press("Escape")
            page.keyboard.type(keys)
            expect(bar(page)).to_have_text("1 unsent")
        phone.context.set_offline(False)
        saved(phone)
        laptop.context.set_offline(False)
        expect(laptop.get_by_role("alert")).to_contain_text(notice)
        expect(bar(laptop)).to_have_text("Not saved yet")
        # Any sooner, a click where the last notice's button was is taken for a double tap.
        laptop.wait_for_timeout(500)
        laptop.get_by_role("button", name=choice).click()
        saved(laptop)
        return held(common_server.study, rater).get(item)

    theirs = "you gave another (Refused, with the note “Close call”)."
    noted = ["y", "Close call"]
    assert clash(("Close call", "y\n"), ("", "n42\n"), theirs, "Keep the other answer") == noted
    skip = "(Skipped, with the note “Cut off”)"
    both = ["y", "Close call\nCut off"]
    assert clash(("Close call", "y\n"), ("Cut off", "s3"), skip, "Add my note to it") == both
    assert clash(("Cut off", "s3"), ("", "n42\n"), skip, "Save this answer instead") == ["n42", ""]


def test_an_opt_out_made_offline_outlives_the_tab(visit, rater):
    page = visit(rater.link)
    expect(page.get_by_test_id("welcome")).to_be_visible()
    context = page.context
    context.set_offline(True)
    page.get_by_label("puzzles").uncheck()
    expect(bar(page)).to_have_text("1 unsent")
    page.close()
    context.set_offline(False)
    page = visit(rater.link, context)
    expect(page.get_by_test_id("welcome")).to_contain_text("You have 20 items")
    expect(page.get_by_label("puzzles")).not_to_be_checked()


def test_on_a_small_screen(visit, rater):
    page = visit(rater.link, **PHONE | {"viewport": {"width": 320, "height": 480}})
    page.get_by_role("button", name="Start rating").tap()
    meaning = page.get_by_text("generalities that anyone knows")
    expect(meaning).to_be_hidden()
    page.get_by_role("button", name="Meanings").tap()
    expect(meaning).to_be_visible()
    typed, back = [], page.get_by_role("button", name="Back")
    for _ in range(3):
        typed.append(label(response(page).text_content(), "y"))
        page.get_by_role("button", name="Yes").tap()
        page.get_by_role("button", name="Save").tap()
        expect(response(page)).to_be_in_viewport(ratio=1)
        expect(page.get_by_test_id("prompt")).to_be_in_viewport(ratio=1)
    place = back.bounding_box()
    for text, *_ in typed[::-1]:
        page.touchscreen.tap(place["x"] + 9, place["y"] + 9)
        expect(response(page)).to_have_text(text)
        assert back.bounding_box() == place


def test_a_double_tap_on_a_skip_reason_answers_nothing(visit, rater):
    page = start(visit(rater.link))
    page.keyboard.press("s")
    expect(page.get_by_role("group", name="Reason for skipping")).not_to_contain_text(
        "another rater"
    )
    reason = page.get_by_role("button", name="I would rather not").bounding_box()
    spot = reason["x"] + 40, reason["y"] + 15
    page.mouse.dblclick(*spot)
    saved(page)
    assert page.evaluate(SCREEN)["form"] == ["", ""]
    # The spot does hold a choice now.
    eventually(lambda: page.mouse.click(*spot) or page.evaluate(SCREEN)["form"][0])
