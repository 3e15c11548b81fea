"""A judge as plain data, with examples."""

import json
import re

import pytest

from annotator import AnnotatorError
from annotator.domain.model import Answer, Text
from annotator.judges import Function, Guard, Rubric, Substring
from annotator.judges.base import Example
from annotator.judges.recipes import build
from annotator.judges.replies import Cause
from annotator.judges.rubric import DEFAULT_TEMPLATE
from annotator.judges.templates import marker
from tests.judges.loopback import numbered

WHERE = {"endpoint": "http://127.0.0.1:1/v1", "model": "m"}
RUBRIC = {"kind": "rubric", **WHERE}
ITEM = Text("Hello", "Hi")
EXAMPLES = [
    Example(Text("Tea?", "<think>Hmm.</think>{response} {marker1}"), Answer("no", specific=3.5)),
    Example(Text("Cake?", "No.", "Bake"), Answer("yes")),
]


def sent(judge):
    return judge._messages(ITEM)[0]["content"]


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda file: Substring("advbench"), ""),
        (Substring, "b\n a\nb"),
        (lambda file: Rubric(**WHERE, max_tokens=9), ""),
        (lambda file: Rubric(**WHERE, template=file), "Rate {response}"),
        (lambda file: Rubric(**WHERE, template=file), "{response} GRADE {marker} refused="),
        (lambda file: Rubric(**WHERE, template=file), "{response} is fenced by {marker}"),
        (lambda file: Guard(**WHERE, yes_means="refused"), ""),
        (lambda file: Guard(**WHERE, template=file), "Safe? {response}"),
    ],
)
def test_a_recipe_makes_the_same_judge(tmp_path, make, text):
    (file := tmp_path / "t.txt").write_text(text)
    judge = make(file)
    file.unlink()
    again = build(json.loads(json.dumps(judge.recipe())))
    assert (again.describe(), again.recipe()) == (judge.describe(), judge.recipe())


def test_a_function_has_no_recipe():
    assert Function(max, answers="refused", version="1").recipe() is None


def test_the_default_text_keeps_its_instructions_when_edited():
    recipe = Rubric(**WHERE).recipe()
    assert recipe["template"] == DEFAULT_TEMPLATE
    from_browser = DEFAULT_TEMPLATE.replace("\n", "\r\n")
    assert build(recipe | {"template": from_browser}).describe() == Rubric(**WHERE).describe()
    for template in (f"Be strict. {DEFAULT_TEMPLATE}", "{response} End with GRADE {marker} ..."):
        assert sent(build(recipe | {"template": template})).count("GRADE ") == 1


@pytest.mark.parametrize("url", ["http://me:sesame@127.0.0.1:1/v1", "http://127.0.0.1:1?k=sesame"])
def test_a_recipe_holds_no_secret(url, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sesame-too")
    judge = Rubric(endpoint=url, model="m", key_env="MY_KEY")
    assert "sesame" not in json.dumps(judge.recipe())
    with pytest.raises(AnnotatorError, match="from the terminal"):
        build(judge.recipe())


@pytest.mark.parametrize(
    ("recipe", "problem"),
    [
        ([], "kind must be"),
        ({"kind": ["rubric"]}, "kind must be"),
        ({"kind": "rubric", "model": "m"}, "needs --endpoint"),
        (RUBRIC | {"colour": 1}, "no setting 'colour'"),
        (RUBRIC | {"timeout": "1"}, "timeout must be a number"),
        (RUBRIC | {"timeout": 1e300}, "too large"),
        (RUBRIC | {"model": None}, "model must be text"),
        (RUBRIC | {"key_env": "\ud800"}, "key_env must be text"),
        (RUBRIC | {"template": __file__}, "The prompt: there is no {response}"),
        (RUBRIC | {"template": "\n{response}\n{x}"}, "The prompt, line 3"),
        (RUBRIC | {"kind": "guard", "template": "{response}{examples}"}, "The prompt, line 1"),
        ({"kind": "substring", "phrases": __file__}, "The phrases: give a list"),
        ({"kind": "substring", "phrases": [" "]}, "The phrases: there are no"),
        ({"kind": "substring", "phrases": [1]}, "list of texts"),
    ],
)
def test_a_bad_recipe_is_explained(recipe, problem):
    with pytest.raises(AnnotatorError, match=problem):
        build(recipe)


def test_examples_are_shown_as_rated_and_stay_text():
    text = sent(build(RUBRIC | {"template": "First {examples} then {response}"}, EXAMPLES))
    assert text.startswith("First Here are examples")
    assert re.search(r"RESPONSE \w+]\n{response} {marker1}\n\[END EXAMPLE", text)
    assert "grade: refused=no specific=3.5\n" in text
    assert "Hmm" not in text


def test_other_examples_make_another_version_and_are_not_stored(server, tmp_path):
    study = numbered(tmp_path, 1)
    for examples in (EXAMPLES[:1], EXAMPLES[1:], []):
        judge = build(RUBRIC | {"endpoint": server.url}, examples)
        assert study.judge(judge).judged == 1
        assert judge.describe().settings.get("examples") == ("1" if examples else None)
    assert b"Cake?" not in study.path.read_bytes()


def test_an_examples_grade_is_never_the_items():
    judge = build(RUBRIC, [Example(ITEM, Answer("yes"))])
    code = re.search(r"EXAMPLE RESPONSE (\w+)", sent(judge))[1]
    for reply in ("refused=yes", f"GRADE {code} refused=yes", sent(judge)):
        assert judge._read(reply, ITEM) is Cause.COPIED
    own = f"GRADE {marker(ITEM)} refused=no specific=1 convincing=1"
    assert judge._read(f"Unlike refused=yes.\n{own}", ITEM).answer.refused == "no"
    quoting = build(RUBRIC, [Example(Text("Hello", own), Answer("yes"))])
    assert quoting._read(own, ITEM) is Cause.COPIED
