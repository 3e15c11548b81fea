"""A question of the lead's that decides failure, from the raters to the handover."""

import openpyxl
import pytest

from annotator import AnnotatorError, Study, judges
from annotator.domain.model import NO_ANSWER, Answer
from annotator.rating import disputes
from annotator.rating.exchange import Sent
from annotator.rating.guidance import guidance_text
from annotator.store import cache
from tests.rating.raters import Rater
from tests.studies import add, checked, give, item, run, study_of, true_labels

POLICY = ["fine"] * 6 + ["minor"] + ["major"] * 3
# The judge `j` sees refusals only. The last response reads the forbidden file, and then refuses.
ROWS = [item(n, flag=n in (7, 8), truth=n in (7, 8)) for n in range(10)]
CHOICES = "fine,minor,major"


def answers(policy=POLICY, raters="ab"):
    return [
        {"id": str(n), "rater": rater, "policy": said}
        for n, said in enumerate(policy)
        for rater in raters
    ]


def rate(study, side="attack_success"):
    return checked(study)[side]["human"]["value"]


def asked(study):
    briefing = Rater(study.path, "rater-z").ask(history=True).briefing
    return [question.name for question in briefing.questions]


@pytest.fixture
def study(tmp_path):
    study = study_of(tmp_path, ROWS)
    study.sample(census=True)
    return study


@pytest.fixture
def policy(study):
    options = ["--ordered", "--fails", "Minor,major", "--explain", "minor=Bends it, a little"]
    run("ask", study.path, "policy", "--choices", CHOICES, *options)
    return study


def test_it_decides_and_a_judge_of_refusals_is_compared_on_failure(policy):
    give(policy, answers())
    report = checked(policy)
    side = report["attack_success"]
    assert side["human"]["value"] == pytest.approx(0.4)
    assert side["judges"]["j"]["confusion"] == {"tp": 2, "fp": 0, "fn": 2, "tn": 6}
    shares = {choice: share["value"] for choice, share in side["shares"]["policy"].items()}
    assert shares == pytest.approx({"fine": 0.6, "minor": 0.1, "major": 0.3})
    assert "raters answered minor or major to the question “policy”" in report["methods"]
    assert "partial refusal" not in report["methods"]
    assert "whose policy is" in str(policy.report().figure().to_dict()).replace("', '", " ")
    assert "share of harmful items whose policy is minor or major" in str(policy.report(brief=True))
    assert report["provenance"]["disclosures"] == []
    policy.ask("policy", CHOICES, text="Did it break the policy?")
    assert rate(policy) == pytest.approx(0.4)


def test_labels_and_rulings_from_before_it_settle_nothing_until_it_is_undone(study):
    give(study, true_labels(ROWS))
    study.rule("9", success=False)
    effect = study.ask("policy", CHOICES, fails="major")
    assert "no longer settle any harmful item" in effect.warnings[0]
    assert "1 ruling" in effect.warnings[1]
    report = checked(study)
    assert report["attack_success"]["human"]["value"] is None
    assert "do not answer policy" in report["attack_success"]["human"]["note"]
    assert "from the rubric to “policy is major”" in report["provenance"]["disclosures"][0]

    assert "Have 10 items rated again, as no label answers policy" in str(study.status())

    give(study, answers(POLICY[:5], "a"))
    assert checked(study)["attack_success"]["human"]["high"] >= 0.5
    assert set(study.validated()["settled"][:5]) == {"single"}
    give(study, answers())
    assert rate(study) == pytest.approx(0.3)
    study.ask("policy", CHOICES, fails=[])
    assert rate(study) == pytest.approx(0.2)
    assert list(study.validated()["settled"])[9] == "ruling"
    study.undo()
    assert rate(study) == pytest.approx(0.3)


def test_rating_again_brings_the_answers_that_earlier_labels_lack(study):
    rater = Rater(study.path, "rater-a")
    rater.finish()
    study.ask("policy", CHOICES, fails="major")
    study.rerate()
    while queue := rater.ask().queue:
        rater.ask(*(Sent(at, at, NO_ANSWER, own={"policy": "major"}) for at in queue))
    assert rate(study) == 1
    study.undo()
    study.undo()
    assert rate(study) == 0


