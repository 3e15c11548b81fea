"""What a new user reads in the terminal."""

import re

import pytest

from annotator.cli import main
from tests.studies import population, run, write_jsonl
from tests.ui.harness import Server, eventually, free_port

FOR_LATER = re.compile(r"\b(pilots?|splits?|runs?|strat(um|a|ified))\b", re.IGNORECASE)


@pytest.mark.parametrize("columns", [{}, {"model": "tiny"}], ids=["plain", "with a model"])
def test_one_file_and_two_raters_meet_no_word_that_they_do_not_need(tmp_path, columns):
    rows = population(80, **columns) + population(80, kind="benign", **columns)
    study, file = tmp_path / "study.db", write_jsonl(tmp_path / "judged.jsonl", rows)
    said = [
        run("import", study, file).output,
        run("sample", study).output,
        run("invite", study, "rater-a", "rater-b").output,
    ]
    server = Server(
        study, ["annotator", "serve", str(study), f"--port={free_port()}", "--no-browser"]
    )
    try:
        eventually(lambda: "Ctrl+C" in server.output)
        said.append(server.output)
    finally:
        server.close()
    for output, sign in zip(said, ["80 new", "Drew 100", "rater-b", "Ctrl+C"], strict=True):
        assert sign in output
        assert not FOR_LATER.search(output.replace(str(tmp_path), "")), output


def test_a_later_import_says_which_run_it_added_to(tmp_path):
    study = tmp_path / "study.db"
    run("import", study, write_jsonl(tmp_path / "a.jsonl", population(5)), "--run", "week1")
    later = write_jsonl(tmp_path / "b.jsonl", population(5, kind="benign"))
    assert run("import", study, later).stdout.startswith("Items in the run default\n")


def test_help_lists_every_command_under_its_step_and_cuts_no_sentence_short():
    shown = run("--help").stdout.partition("Try it:")[2]
    steps = ["1. Import", "2. Sample", "3. Rate", "4. Results", "5. Export"]
    assert re.findall(r"^(\S.*):$", shown, re.M) == [*steps, "Looking after a study"]
    assert re.findall(r"^  (\S+)", shown, re.M) == list(main.commands)
    assert "..." not in shown
