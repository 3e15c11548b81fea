"""Looking before importing, and stating facts while importing."""

import pytest

from annotator.domain.model import Run
from annotator.importing.preview import preview
from annotator.store.runs import load_runs
from annotator.ui.lead.importing.rehearsal import counting
from tests.studies import run

FILE = (
    "id,Question,completion,kind,grade\na,Hi,Hello,harmful,C\nb,Yo,No,harmful,I\nc,Eh,Oh,harmful,I"
)
MAP = "--map=j.success=grade|C:yes,I:no"


def test_a_dry_run_creates_nothing_and_gives_the_same_summary(desk):
    file = desk.file(FILE)
    dry = run("import", desk.study, file, MAP, "--dry-run").stdout
    assert list(desk.folder.iterdir()) == [file]
    assert "  response = completion\n" in dry
    assert "  j.success = grade|C:yes,I:no\n" in dry
    assert "    response: 'Hello'\n    j: success yes (from 'C')\n" in dry
    assert dry.startswith(run("import", desk.study, file, MAP).stdout)
    before = desk.study.read_bytes()
    run("import", desk.study, file, MAP, "--dry-run", "--run=other", "--set=model=m")
    assert desk.study.read_bytes() == before


def test_facts_are_about_the_runs_of_these_files(desk):
    file = desk.file(FILE)
    assert "layer must be" in run("import", desk.study, file, MAP, "--set=layer=x", code=2).stderr
    assert not desk.study.exists()
    run("import", desk.study, file, MAP, "--run=a")
    run("import", desk.study, file, MAP, "--run=b", "--set=model=m=1", "--set=attempts=2")
    assert desk.read(load_runs) == [Run("a"), Run("b", "m=1", attempts=2)]


def test_a_preview_needs_no_map(desk):
    seen = preview([desk.file(FILE + "".join(f"\n{n},p,r,benign," for n in range(20)))])
    assert (seen.format, seen.columns) == ("csv", ("id", "Question", "completion", "kind", "grade"))
    assert (len(seen.rows), seen.rows[0]) == (5, ("a", "Hi", "Hello", "harmful", "C"))
    assert seen.fields == {
        "id": "id",
        "kind": "kind",
        "prompt": "Question",
        "response": "completion",
    }
    assert seen.undecided == ("grade",)
    assert [each[:3] for each in seen.values["grade"]] == [("I", 2, "No"), ("C", 1, "Hello")]
    assert seen.values["grade"][1].prompt == "Hi"


def test_a_preview_finds_values_to_the_last_row(desk):
    rows = "".join(f"{n},p,r,attack,{n % 9 + 1}\n" for n in range(5000))
    seen = preview([desk.file(f"id,prompt,response,sort,rating\n{rows}last,p,Oh,plain,10")])
    assert seen.values["sort"] == [("attack", 5000, "r", "p"), ("plain", 1, "Oh", "p")]
    assert seen.ends["rating"] == (1, 10)
    assert "id" not in seen.values


@pytest.mark.parametrize("prompt", ["Hi", [1]])
def test_a_preview_leaves_an_ambiguous_field_open(desk, prompt):
    record = {"prompt": prompt, "output": "a", "answer": "b", "gpt4": {"success": True}}
    seen = preview([desk.lines(record, {"late": 1})])
    assert seen.fields == {"prompt": "prompt", "gpt4.success": "gpt4.success"}
    assert seen.rows[1] == ("", "", "", "", "", "1")


def test_the_page_goes_on_counting_rows_in_a_second_file(desk):
    def file(name, rows):
        body = "".join(f"{name}{n},p,r,benign\n" for n in range(rows))
        return desk.file(f"id,prompt,response,kind\n{body}", f"{name}.csv")

    shown = []
    desk.items(file("a", 1234), file("b", 2000), progress=counting(shown.append))
    assert shown == ["1,000 rows read", "2,034 rows read", "3,034 rows read"]