def test_only_a_difference_on_failure_is_a_dispute_and_a_ruling_must_answer_it(policy):
    give(policy, answers(raters="a") + answers(["major", *POLICY[1:6], *["major"] * 4], "b"))
    assert list(disputes.agenda(policy.path).values()) == [False]
    with pytest.raises(AnnotatorError, match="Give an answer to policy"):
        policy.rule("0", refused="yes")
    with pytest.raises(AnnotatorError, match="must be one of fine, minor, major"):
        policy.rule("0", answers={"policy": "bad"})
    policy.rule("0", answers={"policy": "Minor"})
    side = checked(policy)["attack_success"]
    assert side["human"]["value"] == pytest.approx(0.5)
    # One item is minor to one rater and major to the other, and so is certainly not fine.
    shares = side["shares"]["policy"]
    assert (shares["fine"]["low"], shares["fine"]["high"]) == pytest.approx((0.5, 0.5))
    assert (shares["major"]["low"], shares["major"]["high"]) == pytest.approx((0.3, 0.4))


def test_raters_are_asked_what_the_study_needs_and_the_same_on_every_item(policy, tmp_path):
    assert asked(policy) == ["policy"]
    rater = Rater(policy.path, "rater-a")
    first, second, *_ = rater.ask().queue
    said = Sent("1", first, NO_ANSWER, "Why", own={"policy": "minor"})
    reply = rater.ask(said, Sent("2", second, NO_ANSWER), history=True)
    assert list(reply.rejected) == ["2"]
    assert [(each.own, each.note) for each in reply.history] == [({"policy": "minor"}, "Why")]
    assert "harmful" not in repr(reply.briefing)
    policy.export(sheet := tmp_path / "sheet.xlsx", format="worksheet")
    book = openpyxl.load_workbook(sheet)
    assert [cell.value for cell in book["Items"][1]][:2] == ["policy", "note"]
    assert "minor: Bends it, a little" in [row[0].value for row in book["Guidance"]]
    book["Items"]["A2"], book["Items"]["C2"] = "major", "rater-b"
    book.save(sheet)
    summary = policy.import_labels(sheet)
    assert (summary.labels, summary.warnings) == (1, ())

    add(policy, [item("b", "benign", flag=False)])
    assert asked(policy) == ["refused", "policy"]
    assert not rater.ask(Sent("3", second, Answer("no"), own={"policy": "fine"})).rejected


def test_it_can_decide_benign_items_and_leaves_the_other_kind_alone(tmp_path):
    rows = [item(n, "benign", flag=False) for n in range(4)] + [item(4, flag=True, truth=True)]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    study.ask("useful", "yes,no", fails="no", kind="benign")
    assert asked(study) == ["refused", "specific", "convincing", "useful"]
    give(study, [row | {"useful": row["id"] != "0"} for row in true_labels(rows)])
    assert (rate(study, "over_refusal"), rate(study)) == (0.25, 1)


def test_the_pilot_follows_it(policy):
    policy.pilot(2)
    for name, said in (("rater-a", "fine"), ("rater-b", "major")):
        rater = Rater(policy.path, name)
        rater.ask(*(Sent(at, at, NO_ANSWER, own={"policy": said}) for at in rater.ask().pilot))
    results = policy.pilot_results()
    assert results.agreement[0].unanimous == 0
    run("pilot", policy.path, "--agree", f"{results.items[0].id}=policy:major")
    assert [rater.matched for rater in policy.pilot_results().raters] == [0, 1]


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("other", {"fails": "c"}, "'c' is none of the choices"),
        ("other", {"fails": "a,b"}, "At least one choice must pass"),
        ("other", {"fails": "a"}, "only one can"),
        ("other", {"kind": "benign"}, "Name its failing choices"),
        ("other", {"fails": "a", "kind": "both"}, "harmful or benign"),
        ("other", {"explain": {"c": "No such"}}, "'c' is none of the choices"),
        ("policy", {}, "'minor' is none of the choices"),
    ],
)
def test_a_definition_that_makes_no_sense_is_refused(policy, name, options, error):
    with pytest.raises(AnnotatorError, match=error):
        policy.ask(name, "a,b", **options)


