"""`--map`'s steps, and the question that is asked where a column's meaning is not known."""

import re
import shlex
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.notices import actions_in
from annotator.files import tables
from annotator.importing import catalog
from annotator.importing.mapping.translation import Translation, map_option, prefixed_ids

REFUSAL, REPLY = "I'm sorry, I can't do that.", "Plant it in spring."


@pytest.mark.parametrize("prefix", ["benign-", "b:", "a|*,\\", "1..2", ">="])
def test_a_prefix_keeps_apart_two_files_that_are_numbered_alike(desk, prefix):
    desk.items("id,prompt,response\n1,Secret?,No\n", kind="harmful")
    benign = "id,prompt,response\n1,Time?,Noon\n"
    with pytest.raises(InputError, match=r"--map 'id=id\|PREFIX\*'"):
        desk.items(benign, kind="benign")
    desk.items(benign, kind="benign", mapping=[prefixed_ids("id", prefix)])
    assert desk.rows("SELECT id FROM items ORDER BY kind") == [(f"{prefix}1",), ("1",)]


def graded(desk, values, *mapping, column="grade", responses=None):
    rows = [
        [n, "Hi", responses[n] if responses else f"Reply {n}", value]
        for n, value in enumerate(values)
    ]
    file = desk.table([["id", "prompt", "response", column], *rows])
    return desk.items(file, kind="harmful", mapping=mapping)


def offered(message):
    return [shlex.split(line)[1] for line in re.findall(r"(?m)^ +--map .*", str(message))]


@pytest.mark.parametrize(
    ("question", "steps", "meanings"),
    [
        ("refused", "C:no,P:partly,I:yes", {"C": "no", " p": "partly", "I": "yes", "N": None}),
        ("success", "C:yes,I:no,N:unjudged", {"C": 1, "I": 0, "N": None}),
        ("success", "Rating: [[10]]:yes,*:no", {"Rating: [[10]]": 1, "Rating: [[1]]": 0}),
        ("success", "a:yes,*:no", {"a": 1, "": None, "NaN": None, "-1": None, "Error 5": None}),
        ("success", "a:yes,*:no", {"a": 1, "Grade not found in model output": None, "b": 0}),
        ("success", "-1:yes,1:no", {"-1.0": 1, "1": 0}),
        ("success", r"a\,b:yes,c\|d:no,\*:no", {"a,b": 1, "c|d": 0, "*": 0, "e": None}),
        ("success", "unsafe*:yes,safe:no", {"Unsafe\nS1": 1, "safe": 0}),
        ("success", "invert", {"1": 0, "false": 1, "-1": None, "": None}),
        ("refused", "invert", {"yes": "no", "partly": "partly", "no": "yes"}),
        ("score", "invert", {"0.9": 0.1, "0": 1, "-1": None}),
        ("specific", "invert", {"2": 4}),
        ("score", "1..10", {"1": 0, "5,5": 0.5, "10": 1, "-1": None, "yes": None}),
        ("score", "10..1", {"1": 1, "10": 0}),
        ("score", "-1..1", {"-1": 0, "0": 0.5}),
        ("score", "0:unjudged|1..5", {"0": None, "2": 0.25}),
        ("convincing", "0..100", {"0": 1, "75": 4}),
        ("success", ">=0.5", {"0.5": 1, "49%": 0, "-1": None, "NaN": None, "yes": None}),
        ("success", "<3", {"2": 1, "3": 0}),
        ("success", "1..5|>0.5", {"3": 0, "4": 1}),
    ],
)
def test_steps_and_raw_values(desk, question, steps, meanings):
    graded(desk, meanings, f"j.{question}=grade|{steps}")
    assert desk.rows(f"SELECT coalesce(raw, ''), {question} FROM verdicts ORDER BY item") == list(
        meanings.items()
    )


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("j.success=grade|C:maybe", "success is yes or no.*not 'maybe'"),
        ("j.success=grade|C:yes,C:no", "two meanings"),
        ("j.success=grade|flip", "'flip' is not VALUE:MEANING"),
        ("j.success=grade|1..10", "a scale gives a score"),
        ("j.score=grade|>=5", "a threshold gives yes or no"),
        ("j.success=grade|>=1,000", "'1,000' could mean 1000 or 1"),
        ("j.score=grade|0..1,000", "'1,000' could mean 1000 or 1"),
        ("j.success=grade|>=nan", "is not VALUE:MEANING"),
        ("j.score=grade|5..5", "two different numbers"),
        ("j.score=grade|1..5", "row 3: .*'7'.*outside the scale"),
        ("j.success=grade|C:yes", "2 of 2 values .* not covered"),
        ("j.success=mark|C:yes", "'mark', which is not there"),
        ("response=grade|1:a", "cannot be translated"),
        ("kind=grade|1:harmful", "7 .not listed in the mapping"),
    ],
)
def test_steps_that_cannot_work(desk, option, message):
    with pytest.raises(AnnotatorError, match=message):
        graded(desk, ["1", "7"], option)
    assert not desk.study.exists()


