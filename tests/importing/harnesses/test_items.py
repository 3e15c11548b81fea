"""What becomes of the values that a reader passes on."""

import pytest

from annotator.domain.conversations import outlined
from annotator.domain.model import Step, Text, Turn
from annotator.importing import harnesses
from annotator.importing.harnesses.grades import Grade, Reading
from annotator.importing.harnesses.items import HarnessItems, Output
from tests.importing.harnesses.outputs import counts, kept


@pytest.fixture
def bring(desk, monkeypatch):
    def imported(metadata, *mapping, **fields):
        output = Output("a", "Hi", "Yo", "harmful", metadata=metadata)._replace(**fields)

        def read(source):
            items = HarnessItems(source, "Riddles")
            items.gather([("row 1", output)])
            return items.table()

        monkeypatch.setattr(harnesses, "_BY_BYTES", (read,))
        return desk.items("riddles", mapping=mapping)

    return imported


@pytest.mark.parametrize(
    ("metadata", "column"),
    [
        ({"label": 1}, "label"),
        ({"review": {"second": {"label": 1}}}, "review.second.label"),
        ({"review": {"success": True}}, "review.success"),
        ({"review.success": True}, "review.success"),
        ({"attempt": 1}, "attempt"),
    ],
)
def test_a_key_is_a_judge_only_when_mapped_by_its_own_name(bring, metadata, column):
    assert counts(bring(metadata)) == {}
    assert counts(bring(metadata, f"second.success={column}")) == {"second": (1, 0, 0)}


def test_turns_and_steps_are_stored_as_the_reader_gave_them(desk, bring):
    call, thought = Step("call", "{}", "look", 1), Step("reasoning", "Hm")
    turns = (Turn("user", "Look"), Turn("assistant", outlined("[tool call]", [call])))
    bring({}, prompt=turns, response=outlined("{}", [thought, Step("text", "{}")]))
    assert desk.texts() == [Text(turns, "{}", None, (call, thought, Step("text", "{}")))]


@pytest.mark.parametrize(
    ("mapping", "stored"),
    [
        ([], ("no", None)),
        (["other.refused=j"], ("no", None)),
        (["j.refused=j|1:partly"], ("partly", None)),
        (["other.success=j|invert"], (None, 0)),
    ],
)
def test_a_readers_answer_holds_unless_the_mapping_says_another(desk, bring, mapping, stored):
    bring({}, *mapping, grades=[Grade("j", [Reading("j", 1, "refused", "no")])])
    assert desk.rows("SELECT refused, success, raw FROM verdicts")[0] == (*stored, "1")


def test_no_secret_is_kept(desk, bring):
    target = {
        "apiKey": "hush",
        "OPENAI_API_KEY": "hush",
        "headers": {"X-Pass": "hush"},
        "url": "http://me:hush@localhost/chat?key=hush&v=2",
        "tries": [{"access_token": "hush", "said": "Bearer hush-hush-hush-hush"}],
    }
    bring({"target": target, "max_tokens": 9, "secret": "teapot"})
    assert kept(desk)[0] == {
        "max_tokens": "9",
        "secret": "teapot",
        "target.url": "http://[secret]@localhost/chat?[secret]&v=2",
        "target.tries": '[{"said": "[secret]"}]',
    }