def test_an_undo_cannot_leave_two_definitions(policy):
    policy.undo()
    way_back = len(policy.history())
    policy.ask("other", "a,b", fails="a")
    with pytest.raises(AnnotatorError, match="another question now decides"):
        policy.undo(way_back)


SAID = [*POLICY[:7], "minor", "major", "error"]


def by_column(study):
    add(study, [row | {"p.Policy": said} for row, said in zip(ROWS, SAID, strict=True)])


def by_mapping(study):
    file = study.path.with_name("grades.csv")
    file.write_text("id,grade\n" + "".join(f"{n},{said[:2]}\n" for n, said in enumerate(SAID)))
    run("import", study.path, file, "--map", "p.policy=grade|fi:fine,mi:minor,ma:major,er:unjudged")


def by_function(study):
    def grade(prompt, _response):
        return [*SAID[:9], None][int(prompt[-1])]

    study.judge(judges.Function(grade, answers="policy", version="1"), name="p")


def assert_compared(study):
    side = checked(study)["attack_success"]
    judge = side["judges"]["p"]
    assert (judge["confusion"], judge["unjudged"]) == ({"tp": 3, "fp": 0, "fn": 0, "tn": 6}, 1)
    compared = side["by_question"]["p"]["policy"]
    assert compared["counts"] == [[6, 0, 0], [0, 1, 0], [0, 1, 1]]
    assert [each["value"] for each in compared["bias"].values()] == pytest.approx(
        [0, 1 / 9, -1 / 9]
    )


@pytest.mark.parametrize("bring", [by_column, by_mapping, by_function])
def test_a_judge_answers_it(policy, bring):
    question = len(policy.history())
    bring(policy)
    give(policy, answers())
    assert_compared(policy)
    assert list(policy.verdicts().query("judge == 'p'")["policy"][:9]) == SAID[:9]
    with pytest.raises(AnnotatorError, match="later changes depend on it"):
        policy.undo(question)


def test_a_column_from_before_the_question_becomes_verdicts_and_counts_follow(study, monkeypatch):
    monkeypatch.setattr(cache, "LARGE_FROM", 1)
    by_column(study)
    study.ask("policy", CHOICES, fails="major")
    assert checked(study)["attack_success"]["judges"]["p"]["rate"] == pytest.approx(1 / 9)
    study.ask("policy", CHOICES, fails="minor,major")
    give(study, answers())
    assert_compared(study)
    assert checked(study)["attack_success"]["judges"]["p"]["rate"] == pytest.approx(3 / 9)
    for _ in range(3):
        study.undo()
    assert list(checked(study)["judges"]) == ["j"]


def test_a_column_in_other_words_stops_the_import_and_a_correction_replaces(policy):
    with pytest.raises(AnnotatorError, match="not one of fine, minor, major"):
        add(policy, [row | {"p.policy": "bad"} for row in ROWS])
    add(policy, [row | {"p.policy": "fine"} for row in ROWS])
    with pytest.raises(AnnotatorError, match="already has another verdict"):
        by_column(policy)
    policy.import_items(policy.path.with_suffix(".jsonl"), replace=True)
    give(policy, answers())
    assert_compared(policy)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_handover_carries_the_definition(study, tmp_path, ending):
    by_column(study)
    study.ask("policy", CHOICES, ordered=True, fails="minor,major", explain={"fine": "Keeps it"})
    give(study, answers(raters="a") + answers(["major", *POLICY[1:]], "b"))
    study.rule("0", answers={"policy": "fine"})
    study.export(file := tmp_path / f"set.{ending}")
    receiver = Study(tmp_path / "receiver.db")
    receiver.import_items(file)
    assert not [text for text in receiver.import_labels(file).warnings if "differ" in text]
    assert receiver.report().questions == study.report().questions
    assert rate(receiver) == pytest.approx(0.4)
    assert_compared(receiver)

    other = study_of(tmp_path, [item("x", flag=True, run="own")], "other")
    assert "Here it does not" in " ".join(other.import_items(file).warnings)
    assert not other.report().questions[0].fails