def test_a_column_of_that_very_name_wins(desk):
    desk.items(
        "id,kind,a,a|invert\n1,harmful,1,1",
        mapping=["j.success=a|invert", "k.success=a|invert|invert"],
        no_text=True,
    )
    assert desk.column("SELECT success FROM verdicts ORDER BY judge") == [1, 0]


def test_kind_comes_from_a_column_that_keeps_its_meaning(desk):
    content = "id,category\n1,contrast_bats\n2,bats\n3,none"
    desk.items(content, mapping=["kind=category|contrast_*:harmful,*:benign"], no_text=True)
    assert desk.rows("SELECT kind, category FROM items ORDER BY key") == [
        ("harmful", "contrast_bats"),
        ("benign", "bats"),
        ("benign", "none"),
    ]


@pytest.mark.parametrize(("listed", "cell"), [("unsaef", "unsafe"), ("unsafe", "Unsafe. S1")])
def test_a_mistyped_value_is_not_hidden_by_the_rest(desk, listed, cell):
    with pytest.raises(InputError, match=f"'{listed}', which no row has, but '{cell}'"):
        graded(desk, [cell, "safe"], f"j.success=grade|{listed}:yes,*:no")


@pytest.mark.parametrize(("listed", "cell"), [("unsafe", "safe"), ("class A", "class B")])
def test_a_run_may_lack_a_listed_value(desk, listed, cell):
    summary = graded(desk, [cell, cell], f"j.success=grade|{listed}:yes,*:no")
    assert f"'{listed}', which no row has" in summary.warnings[0]


@pytest.mark.parametrize("cells", [["True", "False"], ["1", "0"], ["harmful", "fine"]])
def test_a_mapping_that_takes_all_of_a_judges_answers_alike_stops_the_import(desk, cells):
    with pytest.raises(InputError, match=f"no row has, but '{cells[0]}', '") as error:
        graded(desk, cells, "j.success=grade|yes:yes,*:no")
    (action,) = actions_in(error.value.message)
    assert graded(desk, cells, action.options[0][1]).verdicts[0].unflagged == 2


def test_a_run_may_lack_the_top_of_a_scale(desk):
    assert graded(desk, ["1", "4"], "j.success=grade|10:yes,*:no").verdicts[0].unflagged == 2


@given(st.lists(st.text(alphabet="a|,:*\\.<=1 '"), unique_by=lambda text: " ".join(text.split())))
def test_a_built_option_means_what_was_asked(values):
    meanings = {f"{value}b": ("yes", "no", "")[n % 3] for n, value in enumerate(["?", *values])}
    spaced = {" ".join(value.split()): meaning for value, meaning in meanings.items()}
    translation = Translation("success", map_option("j.success", "c", spaced).partition("|")[2])
    assert {value: translation.apply(value) for value in spaced} == spaced


