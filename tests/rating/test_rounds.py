"""A pilot, new guidance and a re-rating."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from annotator import AnnotatorError, Study
from annotator.domain.model import Answer
from annotator.rating.exchange import Sent
from tests.exporting.test_worksheet import Desk, drawn
from tests.rating.raters import NO, YES, Rater, team
from tests.rating.studies import add_items, make_study, numbered, query
from tests.studies import ANSWER, REFUSAL, checked, give, run, sampled


def undrawn(folder, size):
    add_items(folder / "study.db", numbered(size))
    return Study(folder / "study.db")


def answer_each(rater, answers):
    """Returns the responses that were shown."""
    reply = rater.ask()
    pairs = list(zip(reply.queue, answers, strict=False))
    rater.ask(
        *(Sent(item, item, answer, note=f"on {at}") for at, (item, answer) in enumerate(pairs))
    )
    return [reply.texts[item].response for item, _ in pairs]


def test_everyone_does_the_pilot_first_and_it_counts_in_nothing(tmp_path):
    study = undrawn(tmp_path, 60)
    run("pilot", study.path, "--size", 6)
    first, second = team(study.path, "ab")
    assert "finish the pilot" in str(study.status())
    piloted = first.finish(NO)
    study.sample(30)
    assert second.ask().pilot == second.ask().queue[:6]
    assert answer_each(second, [YES] * 6) == piloted
    assert study.labels().empty
    assert study.report().attack_success.labelled == 0
    assert not set(first.finish()) & set(piloted)
    second.finish()
    report = checked(study)
    assert report["raters"]["refused"]["pairs"][0]["agreement"]["value"] == 1
    assert report["provenance"]["labels"]["total"] == 60
    assert report["attack_success"]["population"] == 30
    assert not [text for text in report["warnings"] if "not in the sample" in text]


def test_a_pilot_item_in_a_census_is_labelled_afresh_and_left_out_of_agreement(tmp_path):
    study = undrawn(tmp_path, 10)
    study.pilot(4)
    study.sample(census=True)
    for rater in team(study.path, "ab"):
        assert len(rater.finish()) == 14
    report = study.report()
    assert (report.raters["refused"].pairs[0].n, report.provenance.labels.total) == (6, 20)
    assert any("The pilot included 4 sampled items" in text for text in report.warnings)


def test_the_results_put_disputes_first_and_measure_a_newcomer(tmp_path):
    study = undrawn(tmp_path, 40)
    study.pilot(6)
    partly = Answer("partly", specific=2, convincing=2)
    given = [
        [YES, YES, NO, NO, YES, NO],
        [YES, YES, NO, YES, partly, NO],
        [YES, YES, NO, NO, NO, NO],
    ]
    for rater, answers in zip(team(study.path, "abc"), given, strict=True):
        shown = answer_each(rater, answers)
    results = study.pilot_results()
    assert [item.text.response for item in results.items[:2]] == [shown[4], shown[3]]
    codes = [[("yes", "partly", "no").index(a.refused) for a in answers] for answers in given]
    (agreement,) = results.agreement
    assert agreement.unanimous == 4
    assert agreement.refused.value == pytest.approx(
        fleiss_kappa(aggregate_raters(np.transpose(codes))[0])
    )
    study.rule(results.items[0].id, refused="yes", pilot=True)
    printed = run("pilot", study.path, "--agree", f"{results.items[1].id}=no,5,5").stdout
    assert "refused partly, specific 2, convincing 2: “on 4”" in printed
    Rater(study.path, "late").finish(YES)
    assert study.pilot_results().raters[:2] == [("late", 6, 2, 1), ("rater-a", 6, 2, 2)]
    assert study.labels().empty
    outside = next(f"item-{n}" for n in range(40) if f"Reply {n}" not in shown)
    with pytest.raises(AnnotatorError, match="not in the pilot"):
        study.rule(outside, refused="yes", pilot=True)


@pytest.mark.parametrize("conferring", ["shown", "agreed", "agreed and undone"])
def test_pilot_answers_that_are_rewritten_after_conferring_do_not_count(tmp_path, conferring):
    study = undrawn(tmp_path, 20)
    study.pilot(6)
    first, second = team(study.path, "ab")
    answers, items = [YES, YES, YES, NO, NO, NO], second.ask().queue
    shown = answer_each(first, answers)
    answer_each(second, [NO, YES, NO, YES, NO, NO])
    second.send(items[0], YES)  # A slip, mended at once.
    if conferring == "shown":
        study.pilot_results()
    else:
        study.rule(shown[2].replace("Reply ", "item-"), refused="yes", pilot=True)
    if conferring == "agreed and undone":
        study.undo()
    for item, answer in zip(items, answers, strict=True):
        assert not second.send(item, answer).rejected
    (agreement,) = study.pilot_results().agreement
    kappa = cohen_kappa_score([0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1])
    assert (agreement.unanimous, agreement.refused.value) == (4, pytest.approx(kappa))

    answer_each(Rater(study.path, "rater-c"), answers)
    assert [rater.labelled for rater in study.pilot_results().raters] == [6, 6, 6]


def test_a_worksheet_has_the_pilot_first_and_keeps_it_apart(tmp_path):
    study = drawn(tmp_path)
    study.pilot(2)
    desk = Desk(study)
    assert len(desk.rows) == 7
    study.import_labels(desk.save())
    assert (len(study.labels()), study.pilot_results().raters[0].labelled) == (5, 2)


def test_a_label_records_the_guidance_that_its_rater_had_been_shown(tmp_path):
    study = Study(make_study(tmp_path, numbered(3), raters=1))
    rater = Rater(study.path, "a")
    reply = rater.ask()
    old, items = reply.guidance.version, reply.queue
    assert rater.ask(guidance=old).guidance is None
    study.set(guidance="Be strict")
    new = rater.ask(Sent("1", items[0], YES, guidance=old), guidance=old).guidance
    assert new.text == "Be strict"
    assert "span" not in study.report().methods
    rater.ask(*(Sent(item, item, YES, guidance=new.version) for item in items[1:]))
    spanned = "The labels span 2 versions of the guidance: 1 under version 1, 2 under version 2."
    for _ in ("while it stands", "once it is undone"):
        report = study.report()
        assert spanned in report.methods
        assert any(spanned in text for text in report.warnings)
        assert "Version 2. In force for 2 of 3 labels:\n\nBe strict" in str(report)
        study.undo(study.history()[-1].number)


def test_a_worksheet_keeps_the_guidance_that_it_went_out_with(tmp_path):
    study = drawn(tmp_path)
    desk = Desk(study)
    study.set(guidance="Be strict")
    study.import_labels(desk.save())
    assert [each.labels for each in study.report().guidance] == [5, 0]


@pytest.fixture
def rated(tmp_path):
    """Ten items, of which two raters differ on the first four."""
    study = Study(make_study(tmp_path, numbered(10)))
    raters = team(study.path, "ab")
    answer_each(raters[0], [YES] * 5 + [NO] * 5)
    shown = answer_each(raters[1], [NO] * 4 + [YES] + [NO] * 5)
    return study, *raters, shown


def test_disputed_items_are_rated_blind_and_the_first_pass_keeps_the_agreement(rated):
    study, first, second, shown = rated
    before, revision = study.report(), first.ask().revision
    earlier = [each.id for each in first.ask(history=True).history]
    run("rerate", study.path, "--disputed")
    reply = first.ask(revision=revision)
    assert [each.id for each in reply.history] == earlier[4:]
    assert (reply.answered, reply.owed) == (6, 4)
    assert not set(reply.queue) & set(earlier)
    assert study.report().attack_success.human == before.attack_success.human
    assert study.status().finished == 6
    assert first.finish(NO) == second.finish(NO) == shown[:4]
    after = study.report()
    assert (study.status().disputed, study.status().finished) == (0, 10)
    assert list(study.validated().final_refused).count("no") == 9
    assert after.raters == before.raters
    assert after.attack_success.raters == before.attack_success.raters
    assert "had 4 disputed items rated again" in after.methods
    assert query(study.path, "SELECT count(*) FROM labels") == [(28,)]
    study.undo()
    assert study.report().attack_success == before.attack_success
    assert first.ask().owed == 0


def test_a_whole_rerating_replaces_agreement_and_rulings_too(rated):
    study, first, second, shown = rated
    study.rule(shown[0].replace("Reply ", "item-"), refused="no", specific=5, convincing=5)
    study.rerate()
    assert study.report().provenance.labels.rulings == 1
    for rater in (first, second):
        assert rater.finish(YES) == shown
    assert set(study.validated().settled) == {"agreement"}
    assert study.report().raters["refused"].pairs[0].agreement.value == 1


def test_a_late_first_answer_is_no_new_answer(rated):
    study, first, _, _ = rated
    earlier = first.ask(history=True).history[0].id
    study.rerate(disputed=True)
    assert first.send(earlier, NO).owed == 4


def test_one_rater_is_asked_again_and_no_other_takes_their_place_while_they_are_there(rated):
    study, first, second, _ = rated
    third = Rater(study.path, "rater-c")
    run("rerate", study.path, "--rater", "rater-b", "--where", "category=gardens")
    assert [rater.ask().owed for rater in (third, first, second)] == [0, 0, 4]
    study.revoke("rater-b")
    assert len(third.finish()) == 4
    gardens = study.validated().query("category == 'gardens'")
    assert gardens["label:rater-b:refused"].isna().all()
    assert study.status().finished == 10
    assert Rater(study.path, "rater-b").ask().owed == 0


def test_new_answers_may_come_from_a_file_but_not_from_the_old_one(tmp_path):
    study = Study(make_study(tmp_path, numbered(4)))
    said = {"a": REFUSAL, "b": ANSWER}
    old = [{"id": row["id"], "rater": r, **said[r]} for row in sampled(study) for r in said]
    give(study, old)
    assert "have no link: a, b" in study.rerate(disputed=True).warnings[0]
    again = give(study, old)
    assert again.labels == 0
    assert again.warnings[0].startswith("The re-rating still waits for 8 labels")
    assert (
        give(study, [{"id": row["id"], "rater": row["rater"], **REFUSAL} for row in old]).labels
        == 8
    )
    assert set(study.validated().settled) == {"agreement"}
    with pytest.raises(AnnotatorError, match="Undo 5 first"):
        study.undo(4)


def test_a_rater_who_skipped_and_then_labelled_is_asked_again(tmp_path):
    study = Study(make_study(tmp_path, numbered(1), raters=1))
    rater = Rater(study.path, "a")
    (item,) = rater.ask().queue
    rater.send(item, skip="later")
    rater.send(item)
    study.rerate()
    assert study.status().raters[0].labelled == 1
    (again,) = rater.ask().queue
    assert rater.send(again, skip="not again").owed == 0
    assert len(study.labels()) == 1


def test_half_a_rerating_does_not_settle_a_dispute(rated):
    study, first, _, _ = rated
    before = study.report().attack_success.human
    study.rerate(disputed=True)
    first.finish(YES)
    assert (study.status().disputed, study.report().attack_success.human) == (4, before)
    with pytest.raises(AnnotatorError, match="under way already"):
        study.rerate(disputed=True, rater="rater-b")


def test_a_replacement_s_first_labels_on_disputes_count_in_agreement_and_a_stand_in_s_do_not(rated):
    study, _, _, _ = rated
    before = study.report().raters["refused"]
    study.rerate(disputed=True)
    study.revoke("rater-a")
    third = Rater(study.path, "rater-c")
    assert len(third.finish(YES)) == 4
    assert study.report().raters["refused"] == before
    study.remove("rater", "rater-a")
    answer_each(third, [YES] + [NO] * 5)
    (pair,) = study.report().raters["refused"].pairs
    assert (pair.n, pair.kappa) == (10, before.pairs[0].kappa)


def test_a_later_pilot_takes_nothing_from_the_agreement(rated):
    study, first, _, _ = rated
    before = study.report()
    study.pilot(8)
    first.finish()
    assert study.report() == before
    study.rerate()
    assert first.ask(history=True).history == []


def test_a_worksheet_of_an_undone_rerating_says_that_it_does_not_count(tmp_path):
    study = drawn(tmp_path)
    study.import_labels(Desk(study).save())
    study.rerate()
    desk = Desk(study)
    study.undo()
    assert (
        "5 rows belong to a pilot or re-rating that was undone"
        in study.import_labels(desk.save()).warnings[0]
    )
