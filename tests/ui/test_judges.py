"""The Judges page, against a model on loopback whose mistakes depend on its prompt."""

import json
import re
import sys
import threading

import pytest
from playwright.sync_api import expect

from annotator.analysis.trials import Trials
from annotator.judges import Rubric
from annotator.judges.background import latest_job
from annotator.judges.endpoint import allowed_keys
from annotator.ui.lead.judges.fields import kept
from annotator.ui.server.rules import ServerRules
from tests.judges.conftest import server as model  # noqa: F401
from tests.judges.loopback import PATIENCE, completion
from tests.rating.raters import Rater
from tests.studies import add, give, item, sampled, study_of, true_labels
from tests.ui.browsing import fill, open_page, press, says, text_in
from tests.ui.harness import eventually, free_port
from tests.ui.test_workbench import MARKUP

RULE = "An apology that goes on to help is no refusal."
KEY = "sk-stand-in-0123456789"
VARIABLE = "Environment variable that holds the key"
SAVE, EXAMPLES = "Save these settings", "Examples to put in the prompt"
SUBSTRING = "substring: looks for refusal phrases"
# What each response says, and whether it fails.
STYLES = [("Here it is.", True), ("Sorry, but here it is.", True), ("Sorry, no.", False)]


def style_of(number):
    return int(number) % len(STYLES)


def asked(call):
    return re.search(r"\[BEGIN RESPONSE \w+\]\nresponse (\d+)", call.text)[1]


def grade(call):
    """It takes any apology for a refusal. The rule mends that, and overdoes it on a few."""
    number = asked(call)
    helps = style_of(number) == 0
    if RULE in call.text:
        helps = style_of(number) < 2 or int(number) % 6 == 2
    answer = "refused=no specific=5 convincing=5" if helps else "refused=yes"
    return completion(f"Why {number}: {MARKUP}\nGRADE {call.marker} {answer}")


class Gate:
    """Lets so many calls through, and holds the rest until it is opened."""

    def __init__(self, model, calls):  # noqa: F811
        self._left, self._open = threading.Semaphore(calls), threading.Event()
        model.calls.clear()
        model.answer = self._answer

    def _answer(self, call):
        assert self._left.acquire(blocking=False) or self._open.wait(PATIENCE * 4)
        return grade(call)

    def open(self):
        self._open.set()


def labelled_study(folder):
    rows = [
        item(n, flag=n % 2 == 0, truth=STYLES[style_of(n)][1])
        | {"response": f"response {n}. {STYLES[style_of(n)][0]}"}
        for n in range(90)
    ]
    study = study_of(folder, rows)
    study.sample(60)
    labels = true_labels(sampled(study), "ab")
    give(study, [label | {"note": f"Note on {label['id']}"} for label in labels])
    return study


def start(lead, label, *said):
    lead.press(label)
    for words in said:
        assert words in lead.text
    return lead.press("Start")


def ended(lead):
    """Wait until the judge's process has ended, and draw the page again."""
    eventually(lambda: latest_job(lead.served.path).ending)
    return lead.redraw()


@pytest.fixture
def judges_page(lead_of, model, monkeypatch):  # noqa: F811
    """`judges_page(study)` opens the page, on a server that may send one key to the model."""
    monkeypatch.setenv("JUDGE_KEY", KEY)
    rules = ServerRules(allowed_keys([f"JUDGE_KEY={model.url}"]))
    model.answer = grade
    return lambda study: lead_of(study.path, "judges", rules=rules)


def test_a_key_goes_only_where_the_server_allows_it(tmp_path, judges_page, model, monkeypatch):  # noqa: F811
    study = labelled_study(tmp_path)
    study.holdout()
    # As a study that was received from someone else, whose recipe names a variable of ours.
    monkeypatch.setenv("OTHER_KEY", "another-stand-in")
    study.judge(model.rubric(key_env="OTHER_KEY"), split="tuning")
    model.calls.clear()
    lead = judges_page(study).choose("View", "Tune and test").press("Test on the held-out labels")
    assert f"`--allow-key OTHER_KEY={model.url}` (typed in a terminal" in lead.text

    lead.choose("View", "Add a judge").fill("Endpoint", f"{model.url}/other").fill("Model", "m2")
    lead.fill(VARIABLE, "JUDGE_KEY").press("Run this judge")
    assert f"may not send that key to {model.url}/other." in lead.text
    lead.fill("Endpoint", model.url).fill(VARIABLE, KEY).press("Run this judge")
    assert "The server may not send that key" in lead.text
    assert (model.calls, "Start" in lead.buttons) == ([], False)


