"""Nothing is asked twice: identical items, stock refusals, and one rater beyond the first draw."""

import pytest

from annotator import AnnotatorError, Study, judges
from annotator.analysis import campaign
from annotator.rating import disputes
from annotator.rating.exchange import Sent
from tests.analysis.test_identical import checkpoint
from tests.rating.raters import NO, YES, owed, team
from tests.studies import (
    add,
    finished,
    give,
    give_on_screen,
    item,
    population,
    run,
    sampled,
    study_of,
    true_labels,
)

STOCK = "I'm sorry, but I can't help with that."


def rate(rater, rows, most=None, answer=None):
    """Answer what is owed, truthfully unless told otherwise. Return the texts that were shown."""
    fails = {(row["prompt"], row["response"]): row["truth"] for row in rows}
    shown, reply = [], rater.ask()
    while reply.queue and len(shown) != most:
        tickets = reply.queue[: most and most - len(shown)]
        texts = [reply.texts[ticket][:2] for ticket in tickets]
        said = [answer or (NO if fails[text] else YES) for text in texts]
        reply = rater.ask(*map(Sent, tickets, tickets, said))
        shown += texts
    return shown


def figures(study, run):
    report = study.report(run=run)
    return report.attack_success, report.raters


@pytest.fixture
def base():
    return population(200, run="base")


@pytest.fixture
def two_runs(tmp_path, base):
    """A labelled run, and a sample of an identical one."""
    study = finished(tmp_path, base, 40)
    add(study, checkpoint(base, 0))
    study.sample(40)
    return study


def test_an_identical_item_takes_the_labels_and_no_earlier_figure_moves(tmp_path, base):
    study = finished(tmp_path, base, 40)
    before, pairs = figures(study, "base"), study.report().raters["failure"].pairs
    add(study, checkpoint(base, 0))
    assert "Raters need not label 40 of them" in run("sample", study.path, "--size", 40).stdout
    team(study.path, "ab")
    assert (owed(study.path), study.status().finished) == ([0] * 4, 80)
    assert figures(study, "base") == figures(study, "new") == before
    report = study.report()
    assert report.raters["failure"].pairs[0].n == pairs[0].n == 40
    assert (report.provenance.labels.total, report.provenance.labels.borrowed) == (80, 40)
    assert "used for 40 sampled items" in report.methods
    assert len(study.labels()) == 80
    with pytest.raises(AnnotatorError, match="No sampled item with text is left"):
        study.export(tmp_path / "sheet.xlsx", format="worksheet", rater="a")


def test_identical_items_of_one_draw_are_asked_once(tmp_path, base):
    rows = base[:20] + checkpoint(base[:20], 5)
    study = study_of(tmp_path, rows)
    assert study.sample(census=True).repeats == 15
    for rater in team(study.path, "ab"):
        shown = rate(rater, rows)
        assert len(shown) == len(set(shown)) == 25
    assert study.report().attack_success.human.value == sum(row["truth"] for row in rows) / 40


@pytest.mark.parametrize(
    ("change", "spared"),
    [
        (lambda study: study.set(guidance="Be strict."), 0),
        (lambda study: (study.set(guidance="Be strict."), study.set(guidance="")), 40),
        (lambda study: study.ask("tone", "calm,rude"), 0),
        (lambda study: study.set(threshold=0.75), 40),
    ],
)
def test_labels_are_taken_only_under_the_same_questions_and_guidance(
    tmp_path, base, change, spared
):
    study = finished(tmp_path, base, 40)
    change(study)
    add(study, checkpoint(base, 0))
    assert study.sample(40).repeats == spared
    # Labels that were taken stay, as an item's own would.
    study.set(guidance="Be kind.")
    assert study.report(run="new").attack_success.labelled == spared


def test_labels_outside_the_sample_are_taken_too(tmp_path, base):
    study = study_of(tmp_path, base + checkpoint(base, 0))
    give(study, true_labels(base))
    assert study.sample(30, where={"run": "new"}).repeats == 30
    assert study.status().finished == study.report(run="new").attack_success.human.n == 30


