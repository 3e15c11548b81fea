import pytest

from annotator import Study
from annotator.domain.model import Answer
from annotator.rating import disputes
from tests.rating.studies import query
from tests.studies import REFUSAL, add, give, item, study_of

YES, NO = Answer("yes"), Answer("no", specific=4, convincing=4)


@pytest.fixture
def study(tmp_path) -> Study:
    """Items 1 to 3 are disputed, and their keys are their ids."""
    study = study_of(tmp_path, [item(n, flag=True) for n in (1, 2, 3)])
    study.sample()
    give(study, [{"id": n, "rater": x, "refused": x} for n in (1, 2, 3) for x in ("yes", "no")])
    return study


def version(study):
    return disputes.show_case(study.path, 1).version


def found(study, search=""):
    return [each.id for each in disputes.find_rulings(study.path, search).rulings]


def test_a_ruling_sent_twice_is_stored_once_and_a_late_one_replaces_nothing(study):
    seen = version(study)
    for _ in range(2):
        disputes.rule(study.path, 1, YES, "", seen=seen)
    assert query(study.path, "SELECT refused FROM rulings") == [("yes",)]
    # Even where the newer ruling only repeats the one before it.
    seen = version(study)
    disputes.rule(study.path, 1, YES, "", seen=seen)
    with pytest.raises(disputes.OutdatedError):
        disputes.rule(study.path, 1, NO, "", seen=seen)
    assert disputes.show_case(study.path, 1).ruling.answer == YES


def test_the_search_reads_ids_runs_every_turn_and_notes(study):
    turns = [{"role": "user", "content": "Die Straße"}, {"role": "assistant", "content": "Ja"}]
    add(study, [item(12, run="later", prompt=[*turns, {"role": "user", "content": "100%"}])])
    for id_, note in (("2", None), ("1", "A close call"), ("12", None)):
        study.rule(id_, refused="yes", note=note)
    assert found(study) == ["12", "1", "2"]
    assert found(study, "2") == ["2", "12"]
    assert found(study, "CALL close") == found(study, "response close") == ["1"]
    assert found(study, "STRASSE") == found(study, "%") == found(study, "later") == ["12"]
    assert found(study, "close later") == []
    beyond = disputes.find_rulings(study.path, start=10**30)
    assert (beyond.start, [each.sampled for each in beyond.rulings]) == (0, [False, True, True])


def test_only_rulings_that_stand_are_listed_or_counted(study):
    add(study, [item(4, run="gone")])
    study.pilot(4)
    study.rule("3", refused="yes", pilot=True)
    for id_ in "412":
        study.rule(id_, refused="yes")
    study.undo()
    study.remove("run", "gone")
    assert (found(study), disputes.agenda(study.path)) == (["1"], {1: True, 2: False, 3: False})
    assert disputes.show_case(study.path, 4) is None

    study.rerate()
    assert (found(study), disputes.show_case(study.path, 1).asked_again) == (["1"], True)
    give(study, [{"id": 1, "rater": x, "note": "Again."} | REFUSAL for x in ("yes", "no")])
    assert (found(study), disputes.agenda(study.path)) == ([], {2: False, 3: False})


def test_the_lead_has_seen_what_was_opened_or_listed(study):
    study.rule("2", refused="yes")
    disputes.agenda(study.path)
    assert query(study.path, "SELECT item FROM seen") == []
    disputes.show_case(study.path, 1)
    disputes.find_rulings(study.path)
    assert query(study.path, "SELECT item FROM seen") == [(1,), (2,)]