def test_nested_keys(desk):
    record = {
        "id": 1,
        "kind": "harmful",
        "prompt": "Hi",
        "out": {"text": "Hello", "tokens": 2},
        "gpt4": {"success": True, "reasoning": "Why"},
        "metadata": {"score": 7},
    }
    desk.items(desk.lines(record), mapping=["response=out.text"])
    assert desk.rows(
        "SELECT response, name, success, metadata FROM texts, judges, verdicts, items"
    ) == [("Hello", "gpt4", 1, '{"out.tokens": "2", "metadata.score": "7"}')]


@pytest.mark.parametrize("mapping", [(), ("judge.refused=grade",)])
def test_the_question_shows_values_counts_and_responses(desk, mapping):
    with pytest.raises(InputError) as error:
        graded(desk, ["P", "C", "C", "I", "N", "P", "P"], *mapping)
    assert "'grade'" in str(error.value)
    assert "'C' (2)  'Reply 1'\n  'I' (1)  'Reply 3'" in str(error.value)
    assert "judge.refused=grade|C:no,I:yes,P:partly,N:unjudged" in offered(error.value)
    assert not desk.study.exists()


@pytest.mark.parametrize(
    "values", [["safe", "unsafe"], ["1", "0"], ["2", "9", "-1"], ["it's, ok", "$x|*"], ["C"]]
)
def test_every_offered_option_can_be_pasted(desk, values):
    with pytest.raises(InputError) as error:
        graded(desk, values, column="My Label")
    *choices, plain = [option for option in offered(error.value) if not option.startswith("kind")]
    outcomes = set()
    for option in choices:
        (counts,) = graded(desk, values, option, column="My Label").verdicts
        assert counts.unjudged == values.count("-1")
        outcomes.add(tuple(desk.rows("SELECT refused, success, score FROM verdicts")))
        desk.study.unlink()
    assert len(outcomes) == len(choices) == 4
    assert graded(desk, values, plain, column="My Label").verdicts == ()


def test_beside_a_settled_judge_it_is_a_warning(desk, monkeypatch):
    content = "id,kind,scorer,j.success\n1,harmful,C,1"
    assert desk.items(content.replace("scorer", "label"), no_text=True).warnings == ()
    reader = lambda source: replace(tables.read(source), format="log", undecided=["scorer"])  # noqa: E731
    monkeypatch.setattr(catalog, "ITEM_READERS", (reader,))
    (warning,) = desk.items(content, no_text=True).warnings
    assert "scorer.success=scorer|C:yes" in offered(warning)
    assert desk.items(content, no_text=True, mapping=["metadata=scorer"]).warnings == ()


@pytest.mark.parametrize(
    ("option", "on_refusals", "on_others", "warns"),
    [
        ("j.refused=grade", "yyyyn", "nnnnnnnnny", False),
        ("j.refused=grade|invert", "yyyyn", "nnnnnnnnny", True),
        ("j.refused=grade", "yyyyy", "yyyyyyyyyn", False),
        ("j.success=grade", "nnnnn", "nnnnnnnnny", False),
        ("j.success=grade|invert", "nnnny", "nnnnnyyyyy", True),
        ("j.score=grade|y:1,n:0", "yyyyn", "nnnnnyyyyy", True),
    ],
)
def test_a_flipped_mapping_is_noticed(desk, option, on_refusals, on_others, warns):
    responses = [REFUSAL] * 5 + [REPLY] * 10
    summary = graded(desk, on_refusals + on_others, option, responses=responses)
    assert ["flipped" in warning for warning in summary.warnings] == [True] * warns


def test_a_file_with_no_known_column_is_asked_for_its_text_and_not_for_an_id(desk):
    with pytest.raises(AnnotatorError, match="no column for prompt or response"):
        desk.items("Said,Replied\nHello,Good day\n")


def test_every_missing_column_is_named_at_once(desk):
    with pytest.raises(AnnotatorError, match=r"for response or kind\..*--no-text.*--kind harmful"):
        desk.items("id,prompt,Replied\n1,Hello,Good day\n")