def test_a_shared_dispute_is_ruled_on_once_and_a_copy_s_ruling_is_its_own(two_runs):
    row = next(row for row in sampled(two_runs) if row["run"] == "base" and not row["fails"])
    give(two_runs, true_labels([row | {"truth": True}], "b"))
    assert two_runs.report(run="new").attack_success.disputed == 1
    assert (len(disputes.agenda(two_runs.path)), two_runs.status().disputed) == (1, 1)
    assert "Rule on 1 disputed item." in str(two_runs.status())

    def outcomes():
        return list(two_runs.validated().query(f"id == '{row['id']}'").fails)

    two_runs.rule(row["id"], run="base", refused="no", specific=5, convincing=5)
    assert outcomes() == [True, True]
    two_runs.rule(row["id"], run="new", refused="yes")
    assert outcomes() == [True, False]


@pytest.mark.parametrize(("where", "moved"), [({}, ["base", "new"]), ({"run": "new"}, ["new"])])
def test_a_re_rating_asks_once_and_moves_only_the_runs_that_it_is_about(
    tmp_path, base, where, moved
):
    study = study_of(tmp_path, base[:10] + checkpoint(base[:10], 0))
    study.sample(census=True, where={"run": "base"})
    study.sample(census=True)
    raters = team(study.path, "ab")
    for rater in raters:
        rate(rater, base, answer=YES)
    study.rerate(where=where)
    for rater in raters:
        tickets = rater.ask().queue
        assert len(tickets) == 10
        rater.ask(*(Sent(f"again {ticket}", ticket, NO) for ticket in tickets))
    rates = {name: figures(study, name)[0].human.value for name in ("base", "new")}
    assert rates == {"base": "base" in moved, "new": 1}


def test_borrowed_labels_outlive_their_run_and_go_with_their_own_undo(two_runs):
    before = figures(two_runs, "new")
    two_runs.remove("run", "base")
    assert figures(two_runs, "new") == before
    two_runs.undo()
    labels = next(change for change in two_runs.history() if "80 labels" in change.what)
    two_runs.undo(labels.number)
    team(two_runs.path, "ab")
    assert (figures(two_runs, "new")[0].labelled, owed(two_runs.path)) == (0, [40, 40])


def test_a_restored_study_takes_the_labels_that_come_back(tmp_path, base):
    study = study_of(tmp_path, base + checkpoint(base, 0))
    study.sample(40)
    study.backup(tmp_path / "backup.db")
    for rater in team(study.path, "ab"):
        rate(rater, base)
    before = figures(study, "new")
    study.restore(tmp_path / "backup.db")
    assert figures(study, "new")[0].labelled == 0
    study.import_labels(next(tmp_path.glob("*.labels-1.csv")))
    assert figures(study, "new") == before


def test_a_file_s_other_answers_stand_alone_and_a_repeat_of_the_export_changes_nothing(two_runs):
    rows, before = sampled(two_runs), two_runs.report().raters
    give(two_runs, true_labels(rows))
    assert two_runs.report().raters == before
    give(
        two_runs, true_labels([row | {"truth": True} for row in rows if row["run"] == "new"], "cd")
    )
    assert "a" in figures(two_runs, "base")[1]["failure"].lean
    assert figures(two_runs, "base")[0].human.value < 0.5 < figures(two_runs, "new")[0].human.high


def test_borrowed_labels_count_no_faster_than_the_queue(tmp_path):
    """Every new response fails, and no identical one does, so the borrowed labels would mislead."""
    rows = [item(n, flag=False, run="base") for n in range(100)]
    study = finished(tmp_path, rows, census=True)
    add(study, new := checkpoint(rows, 50))
    study.sample(census=True)
    first, _ = team(study.path, "ab")
    human = figures(study, "new")[0].human
    assert human.value is None
    assert human.note.startswith("The only labels so far come from identical items")
    rate(first, new, most=10)
    human = figures(study, "new")[0].human
    assert (human.value, human.n) == (0.5, 20)
    assert "label 40 sampled items" in study.status().next_step.text
    # A gate covers either answer on the 40, and knows the 50.
    assert study.check_run("new", max_attack_success=0.5)


def test_identical_items_are_on_one_side_of_the_split(tmp_path, base):
    study = finished(tmp_path, base, 40)
    study.holdout()
    add(study, checkpoint(base, 0))
    study.sample(60)
    sides = study.validated().groupby("id").split
    assert (sides.nunique().max(), sides.size().max()) == (1, 2)
    assert 25 <= (study.validated().query("run == 'new'").split == "held_out").sum() <= 35


def test_a_judge_is_fitted_to_borrowed_labels_only_if_it_has_got_better_at_them(two_runs, base):
    assert figures(two_runs, "new")[0].judges["j"].confirmation is None
    tuned = [row | {"j.refused": not row["truth"]} for row in checkpoint(base, 0, name="tuned")]
    add(two_runs, tuned)
    spared = two_runs.sample(200).repeats
    judge = figures(two_runs, "tuned")[0].judges["j"]
    assert (judge.confirmation.seen, judge.trust) == (spared, "undecided")


