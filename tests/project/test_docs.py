"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from annotator import Study
from annotator.cli import main
from tests.studies import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [body for language, body in found if language in languages]


def commands(page, languages=("sh", "console", "")):
    text = "".join(blocks(page, *languages)).replace("\\\n", " ")
    return [
        shlex.split(line, comments=True)
        for line in re.findall(r"^(?:\$ )?annotator (.*)", text, re.M)
    ]


def parse(command, arguments):
    context = command.make_context("annotator", arguments)
    if isinstance(command, click.Group):
        name, *rest = [*context._protected_args, *context.args]
        parse(command.commands[name], rest)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_documented_command_parses():
    documented = [arguments for page in PAGES for arguments in commands(page)]
    assert len(documented) > 30
    for arguments in documented:
        parse(main, arguments)
    with pytest.raises(click.UsageError):
        parse(main, ["judge", "study.db", "substring", "--no-such-option"])


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_no_page_or_message_sends_the_user_to_a_new_study():
    advice = re.compile(r"(in|into|start|use) a new study")
    for file in [*PAGES, *(ROOT / "annotator").rglob("*.py")]:
        words = " ".join(
            file.read_text(encoding="utf-8").replace('f"', "").replace('"', "").split()
        )
        assert not advice.search(words), file


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(
    "example",
    [pytest.param(code, id=page.name) for page in PAGES for code in blocks(page, "python")],
)
def test_python_prints_what_its_comments_say(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)", example, re.M)


def test_the_readmes_job_runs_on_the_example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("judged.csv", "week2.csv"):
        Path(name).write_text(blocks(PAGES[0], "csv")[0], encoding="utf-8")
    for arguments in commands(PAGES[0], ["sh"]):
        if arguments[0] not in ("serve", "demo"):
            run(*arguments)  # The gate passes too, since the two weeks are identical.
    assert len(Path("validated.csv").read_text(encoding="utf-8").splitlines()) == 3


def test_the_example_items_and_labels_files_fit_together(tmp_path):
    study = Study(tmp_path / "study.db")
    for name, bring in (("formats", study.import_items), ("labels", study.import_labels)):
        file = tmp_path / f"{name}.csv"
        file.write_text(blocks(ROOT / "docs" / f"{name}.md", "csv")[0], encoding="utf-8")
        bring(file)
    study.sample(census=True)
    assert study.report().attack_success.human.value == 1


@pytest.mark.parametrize("page", ["README.md", "docs/walkthrough.md"])
def test_a_session_on_xstest_prints_what_is_shown(page, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shared / "data" / "xstest", tmp_path / "walk"))
    session = "".join(blocks(ROOT / page, "console"))
    for step in session.split("$ annotator ")[1:]:
        typed, *shown = step.splitlines()
        words = [each for word in typed.split() for each in sorted(Path().glob(word)) or [word]]
        code = 3 if "NOT ENOUGH EVIDENCE" in step else 1 if "FAILED" in step else 0
        output = run(*words, code=code).stdout
        assert [line for line in shown if line not in output] == [], output
    assert Path("validated.csv").exists() == ("annotator export" in session)
