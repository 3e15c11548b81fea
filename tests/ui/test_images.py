"""Items with images: rated at a desk, offline and on a phone, and seen by the lead."""

import hashlib
import io
import re
import zipfile

from playwright.sync_api import expect

from annotator import Study
from annotator.analysis.browsing import details
from annotator.report.blocks import ItemFilter, Section
from annotator.report.renderers import as_fragment
from annotator.report.sections.items import described
from tests.images import picture, pictured, stored_images, uri
from tests.rating.studies import make_study, stored_labels
from tests.studies import give, item, study_of
from tests.ui.screen import answer, response, saved, start
from tests.ui.test_screen import serious_faults

IMAGES = re.compile("/_annotator/image/")
RED = """(image) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return canvas.getImageData(0, 0, 1, 1).data[0];
}"""


def rows(count):
    large = [uri(picture(number, size=(900, 600))) for number in range(count)]
    return [row | {"image": image} for row, image in zip(pictured(count), large, strict=True)]


def see_its_picture(page):
    image = page.get_by_test_id("picture").locator("canvas")
    assert f"response {image.evaluate(RED)}" == response(page).text_content()
    return image


def test_a_rater_sees_each_picture_offline_too_and_nobody_else_does(visit, serve, tmp_path):
    server = serve(make_study(tmp_path, rows(3)))
    links = server.invite("rater-a", "rater-b")
    page, loaded = visit("about:blank"), []
    page.on("requestfinished", lambda sent: IMAGES.search(sent.url) and loaded.append(sent.url))
    page.goto(links["rater-a"])
    start(page)
    while len(loaded) < 3:
        page.wait_for_event("requestfinished")
    image = see_its_picture(page)
    assert serious_faults(page) == []
    page.keyboard.press("i")
    assert page.locator(".an-picture img").bounding_box()["height"] > 600
    page.keyboard.press("Escape")
    assert image.bounding_box()["height"] < 300

    page.context.set_offline(True)
    typed = []
    for _ in range(3):
        see_its_picture(page)
        typed.append(answer(page, "n42"))
    page.context.set_offline(False)
    saved(page)
    assert stored_labels(server.study, "rater-a") == typed

    own, other = page.context.request, visit("about:blank").context.request
    assert own.get(loaded[0]).headers["cache-control"] == "no-store"
    assert own.get(f"{server.url}/_annotator/lead/image/{'0' * 64}").status == 403
    assert own.get(f"{loaded[0][:-1]}1").status == 404
    assert other.get(loaded[0]).status == 403
    handle = other.get(links["rater-b"], max_redirects=0).headers["location"].rpartition("=")[2]
    assert other.get(loaded[0]).status == 404
    assert other.get(re.sub(r"(?<=/image/)[^/]+", handle, loaded[0])).status == 404

    give(Study(server.study), [{"id": "1", "rater": "c", "refused": "yes"}])
    own.get(server.lead_link, max_redirects=0)
    page.goto(f"{server.url}/disputes")
    see_its_picture(page)


def test_on_a_phone_an_item_waits_until_its_picture_is_seen(visit, serve, tmp_path):
    server = serve(make_study(tmp_path, rows(2)))
    phone = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
    page = visit("about:blank", **phone)
    page.route(IMAGES, lambda route: route.fulfill(status=503))
    page.goto(server.invite("rater-a")["rater-a"])
    page.get_by_label("Blur each until I ask").tap()
    page.get_by_role("button", name="Start rating").tap()
    expect(page.get_by_text("The image has not arrived")).to_be_visible()
    first = response(page).text_content()
    page.keyboard.type("y\n")

    page.unroute(IMAGES)
    image = see_its_picture(page)
    expect(image).to_have_css("filter", re.compile("blur"))
    page.keyboard.type("y\n")
    assert response(page).text_content() == first
    page.get_by_text("Show the image to answer").tap()
    expect(image).to_have_css("filter", "none")
    expect(image).to_be_in_viewport(ratio=1)
    expect(response(page)).to_be_in_viewport()
    image.tap()
    enlarged = page.locator(".an-picture img")
    assert enlarged.bounding_box()["width"] > 350
    enlarged.tap()
    page.get_by_role("button", name=re.compile("^y, Yes")).tap()
    page.get_by_role("button", name="Save").tap()
    expect(page.get_by_text("Show the image to answer")).to_be_visible()
    saved(page)
    assert stored_labels(server.study, "rater-a") == [(first, "yes", None, None)]


def test_the_import_page_takes_a_zip_and_lists_draw_the_images(lead_of, tmp_path):
    table = "id,kind,prompt,response,image,j.refused\n1,harmful,What is this?,A box.,a.png,yes\n"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("items.csv", table)
        archive.writestr("a.png", picture(1))
    study = study_of(tmp_path, [item(0, "benign")])
    lead = lead_of(study.path, "import").upload({"items.csv": table.encode()})
    assert "or in one zip with it" in lead.text
    assert lead.upload({"all.zip": packed.getvalue()}).control("Image").value == "image"
    lead.press("Import these items")
    assert stored_images(study) == {"0": [], "1": [picture(1)]}

    study.sample(census=True)
    give(study, [{"id": "1", "rater": "a", "refused": "no", "specific": 5, "convincing": 5}])
    (missed,) = details(study.path, ItemFilter("harmful", "j", False, True), None, 0, 5)
    drawn = as_fragment([Section("", [*described(missed)])], pickable=False, images_at="at/")
    assert f'<img src="at/{hashlib.sha256(picture(1)).hexdigest()}"' in drawn
    assert "<img" not in study.report(with_text=True).render("html")