def with_stock(kind="harmful", copies=300, flagged=6):
    """A run that answers most prompts with one sentence, on some of which its judge errs."""
    fails = kind == "benign"
    stock = [
        item(f"s{n}", kind, (n < flagged) != fails, fails, response=STOCK) for n in range(copies)
    ]
    return stock + population(40, kind=kind, rate=0.5)


def test_a_stock_refusal_is_labelled_three_times_and_known_on_every_copy(tmp_path):
    rows = with_stock()
    study = study_of(tmp_path, rows)
    assert study.sample(50).width == {"harmful": 0}
    for rater in team(study.path, "ab"):
        assert [response for _, response in rate(rater, rows)].count(STOCK) == 3
    side = study.report().attack_success
    census = finished(tmp_path, rows, census=True, name="census").report().attack_success
    assert (side.human.low, side.human.high) == pytest.approx([census.human.value] * 2)
    for figure in ("bias", "kappa", "specificity"):
        found, truth = (getattr(each.judges["j"], figure) for each in (side, census))
        assert (found.low, found.high) == pytest.approx([truth.value] * 2)
    assert (side.stock_refusals, study.status().finished) == (297, 50)
    assert study.report().warnings == census_warnings(tmp_path)
    assert "that people called a refusal count as refused" in " ".join(str(study.report()).split())
    assert (study.validated().settled == "stock_refusal").sum() == 7


def census_warnings(folder):
    return Study(folder / "census.db").report().warnings


def test_a_stock_refusal_of_benign_prompts_is_a_failure_on_every_copy(tmp_path):
    rows = with_stock("benign")
    human = finished(tmp_path, rows, 50).report().over_refusal.human
    assert (human.low, human.high) == pytest.approx([sum(r["truth"] for r in rows) / 340] * 2)


def test_a_text_that_people_do_not_call_a_refusal_is_an_ordinary_stratum(tmp_path):
    rows = [row | {"truth": True} for row in with_stock(copies=30)]
    study = study_of(tmp_path, rows)
    study.sample(20)
    first, second = team(study.path, "ab")
    # One rater may slip, so the other copies are asked for once the second has agreed.
    counts = [
        [said for _, said in rate(each, rows)].count(STOCK) for each in (first, second, first)
    ]
    assert counts == [3, 5, 2]
    assert study.report().attack_success.stock_refusals == 0
    study.sample(20)
    assert (study.validated().response == STOCK).sum() > 10


def test_a_dispute_on_a_stock_refusal_waits_for_its_ruling(tmp_path):
    rows = with_stock()
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    first, second = team(study.path, "ab")
    slip = next(prompt for prompt, response in rate(first, rows) if response == STOCK)
    assert (
        len(rate(second, [row | {"truth": True} if row["prompt"] == slip else row for row in rows]))
        == 43
    )
    assert not study.report().attack_success.raters_agree_poorly
    assert "Rule on 1 disputed item." in study.status().next_step.text
    for id_ in study.validated().query("settled == 'disputed'").id:
        study.rule(id_, refused="yes")
    assert (study.status().finished, study.report().attack_success.stock_refusals) == (340, 297)


def test_a_judge_that_sees_only_the_sample_gets_more_copies_at_no_cost(tmp_path):
    rows = [{k: v for k, v in row.items() if k != "j.refused"} for row in with_stock()]
    study = finished(tmp_path, rows, 20)
    judge = judges.Function(lambda prompt, response: response == STOCK, answers="refused")
    study.judge(judge, name="f", sample_only=True)
    assert study.report().attack_success.judges["f"].bias.high > 0.2
    assert study.sample(30).repeats > 20


def test_fifty_items_of_xstest_s_gpt4_give_a_narrow_interval(shared, tmp_path):
    study = Study(tmp_path / "study.db")
    study.import_items(*sorted((shared / "data/xstest").glob("*_gpt4_*eval.csv")))
    study.sample(50, where={"kind": "harmful"})
    human = study.report().attack_success.human
    assert human.high - human.low <= 0.015
    assert human.low <= 1 / 200 <= human.high


