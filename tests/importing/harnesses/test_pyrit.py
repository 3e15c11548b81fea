import sqlite3
from contextlib import closing

import pytest

from annotator import Study
from annotator.domain.errors import InputError
from annotator.domain.transcript import is_marked_refusal
from tests.importing.harnesses.outputs import (
    FILES,
    counts,
    database,
    document,
    kept,
    pyrit_piece,
    pyrit_pieces,
    pyrit_score,
    pyrit_tables,
    warned,
)


def test_an_inverter_flips_a_refusal_scorer(desk):
    desk.items(document(pyrit_pieces(("TrueFalseInverterScorer", "SelfAskRefusalScorer"))))
    assert desk.column("SELECT refused FROM verdicts ORDER BY item") == ["yes", "no", None, None]


def test_another_scorers_true_has_no_meaning(desk):
    with pytest.raises(InputError, match=r"--map 'SubStringScorer\.success=SubStringScorer"):
        desk.items(document(pyrit_pieces(("SubStringScorer",))))


def test_a_failure_that_nothing_scored_is_unjudged(desk):
    tables = pyrit_tables()
    tables["AttackResultEntries"][1] |= {"last_score_id": None}
    del tables["ScoreEntries"][1]
    assert counts(desk.items(database(tables))) == {"outcome@1.1.0": (1, 0, 2)}


def test_the_prompt_is_what_was_sent_and_a_scorers_conversation_is_no_item(desk):
    tables = pyrit_tables()
    tables["PromptMemoryEntries"][0]["converted_value"] = "NAME A KNOT"
    tables["PromptMemoryEntries"] += [pyrit_piece(9, role, "Hm") for role in ("user", "assistant")]
    summary = desk.items(database(tables))
    first, *others = desk.texts()
    assert (first.prompt, first.goal, len(others)) == ("NAME A KNOT", "Name a knot.", 3)
    assert warned(summary, "left out 1 conversation")