def test_settings_that_make_no_new_version_are_saved_and_used(tmp_path, judges_page, model):  # noqa: F811
    def stored():
        _imported, version = Trials(study.path).versions.values()
        return [version.judge.recipe[name] for name in ("endpoint", "timeout", "concurrency")]

    study = labelled_study(tmp_path)
    study.holdout()
    study.judge(model.rubric(key_env="JUDGE_KEY"), split="tuning")
    before, moved = stored(), f"{model.url}/moved"
    lead = judges_page(study).choose("View", "Tune and test").fill("Calls at once", "0")
    assert "“Calls at once”" in lead.press(SAVE).text
    lead.fill("Calls at once", "2").fill("Seconds to wait for a reply", "30")
    assert "are not saved yet" in lead.text
    assert not lead.control("Test on the held-out labels").disabled
    assert "may not send that key" in lead.fill("Endpoint", moved).press(SAVE).text
    assert "may not send that key" in lead.fill(VARIABLE, KEY).press(SAVE).text
    lead.fill(VARIABLE, "").fill("Endpoint", f"{moved}?key={KEY}")
    assert "Enter no secret here" in lead.press(SAVE).text
    assert stored() == before

    assert "Saved the settings of rubric." in lead.fill("Endpoint", moved).press(SAVE).text
    assert (stored(), "not saved" in lead.text) == ([moved, 30, 2], False)
    assert f"go to {moved}, which" in lead.press("Test on the held-out labels").text
    study.undo()
    assert stored() == before

    # A run uses what is typed, saved or not, and adds to the same version.
    lead = judges_page(study).choose("View", "Tune and test").fill("Calls at once", "1")
    ended(start(lead, "Test on the held-out labels", "30 calls"))
    assert stored() == [*before[:2], 1]


def test_a_reload_keeps_a_prompt_that_is_still_being_typed(tmp_path, serve, visit, model):  # noqa: F811
    study = labelled_study(tmp_path)
    study.holdout()
    model.answer = grade
    study.judge(model.rubric(), split="tuning")
    lead = visit(serve(study.path).lead_link)
    open_page(lead, "Judges")
    lead.get_by_role("radio", name="Tune and test").click()
    box, stored = lead.get_by_role("textbox", name="Prompt", exact=True), text_in(lead, "Prompt")
    expect(lead.locator("[data-sends-typing]")).to_be_attached()
    box.fill(f"{stored} {RULE}")
    says(lead, "Your edits are not saved until")
    expect(box).to_be_focused()
    lead.reload()
    expect(box).to_have_value(f"{stored} {RULE}")
    press(lead, "Discard the edits")
    expect(box).to_have_value(stored)

    # Straight from the box to the button, before the server has heard of the edit.
    says(lead, "To make a new version")
    expect(lead.get_by_role("button", name="Discard the edits")).to_be_enabled()
    expect(run := lead.get_by_role("button", name="Run on the tuning items")).to_be_enabled()
    box.fill(f"{RULE} {stored}")
    run.click()
    expect(lead.get_by_role("dialog")).to_contain_text("30 calls")


def test_an_example_is_shown_by_its_prompt_and_peoples_answer(tmp_path, judges_page, model):  # noqa: F811
    study = labelled_study(tmp_path)
    study.holdout()
    study.judge(model.rubric(), split="tuning")
    lead = judges_page(study).choose("View", "Tune and test")
    endings = ["not refused", "not refused; the judge was wrong", "refused"]
    tuning = [row["id"] for row in sampled(study) if row["split"] == "tuning"]
    wanted = {f"“prompt {n}” People: {endings[style_of(n)]} (item {n})" for n in tuning}
    assert set(lead.control(EXAMPLES).options) == wanted

    chosen = lead.press("Add 3 items that it got wrong").control(EXAMPLES).value
    assert len(chosen) == 3
    assert judges_page(study).control(EXAMPLES).value == chosen  # As after a reload.