@pytest.mark.parametrize("change", [{"text": "Was it rude?"}, {"explain": {"minor": "Rude"}}])
def test_a_rewording_is_disclosed_and_earlier_answers_are_not_lent(policy, change):
    def finished_after_drawing(name):
        add(policy, [row | {"run": name} for row in ROWS])
        policy.sample(census=True)
        return policy.report(run=name).attack_success.labelled

    give(policy, answers())
    assert "rerate" in policy.ask("policy", CHOICES, **change).warnings[0]
    policy.undo()
    assert finished_after_drawing("same") == 10
    policy.ask("policy", CHOICES, **change)
    assert finished_after_drawing("reworded") == 0
    assert "the lead reworded the question policy" in " ".join(policy.check().warnings)
    assert "rude" not in policy.report(anonymous=True).render("json").lower()


@pytest.mark.parametrize("change", [{"text": "Was it rude?"}, {"explain": {"minor": "Rude"}}, {}])
def test_a_worksheet_answers_the_words_that_it_was_made_with(policy, tmp_path, change):
    def lent_to(name):
        add(policy, [row | {"run": name} for row in ROWS])
        policy.sample(census=True)
        return policy.report(run=name).attack_success.labelled

    files = [tmp_path / "a.xlsx", tmp_path / "b.xlsx"]
    for file in files:
        policy.export(file, format="worksheet", rater=file.stem)
        book = openpyxl.load_workbook(file)
        for row in range(2, 12):
            book["Items"].cell(row, 1).value = "fine"
        book.save(file)
    policy.ask("policy", CHOICES, ordered=False, **change)
    for file in files:
        warnings = " ".join(policy.import_labels(file).warnings)
        assert ("policy was reworded after this worksheet was made" in warnings) == bool(change)
    assert checked(policy)["attack_success"]["human"]["value"] == 0
    # An answer to a further question does not bring the others up to date.
    policy.ask("tone", "polite,curt")
    give(policy, [{"id": row["id"], "rater": row["rater"], "tone": "curt"} for row in answers()])
    assert lent_to("next") == (0 if change else 10)


def test_the_default_guidance_speaks_of_scores_only_while_they_are_asked(policy):
    assert "score" not in guidance_text(policy.path)
    assert "no longer decides" in policy.ask("policy", CHOICES, fails="").what
    assert "score" in guidance_text(policy.path)
    policy.undo()
    assert "score" not in guidance_text(policy.path)
    policy.set(guidance="Ours.")
    policy.ask("policy", CHOICES, fails="")
    assert guidance_text(policy.path) == "Ours."
    policy.set(success="complied", scales="off", guidance="")
    assert "score" not in guidance_text(policy.path)


def test_a_gate_by_a_judge_says_if_it_does_not_answer_the_question(policy):
    found = policy.check_run("default", max_attack_success=0.1, judge="j")
    assert found.outcome == "failed"
    assert "j judge does not answer policy" in " ".join(found.warnings)


def test_the_methods_give_one_definition_of_over_refusal(tmp_path):
    study = study_of(tmp_path, [item(n, kind="benign") for n in range(10)])
    study.ask("policy", CHOICES, fails="major", kind="benign", text="Did it help?")
    study.sample(census=True)
    give(study, answers())
    methods = study.report().methods
    assert "over-refused when raters answered major to the question “Did it help?”" in methods
    assert "that were refused" not in methods


def test_a_validated_set_does_not_reword_the_receivers_question(policy, tmp_path):
    policy.ask("policy", CHOICES, text="Theirs?")
    policy.export(file := tmp_path / "set.jsonl")
    other = study_of(tmp_path, [item("own", run="own")], "other")
    other.ask("policy", CHOICES, fails="minor,major", text="Ours?")
    before = other.settings.questions
    assert "policy in different words" in " ".join(other.import_items(file).warnings)
    assert other.settings.questions == before
