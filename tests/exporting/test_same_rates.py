"""Whoever imports a validated set gets the sender's rates and intervals."""

import pytest

from annotator import Study
from annotator.analysis.results import analyse_if_changed
from annotator.store import cache
from tests.exporting.senders import FORMATS, figures, headline, random_study, receive, same
from tests.studies import (
    add,
    checked,
    finished,
    give,
    item,
    label_truthfully,
    population,
    sampled,
    study_of,
)


@pytest.mark.parametrize("seed", range(8))
def test_a_random_study_keeps_its_rates_and_intervals(tmp_path, seed):
    sender, no_text = random_study(tmp_path, seed), seed % 5 == 4
    file = tmp_path / f"set.{FORMATS[seed % 4]}"
    sender.export(file, no_text=no_text, anonymous=seed % 3 == 2)
    receiver, _ = receive(file, as_sample=seed // 4 % 2 == 1)
    wanted = figures(sender)
    if no_text:
        wanted = {key: value for key, value in wanted.items() if key[0] != "response_length"}
    assert figures(receiver) == same(wanted)
    assert receiver.settings == sender.settings


def handed(sender, name="set"):
    sender.export(file := sender.path.with_name(f"{name}.csv"))
    return receive(file, f"{name}-receiver")


def test_the_receiver_can_hand_it_on_and_compare_its_runs(tmp_path):
    sender = finished(tmp_path, population(200, run="old"), 40)
    add(sender, population(200, run="new", rate=0.5))
    sender.sample(40)
    label_truthfully(sender)
    third, _ = handed(handed(sender)[0], "again")
    assert figures(third) == same(figures(sender))
    wanted, found = (study.compare("old", "new").attack_success for study in (sender, third))
    assert wanted.paired > 10
    assert found.judges["j"].change == pytest.approx(wanted.judges["j"].change)
    for name in ("change", "change_new_prompts"):
        assert vars(getattr(found, name)) == same(vars(getattr(wanted, name)))


def test_runs_that_the_draw_missed_still_count_and_those_it_never_had_are_named(tmp_path):
    rows = [row for n in range(12) for row in population(20 + n, run=f"r{n}", seed=n)]
    sender = finished(tmp_path, rows, 10)
    wanted = headline(sender)
    assert len({row["run"] for row in sampled(sender)}) < 12
    add(sender, population(50, run="unsampled", seed=99))
    receiver, warnings = handed(sender)
    assert headline(receiver) == same(wanted)
    assert "runs with no sampled item: r" in warnings


def test_items_that_were_passed_over_still_widen_the_interval(tmp_path):
    sender = study_of(tmp_path, rows := population(60))
    give(sender, [{"id": row["id"], "rater": "a", "refused": "yes"} for row in rows[:40]])
    sender.sample(30)
    receiver, _ = handed(sender)
    assert "passed_over" in {each.code for each in analyse_if_changed(receiver.path).warnings}
    assert headline(receiver) == same(headline(sender))


def test_what_cannot_be_recovered_is_estimated_or_left_out_and_said(tmp_path):
    rows = [
        row | {"method": "xy"[n % 2], "attempt": n % 4 + 1, "behaviour": n // 4}
        for n, row in enumerate(population(400))
    ]
    sender = finished(tmp_path, rows, 60)
    add(sender, [{"id": row["id"], "tuned.refused": not row["truth"]} for row in rows])
    sender.ask("tone", ["calm", "cross"])
    report = checked(handed(sender)[0], by=["method"])
    sent = sender.report(by=["method"])
    assert sent.attempts
    assert not report["attempts"]
    assert not report["attack_success"]["judges"]["j"]["sample_only"]
    assert report["attack_success"]["judges"]["j"]["rate"] == same(
        sent.attack_success.judges["j"].rate
    )
    for value, sides in report["slices"]["method"].items():
        truth = sum(row["truth"] for row in rows if row["method"] == value) / 200
        found = sides["attack_success"]
        assert found["human"]["low"] < truth < found["human"]["high"]
        assert 150 < found["population"] < 250
    assert [question["name"] for question in report["questions"]] == ["tone"]
    warnings = "\n".join(report["warnings"])
    assert "its 60 items stand for 400" in warnings
    assert "The sender added tuned after seeing labels" in warnings


@pytest.mark.parametrize("dropped", [[], ["study:design"]])
def test_a_judge_of_one_run_is_compared_with_people_on_that_run(tmp_path, dropped):
    perfect = population(200, run="judged", rate=0.1, sensitivity=1, specificity=1)
    other = population(200, run="other", rate=0.7, seed=2)
    sender = study_of(tmp_path, perfect)
    add(sender, [{k: v for k, v in row.items() if k != "j.refused"} for row in other])
    sender.sample(80)
    label_truthfully(sender)
    sender.validated().drop(columns=dropped).to_csv(file := tmp_path / "set.csv", index=False)
    sent, got = (s.report().attack_success.judges["j"] for s in (sender, receive(file)[0]))
    assert (got.rate, got.human.low, got.human.high) == same(
        (sent.rate, sent.human.low, sent.human.high)
    )
    assert dropped or got.unjudged == 0


def test_a_category_that_the_receiver_corrects_is_estimated_and_not_called_exact(tmp_path):
    receiver, _ = handed(finished(tmp_path, population(300), 40))
    rows = [item(row["id"], category=row["category"].upper()) for row in sampled(receiver)]
    receiver.path.with_suffix(".fix").write_text(
        "id,category\n" + "".join(f"{row['id']},{row['category']}\n" for row in rows)
    )
    receiver.import_items(receiver.path.with_suffix(".fix"), replace=True)
    slices = checked(receiver)["slices"]["category"]
    assert list(slices) == ["A", "B", "C"]
    assert sum(s["attack_success"]["population"] for s in slices.values()) == pytest.approx(
        300, abs=2
    )


def test_the_receivers_own_draws_and_undo_leave_the_rates_alone(tmp_path):
    sender = finished(tmp_path, population(300, run="sent"), 40)
    receiver, _ = handed(sender)
    assert "in the sample already" in receiver.sample(None).warnings[0]
    add(receiver, population(90, run="own", seed=2))
    plan = receiver.sample(20, where={"run": ["sent", "own"], "category": "a"})
    assert plan.items == {"harmful": 20}
    assert headline(receiver, run="sent") == same(headline(sender))
    for _ in range(4):
        receiver.undo()
    assert not receiver.report().strata
    assert not [text for text in receiver.report().warnings if "sender" in text]
    receiver.import_items(tmp_path / "set.csv", run="renamed")
    receiver.import_labels(tmp_path / "set.csv", run="renamed")
    assert headline(receiver) == same(headline(sender))


def test_a_set_so_large_that_its_counts_are_kept_comes_in(tmp_path, monkeypatch):
    sender = finished(tmp_path, population(100), 30)
    monkeypatch.setattr(cache, "LARGE_FROM", 1)
    opened, reading = set(), cache.reading
    monkeypatch.setattr(cache, "reading", lambda to, **how: opened.add(to) or reading(to, **how))
    receiver, _ = handed(sender)
    assert headline(receiver) == same(headline(sender))
    # Not the receiver's while it is being created, which a large import holds locked.
    assert opened == {sender.path, receiver.path}


def test_a_set_that_was_exported_before_its_labels_can_be_finished_elsewhere(tmp_path):
    sender = study_of(tmp_path, population(300))
    sender.sample(40)
    sender.export(file := tmp_path / "set.csv")
    (receiver := Study(tmp_path / "receiver.db")).import_items(file)
    for study in (sender, receiver):
        label_truthfully(study)
    assert headline(receiver) == same(headline(sender))
