"""A rating tab that outlives its study's return to a backup."""

from playwright.sync_api import expect

from annotator import Study
from tests.rating.studies import add_items, draw, make_study, numbered, put_back, stored_labels
from tests.ui.screen import answer, answer_several, saved, start
from tests.ui.test_all_saved import look_again
from tests.ui.test_durability import Line, unsent

WHY = "restored from a backup"


def test_lost_items_come_again_and_unsent_answers_are_saved(visit, serve, new_context, tmp_path):
    server = serve(make_study(tmp_path, numbered(6), raters=1))
    link, backup = server.invite("rater-a")["rater-a"], tmp_path / "backup.db"
    Study(server.study).backup(backup)
    line = Line(new_context())
    page = start(visit(link, line.context))
    lost = answer_several(page, 2)
    saved(page)
    line.state = "cut"
    typed = answer_several(page, 2)
    unsent(page, 2)
    put_back(backup, server.study)
    line.state = "open"
    look_again(page)

    expect(page.get_by_test_id("progress")).to_have_text("2 of 6")
    expect(page.get_by_role("alert")).to_contain_text(WHY)
    assert stored_labels(server.study, "rater-a") == typed
    expect(page.get_by_text("Item 3", exact=True)).to_be_visible()
    typed += answer_several(page, 4)
    expect(page.get_by_test_id("finish")).to_contain_text("You answered 6 items")
    assert stored_labels(server.study, "rater-a") == typed
    assert len({text for text, *_ in typed}) == 6
    assert {text for text, *_ in lost} < {text for text, *_ in typed[2:]}

    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("alert")).to_be_empty()
    put_back(backup, server.study)
    look_again(page)
    expect(page.get_by_test_id("more")).to_contain_text("6 more items")
    expect(page.get_by_role("alert")).to_contain_text(WHY)
    expect(page.get_by_test_id("saved")).to_be_empty()


def test_a_reloaded_tab_and_a_backup_from_before_the_draw(visit, serve, new_context, tmp_path):
    study, backup = tmp_path / "study.db", tmp_path / "backup.db"
    add_items(study, numbered(6))
    server = serve(study)
    link = server.invite("rater-a")["rater-a"]
    Study(study).backup(backup)
    draw(study)
    line = Line(new_context())
    page = visit(link, line.context)
    page.get_by_label("puzzles").uncheck()
    answer(start(page), "y")
    saved(page)
    line.state = "cut"
    waiting = answer(page, "n42")
    put_back(backup, study)
    page.reload()
    line.state = "open"
    expect(page.get_by_role("alert")).to_contain_text("1 answer could not be saved")
    expect(page.get_by_role("alert")).to_contain_text(WHY)
    expect(page.get_by_test_id("saved")).to_have_text("Not saved yet")

    draw(study)
    look_again(page)
    saved(page)
    assert stored_labels(study, "rater-a") == [waiting]
    expect(page.get_by_test_id("more")).to_contain_text("3 more items")  # No puzzles.