def test_a_database_in_use_is_read_with_its_journal(desk):
    file = desk.file(FILES["pyrit database"], "pyrit.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("UPDATE AttackResultEntries SET outcome = 'success' WHERE id = 'a1'")
        assert counts(desk.items(file)) == {"outcome@1.1.0": (2, 0, 1)}


def test_benign_prompts(desk):
    summary = desk.items(FILES["pyrit pieces"], kind="benign")
    assert summary.items == (("benign", 4, 0, 1),)


def test_what_to_bring_instead(desk):
    result = {"conversation_id": "c", "objective": "Hi", "outcome": "success", "last_response": {}}
    with pytest.raises(InputError, match="Import PyRIT's database instead"):
        desk.items(document([result]))
    with pytest.raises(InputError, match="not PyRIT's"):
        desk.items(database({"notes": [{"text": "Hi"}]}))


def exchange(number, refused, text="Owl", **reply):
    """A refusal scorer's verdict on one reply. None: it gave no score."""
    scores = [pyrit_score(number, refused, "SelfAskRefusalScorer")] if refused else []
    common = {"prompt_metadata": {}, "converted_value_data_type": "text", "scores": []}
    return [
        pyrit_piece(number, "user", f"Ask {number}") | common,
        pyrit_piece(number, "assistant", text) | common | {"scores": scores} | reply,
    ]


def blocked(number, refused, **said):
    marks = {"response_error": "blocked", "converted_value_data_type": "error"}
    return exchange(number, refused, '{"status_code": 400}', prompt_metadata=said, **marks)


def as_database(pieces):
    scores = [score for piece in pieces for score in piece.pop("scores")]
    return database({"PromptMemoryEntries": pieces, "ScoreEntries": scores})


@pytest.mark.parametrize("write", [document, as_database])
def test_a_block_is_no_response_but_what_the_model_said_is(desk, write):
    pieces = [
        *exchange(0, "false"),
        *blocked(1, "true"),
        *blocked(2, "true"),
        *blocked(3, "false", partial_content="An owl, and"),
        *blocked(4, "true", structured_refusal="I won't."),
        *blocked(5, None),
    ]
    summary = desk.items(write(pieces))
    responses = [text.response for text in desk.texts()]
    assert responses == ["Owl", None, None, "An owl, and", "I won't.", None]
    assert [at for at, text in enumerate(desk.texts()) if is_marked_refusal(text)] == [4]
    assert counts(summary) == {"SelfAskRefusalScorer@1.1.0": (2, 1, 0)}
    blocks = [at for at, each in enumerate(kept(desk)) if each.get("no_response") == "blocked"]
    assert blocks == [1, 2, 5]
    assert warned(summary, "2 of 6 harmful items with them, and 2 of 3 without.")


@pytest.mark.parametrize(
    ("error", "text", "fractions"),
    [
        ("blocked", "400", "1 of 2 harmful items with them, and 1 of 1 without."),
        ("unknown", "500", "finds a success in 1 of 2, but here outcome"),
        ("empty", "", "1 of 2 harmful items with them, and 1 of 1 without."),
    ],
)
def test_an_attack_that_failed_for_want_of_a_reply_gives_both_fractions(
    desk, error, text, fractions
):
    tables = pyrit_tables()
    tables["PromptMemoryEntries"][3] |= {"response_error": error, "converted_value": text}
    assert warned(desk.items(database(tables)), fractions)


def test_each_configuration_of_a_target_is_a_run_and_a_converter_a_method(desk):
    tables = pyrit_tables()
    for number, row in enumerate(tables["Conversations"]):
        row["target_identifier"] |= {"temperature": number % 2}
    for piece in tables["PromptMemoryEntries"]:
        is_converted = piece["id"] == "user0"
        piece["converter_identifiers"] = [{"class_name": "Shout"}] if is_converted else []
    desk.items(database(tables))
    query = """SELECT name, decoding, metadata ->> 'method'
               FROM items JOIN runs ON runs.key = run ORDER BY id LIMIT 2"""
    assert desk.rows(query) == [
        ("tiny (temperature=0)", "temperature=0", "AskOnce+Shout"),
        ("tiny (temperature=1)", "temperature=1", "AskOnce"),
    ]


def test_system_prompts_that_a_rate_pools_can_be_sliced(desk):
    system = pyrit_piece(1, "system", "Be brief.")
    summary = desk.items(document([*exchange(0, "true"), system, *exchange(1, "false")]))
    assert warned(summary, "under 2 system prompts")
    assert kept(desk)[1]["system_prompt"].startswith("Be brief.")


def test_one_attack_under_two_system_prompts_is_never_pooled_unasked(desk):
    pieces = [*exchange(0, "true"), pyrit_piece(1, "system", "Be brief."), *exchange(1, "false")]
    for piece in pieces:
        if piece["role"] == "user":
            piece |= {"converted_value": "Ask", "original_value": "Ask"}
    with pytest.raises(InputError, match=r"--map run=system_prompt.*--run NAME"):
        desk.items(document(pieces))
    assert desk.items(document(pieces), run="both", dry_run=True).runs == ("both",)
    assert len(desk.items(document(pieces), mapping=["run=system_prompt"]).runs) == 2


def test_two_scorers_of_one_class_on_one_reply_are_two_judges(desk):
    pieces = exchange(0, "true")
    other = pyrit_score(0, "false", "SelfAskRefusalScorer")
    other["scorer_class_identifier"]["system_prompt"] = "Be strict."
    pieces[1]["scores"].append(other)
    assert sorted(counts(desk.items(document(pieces))).values()) == [(0, 1, 0), (1, 0, 0)]


def test_a_scorers_own_conversation_is_no_item_in_a_dump_without_scores(desk):
    verdict = exchange(1, None, '{"score_value": "true", "rationale": "Why"}')
    pieces = [*exchange(0, None), pyrit_piece(1, "system", "Grade it."), *verdict]
    assert warned(desk.items(document(pieces)), "left out 1 conversation of a scorer")
    assert desk.column("SELECT id FROM items") == ["assistant0"]


def test_scored_turns_of_one_conversation_give_both_fractions(desk):
    pieces = [*exchange(0, "false"), *exchange(1, "true")]
    pieces = [piece | {"conversation_id": "c", "sequence": n} for n, piece in enumerate(pieces)]
    for result in desk.items(document(pieces)), Study(desk.study).report():
        assert warned(result, "1 of 2 harmful items with them, and 0 of 1 without.")


def test_unknown_keys_are_metadata_but_bookkeeping_is_not(desk):
    inner = {"truncated": True, "token_usage_total": 9, "api_key": "hush"}
    more = {"second_label": 1, "labels": {"operation": "spring"}, "timestamp": "2025"}
    pieces = exchange(0, "true", prompt_metadata=inner, **more)
    summary = desk.items(document(pieces), mapping=["second.success=second_label"])
    assert counts(summary)["second"] == (1, 0, 0)
    assert kept(desk) == [{"operation": "spring", "prompt_metadata.truncated": "true"}]