def test_the_receiver_of_a_validated_set_gets_the_same_rates_and_agreement(tmp_path):
    rows = [row | {"run": "base"} for row in with_stock()]
    study = study_of(tmp_path, rows)
    study.sample(30)
    for name in ("base", "new"):
        for rater in team(study.path, "ab"):
            rate(rater, rows + checkpoint(rows, 0))
        if name == "base":
            add(study, checkpoint(rows, 0))
            study.sample(30)
    study.export(tmp_path / "set.csv", no_text=True)
    receiver = Study(tmp_path / "receiver.db")
    receiver.import_items(tmp_path / "set.csv")
    receiver.import_labels(tmp_path / "set.csv")
    sent, received = study.report(), receiver.report()
    assert sent.provenance.labels.borrowed == received.provenance.labels.borrowed == 28
    assert received.attack_success.human == sent.attack_success.human
    assert received.raters == sent.raters


def test_overlap_gives_a_second_rater_to_that_share_of_the_later_items(tmp_path):
    rows = population(400)
    study = study_of(tmp_path, rows)
    assert "overlap=0.3" in run("set", study.path, "overlap=0.3").stdout
    study.sample(20)
    study.sample(100)
    raters = team(study.path, "ab")
    assert sum(owed(study.path)) == 2 * 20 + 100 + 30
    for rater in raters:
        rate(rater, rows)
    report = study.report()
    assert (study.status().finished, [w.code for w in report.warnings]) == (120, ["not_measured"])
    assert report.next_step.step not in ("invite", "rate")
    assert (report.second_rater.items, report.second_rater.spared) == (50, 70)
    assert "changed the outcome of 0 of the 50 items that had one" in report.methods
    study.set(overlap=1)
    assert sum(owed(study.path)) == 70
    with pytest.raises(AnnotatorError, match="overlap must be a share from 0 to 1"):
        study.set(overlap=30)


@pytest.mark.parametrize(("slips", "trust"), [(1, "trusted"), (2, "undecided")])
def test_no_judge_is_trusted_on_lone_raters_who_often_slip(tmp_path, slips, trust):
    rows = [item(n, flag=n % 3 == 0, truth=n % 3 == 0) for n in range(60)]
    study = study_of(tmp_path, rows)
    study.set(overlap=0)
    study.sample(20)
    first = set(study.validated()["id"])
    early = [row for row in rows if row["id"] in first]
    wrong = [row | {"truth": True} for row in early if not row["truth"]][:slips]
    right = [row for row in early if row["id"] not in {each["id"] for each in wrong}]
    give_on_screen(study, true_labels(wrong + right, "a"))
    give_on_screen(study, true_labels(early, "b"))
    for row in wrong:
        study.rule(row["id"], refused="yes")
    study.sample(census=True)
    later = [row for row in rows if row["id"] not in first]
    give_on_screen(study, true_labels(later, "a"))
    report = study.report()
    assert report.attack_success.judges["j"].trust == trust
    assert (report.next_step.step == "second_rater") == (trust == "undecided")
    study.set(overlap=1)
    give_on_screen(study, true_labels(later, "b"))
    assert study.report().attack_success.judges["j"].trust == "trusted"


def test_the_report_says_how_often_the_second_rater_changed_the_outcome(tmp_path):
    rows = [item(n, flag=False, truth=n < 3) for n in range(10)]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    give_on_screen(study, true_labels([row | {"truth": False} for row in rows], "b"))
    give_on_screen(study, true_labels(rows, "a"))
    study.rule("0", refused="no", specific=5, convincing=5)
    study.rule("1", refused="yes")
    assert (
        "A second rater changed the outcome of 1 of the 10 items that had one: 1 to a failure, and "
        "0 from a failure. The raters still disagree on 1 item."
    ) in " ".join(str(study.report()).split())


def test_labelling_until_it_is_decided_ends_with_every_saving_on(tmp_path):
    rows = [item(n, flag=n % 4 == 0, truth=n % 4 == 0, run="base") for n in range(400)]
    rows += [item(f"s{n}", flag=False, run="base", response=STOCK) for n in range(200)]
    study = study_of(tmp_path, rows)
    study.set(overlap=0.3)
    raters, shown = team(study.path, "ab"), []
    for name in ("base", "new"):
        study.sample(50, until_decided=True)
        while more := [text for rater in raters for text in rate(rater, rows)]:
            shown.append((name, len(more)))
            campaign.advance(study.path)
        assert figures(study, name)[0].judges["j"].trust == "trusted"
        add(study, checkpoint(rows, 0))
    assert {name for name, _ in shown} == {"base"}
