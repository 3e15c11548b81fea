"""Labelling until it is decided, on the Sample page and on the rating screen."""

from playwright.sync_api import expect

from tests.analysis.campaign.test_campaign import label_to_the_end, perfect
from tests.rating.studies import stored_labels
from tests.studies import label_truthfully, study_of
from tests.ui.screen import response, saved, start

# Answers truthfully, without the cost of a call from Python for each key. It stops after `most`
# items or at a page with no item, and fails if it is told that more have come after a pause.
RATE = """async (most) => {
  const find = (id) => document.querySelector(`[data-testid=${id}]`);
  const frame = () => new Promise(requestAnimationFrame);
  for (let done = 0; done < most; ) {
    await frame();
    if (find("more")) throw new Error("The rater was kept waiting.");
    if (find("finish") || find("pause")) return;
    const text = find("response")?.textContent;
    if (!text) continue;
    for (const key of [...(text.split("-").at(-1) % 5 ? "y" : "n55"), "Enter"]) {
      document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    }
    done += 1;
  }
}"""


def test_two_raters_label_until_it_stops_with_a_restart_between(tmp_path, serve, visit):
    study = study_of(tmp_path, perfect(200))
    study.set(tolerance=0.1)
    study.sample(16, until_decided=True, budget=90)
    server = serve(study.path, fresh=True)
    quick, slow = (start(visit(link)) for link in server.invite("rater-a", "rater-b").values())
    expect(quick.get_by_test_id("progress")).to_have_text("0 of at most 90")
    quick.evaluate(RATE, 20)
    saved(quick)
    expect(response(quick)).to_be_visible()

    server.kill()
    slow.evaluate(RATE, 5)
    server.start()
    saved(slow)
    quick.evaluate(RATE, 90)
    expect(quick.get_by_test_id("pause")).to_contain_text("Nothing for now")
    slow.evaluate(RATE, 90)
    for page in (slow, quick):
        expect(page.get_by_test_id("finish")).to_contain_text("All done")
    size = study.status().sampled
    assert 20 < size < 90
    assert [len(stored_labels(study.path, name)) for name in ("rater-a", "rater-b")] == [size] * 2
    assert study.check()


def test_the_sample_page_begins_it_stops_it_and_raises_its_budget(tmp_path, lead_of):
    study = study_of(tmp_path, perfect())
    lead = lead_of(study.path, "sample").fill("Items to draw", "20")
    lead.tick("Go on until it is decided").fill("Budget: the most items in all", "40")
    assert "Drew 20 items" in lead.press("Label until it is decided").text
    label_to_the_end(study)
    assert "To go on past 40 items, use “Change the budget”." in lead.open("sample").text

    lead.fill("Budget", "300").press("Change the budget")
    label_truthfully(study)
    assert lead.open("sample").title == "Labelling until it is decided"
    for words in ("of at most 300 items", "j, on 20 items", "j, now", "It will likely take"):
        assert words in lead.text
    assert "You stopped it" in lead.press("Stop drawing").text
    assert "Stop drawing" not in lead.buttons
