"""Crowded charts, measured as Chromium lays them out."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from annotator.domain.model import Estimate
from annotator.report.blocks import Beside, Curves, Intervals, Plane, Section
from annotator.report.renderers import as_html
from tests.studies import finished, population
from tests.ui.browsing import open_page

RUNS = [f"example-lab/assistant-70b-instruct-safety-tuned-checkpoint-{n:05}" for n in range(10)]
JUDGES = [f"guard_classifier_large_instruct_with_a_long_name_v{n}" for n in range(11)]
# Some are the same, most are near zero, and one is far off.
RATES = dict(
    zip(JUDGES, (0, 0, 0.01, 0.01, 0.011, 0.02, 0.025, 0.03, 0.04, 0.05, 0.9), strict=True)
)
STEPS = [1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000]

# The words and the marks of each figure, with their boxes.
MEASURE = """figures => figures.map(figure => {
    const boxes = selector => [...figure.querySelectorAll(selector)].map(part => {
        const { left, right, top, bottom } = part.getBoundingClientRect();
        const { fontSize, fill } = getComputedStyle(part);
        const { a, b } = part.getScreenCTM(), size = parseFloat(fontSize) * Math.hypot(a, b);
        return { words: part.textContent, left, right, top, bottom, size, fill };
    });
    return {
        labels: boxes("text:not([opacity='0'])"),
        marks: boxes(".concat_0_group .mark-symbol path"),
        grid: boxes(".role-axis-grid line"),
    };
})"""


def around(rate):
    return Estimate(rate, rate * 0.8, rate * 1.2, 100, "simulated")


def lines(rates):
    return {judge: [1 - (1 - rate) ** k for k in range(1, 12)] for judge, rate in rates.items()}


CHARTS = {
    "judges": Intervals("Judges", [("Attack success", around(0.01), RATES)]),
    "plane": Plane(
        "Plane",
        {"people": (around(0.01), around(0.01))},
        {judge: (rate, rate) for judge, rate in RATES.items()},
    ),
    "runs": Intervals("Runs", [(run, around(n / 1200), {}) for n, run in enumerate(RUNS)]),
    "twins": Plane("Twins", dict.fromkeys(RUNS, (around(0.002), around(0.003))), {}),
    "categories": Intervals("Categories", [(run, around(0.02), RATES) for run in RUNS]),
    "curves": Curves("Curves", STEPS, lines(RATES)),
}
NAMES = {"judges": JUDGES, "plane": JUDGES, "curves": JUDGES}


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_page() as page:
        page.set_content(as_html("Charts", [Section("", [Beside(list(CHARTS.values()))])]))
        yield page


def measured(page, width, media="screen"):
    page.set_viewport_size({"width": width, "height": 768})
    page.emulate_media(media=media)
    return dict(zip(CHARTS, page.locator("figure").evaluate_all(MEASURE), strict=True))


def overlapping(boxes):
    return [
        (a["words"], b["words"])
        for a, b in combinations(boxes, 2)
        if min(a["right"], b["right"]) > max(a["left"], b["left"])
        and min(a["bottom"], b["bottom"]) > max(a["top"], b["top"])
    ]


def middle(box):
    return (box["left"] + box["right"]) / 2


@pytest.mark.parametrize(
    ("width", "media", "smallest"),
    [(1366, "screen", 12), (390, "screen", 11), (672, "print", 8)],
)
def test_every_name_is_whole_and_nothing_collides(page, width, media, smallest):
    for name, chart in measured(page, width, media).items():
        labels = chart["labels"]
        for each in NAMES.get(name, RUNS):
            assert any(each in label["words"] for label in labels), name
        assert overlapping(labels) == overlapping(chart["marks"]) == [], name
        assert min(label["size"] for label in labels) >= smallest, name
        assert all(label["left"] >= 0 and label["right"] <= width for label in labels), name


def test_each_judge_has_a_mark_level_with_its_name_and_in_the_order_of_rates(page):
    chart = measured(page, 1366)["judges"]
    names = [label for label in chart["labels"] if label["words"] in JUDGES]
    people, *marks = chart["marks"]
    for name, mark in zip(names, marks, strict=True):
        assert name["top"] <= mark["top"] < mark["bottom"] <= name["bottom"]
    places = [middle(mark) for mark in marks]
    assert places == sorted(places)
    assert places[2] == pytest.approx(middle(people), abs=0.1)


def test_the_key_of_the_plane_leads_to_each_judges_mark(page):
    labels = measured(page, 390)["plane"]["labels"]
    entries = (re.match(r"(\d)\. ?(\w+):", label["words"]) for label in labels)
    key = {entry[2]: entry[1] for entry in entries if entry}
    places = {label["words"]: middle(label) for label in labels if label["words"].isdigit()}
    assert set(key.values()) == set(places)
    assert key[JUDGES[2]] == key[JUDGES[3]] == key["people"]
    zero, low, higher, far = (places[key[JUDGES[at]]] for at in (0, 2, 9, 10))
    assert zero < low < higher < far


def test_words_are_light_in_dark_mode(page):
    page.emulate_media(color_scheme="dark")
    fills = {label["fill"] for chart in measured(page, 1366).values() for label in chart["labels"]}
    page.emulate_media(color_scheme="light")
    assert fills == {"rgb(255, 255, 255)"}


def test_a_screen_reader_gets_each_figure_once_as_a_list(page):
    spoken = page.get_by_role("figure", name="Judges", exact=True).aria_snapshot()
    assert "Attack success: 1.0% (0.8–1.2%)" in spoken
    assert spoken.count(JUDGES[-1]) == 1
    assert f"{JUDGES[-1]} alone: 90.0%" in spoken


@pytest.mark.parametrize(("name", "share"), [("runs", 0.6), ("judges", 0.2), ("plane", 0.15)])
def test_rates_near_zero_are_spread_out(page, name, share):
    chart = measured(page, 1366)[name]
    *near_zero, _ = sorted(map(middle, chart["marks"]))
    width = max(line["right"] for line in chart["grid"]) - min(g["left"] for g in chart["grid"])
    assert near_zero[-1] - near_zero[0] > share * width


def test_the_page_draws_the_charts_and_saves_them(tmp_path, serve, visit):
    name = "<img src=x onerror=alert(1)>"
    rows = population(60) + population(30, kind="benign")
    study = finished(tmp_path, rows, 60)
    study.rename("judge", "j", name)
    lead = visit(serve(study.path).lead_link)
    open_page(lead, "Results")
    chart = lead.get_by_role("figure", name="What each judge says")
    chart.scroll_into_view_if_needed()
    expect(chart.locator("svg")).to_contain_text("onerror=alert(1)>")
    expect(chart.locator("img")).to_have_count(0)
    with lead.expect_download() as event:
        lead.get_by_role("button", name="SVG").click()
    assert event.value.suggested_filename == "study-what-each-judge-says-against-people.svg"
    assert "onerror=alert(1)&gt;" in event.value.path().read_text(encoding="utf-8")