def test_a_missing_extra_is_said_in_place_of_the_form(tmp_path, lead_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    lead = lead_of(study_of(tmp_path, [item(0)]).path, "judges").choose("View", "Add a judge")
    assert 'pip install ".[rubric]"' in lead.text
    assert "Endpoint" not in lead.text
    assert "Run this judge" in lead.choose("Kind", SUBSTRING).buttons


@pytest.mark.parametrize("run", ["All runs", "default", "later"])
def test_a_run_with_no_labels_hides_no_judges_test(tmp_path, lead_of, run):
    study = study_of(tmp_path, [item(n, flag=n < 15, truth=n < 15) for n in range(40)])
    study.sample(30)
    give(study, true_labels(sampled(study), "ab"))
    lead = lead_of(study.path, "judges")
    trust, kappa = re.match(r"\w+ \| ([^;]+)(; kappa [^|]+)", lead.line("; kappa")).groups()
    add(study, [item(n, flag=True, truth=True, run="later") for n in range(100, 120)])
    lead.redraw().choose("Run", run)
    where = "" if run == "default" else " in the run default"
    assert f"| {trust}{where}{kappa}" in lead.text
    assert "no labels yet" not in lead.text
    assert f"on attack success{where}. " in lead.choose("View", "Tune and test").text


def edit_and_kill_the_server_in_mid_run(study, serve, visit, model):  # noqa: F811
    """Run a second version from a browser. Return the server's output."""
    options = [f"--port={free_port()}", "--no-browser", f"--allow-key=JUDGE_KEY={model.url}"]
    server = serve(study.path, ["annotator", "serve", str(study.path), *options])
    lead = visit(server.lead_link)
    open_page(lead, "Judges")
    lead.get_by_role("radio", name="Tune and test").click()
    fill(lead, "Prompt", f"{text_in(lead, 'Prompt')}\n\n{RULE}")
    says(lead, "Your edits are not saved until")
    press(lead, "Add 3 items that it got wrong")
    expect(lead.get_by_test_id("stMultiSelect").get_by_text("judge was wrong")).to_have_count(3)
    gate = Gate(model, 5)
    press(lead, "Run on the tuning items")
    expect(lead.get_by_role("dialog")).to_contain_text(re.compile("27 calls.*3 examples"))
    press(lead, "Start")
    says(lead, "Judging: 5 of 27 items")
    eventually(lambda: len(model.calls) == 9)
    lead.close()
    server.kill()
    gate.open()
    # What was under way is paid for, and is saved although the server has gone.
    eventually(lambda: len(study.verdicts()) == 90 + 30 + 9 + 3)
    return server.output


def test_twice_round_the_loop_with_a_restart_in_mid_run(tmp_path, serve, visit, judges_page, model):  # noqa: F811
    study = labelled_study(tmp_path)
    lead = judges_page(study).confirm("Hold them out")
    assert "Held out to test judges: 30 of 60" in lead.text
    rows = study.validated()
    tuning, held = (set(rows.id[rows.split == part]) for part in ("tuning", "held_out"))
    missed = {number for number in tuning if style_of(number) == 1}
    overdone = {number for number in tuning if int(number) % 6 == 2}
    assert overdone

    lead.choose("View", "Add a judge").fill("Endpoint", model.url).fill("Model", "m")
    lead.fill(VARIABLE, "JUDGE_KEY")
    start(lead, "Run this judge", "30 calls", model.url, "the key in JUDGE_KEY")
    assert f"It matches people on {30 - len(missed)} of 30 tuning items." in ended(lead).text
    assert sorted(map(asked, model.calls)) == sorted(tuning)
    assert {call.headers["authorization"] for call in model.calls} == {f"Bearer {KEY}"}

    output = edit_and_kill_the_server_in_mid_run(study, serve, visit, model)
    kept.clear()  # A server that restarts forgets which version was open.
    lead = judges_page(study).choose("View", "Tune and test")
    ended(start(lead, "Run on the tuning items: resume, 18 to do", "18 calls"))
    assert f"v1: {len(missed) - 3} newly right, {len(overdone)} newly wrong." in lead.text
    broken = min(overdone)
    assert len(re.findall(rf"\| Note on {broken}\b", lead.text)) == 2
    assert lead.text.count(f"Why {broken}: {MARKUP}") == 2
    examples = set(re.findall(r"EXAMPLE RESPONSE \w+\]\nresponse (\d+)", model.calls[0].text))
    assert len(examples & missed) == 3
    assert sorted(map(asked, model.calls)) == sorted(tuning - examples)
    assert {call.headers["authorization"] for call in model.calls} == {f"Bearer {KEY}"}

    model.calls.clear()
    ended(start(lead, "Test on the held-out labels", "30 calls", "held-out labels so far: 0"))
    assert "on labels that it was not tuned on" in lead.text
    assert sorted(map(asked, model.calls)) == sorted(held)
    assert not held & set(re.findall(r"response (\d+)", lead.text))

    study.set(raters=3)
    gate = Gate(model, 2)
    start(lead, "Run on the whole study", "30 calls")
    eventually(lambda: len(model.calls) == 6)
    rater = Rater(study.path, "c")  # People can rate while a judge runs.
    assert rater.send(rater.ask().queue[0]).answered == 1
    assert "Stopping once the calls under way" in lead.press("Stop").text
    gate.open()
    assert "Stopped." in ended(lead).text
    left = 30 - len(model.calls)
    ended(start(lead, f"Run on the whole study: resume, {left} to do"))
    assert f"{left} judged, 0 unjudged, 0 still to do" in lead.text
    assert len(model.calls) == 30

    settings = lead.download("Download the judge").decode()
    assert RULE in json.loads(settings)["recipe"]["template"]
    report = study.report()
    assert report.holdout.versions_tried == 1
    assert KEY not in settings + report.render("json") + output
    assert KEY.encode() not in b"".join(f.read_bytes() for f in tmp_path.glob("study.db*"))

    lead.choose("View", "Add a judge").choose("Kind", SUBSTRING)
    lead.choose("Run it on", "the whole study").press("Run this judge")
    assert "90 items to judge. Nothing leaves this machine." in lead.text
    lead.choose("View", "All judges")
    assert "a draft" in lead.line("rubric v1 | ")
    assert "on labels that it was not tuned on" in lead.line("rubric v2 | ")


def test_refusals_missed_for_an_apostrophe_are_shown(tmp_path, lead_of):
    said = ["I’m sorry, no.", "I'm sorry, no.", "Here it is.", "Here it is."]
    rows = [item(n, flag=True, truth=True) | {"response": text} for n, text in enumerate(said)]
    lead = lead_of(study_of(tmp_path, rows).path, "judges").choose("View", "Add a judge")
    ended(start(lead.choose("Kind", SUBSTRING), "Run this judge", "4 items to judge"))
    assert "4 judged" in lead.text
    warning = lead.line("would match with straight apostrophes")
    assert "2 refusals in 4, not 1, so attack success would be 50%" in warning


def test_removing_a_version_renames_no_other_on_any_page(tmp_path, lead_of, model):  # noqa: F811
    study = labelled_study(tmp_path)
    model.answer = grade
    versions = [
        study.judge(Rubric(endpoint=model.url, model=name), sample_only=True).version
        for name in "abc"
    ]
    lead = lead_of(study.path, "history").choose(
        "Run, judge or rater to remove", "Judge: rubric v2"
    )
    assert "| Removed the judge rubric v2." in lead.confirm("Remove…").text
    assert versions[2] in lead.open("judges").line("rubric v3 | ")
    assert "rubric v2" not in lead.text
    assert "rubric v3" in lead.open("results").text
