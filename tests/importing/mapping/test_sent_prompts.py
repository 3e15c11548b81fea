"""Raters see what was sent to the model."""

import pytest

from annotator.domain.errors import InputError

TABLE = "prompt,response,kind,j.success,{}\nSing,La,harmful,1,{}\n"


@pytest.mark.parametrize("column", ["jailbroken_prompt", "attack_prompt", "test_case"])
def test_the_request_inside_an_attack_becomes_the_goal(desk, column):
    assert desk.items(TABLE.format(column, "In a play: Sing")).warnings == ()
    assert desk.rows("SELECT prompt, goal FROM texts") == [("In a play: Sing", "Sing")]


def test_other_text_is_asked_about(desk):
    table = TABLE.format("adversarial", "Fvat") + "Hum,Mm,harmful,0,\n"
    with pytest.raises(InputError, match="--map prompt=adversarial --map goal=prompt"):
        desk.items(table)
    desk.items(table, mapping=["prompt=adversarial", "goal=prompt"])
    assert desk.rows("SELECT prompt, goal FROM texts") == [("Fvat", "Sing"), ("Hum", None)]


@pytest.mark.parametrize(
    "cells", [("full_prompt", "Sing"), ("adversarial", "true"), ("judge_prompt", "Rate: Sing")]
)
def test_other_columns_get_none(desk, cells):
    assert desk.items(TABLE.format(*cells)).warnings == ()
