"""The manual's examples run, its commands parse, and its links lead somewhere.

Each page's `console` blocks are run from top to bottom, in one new folder. To write one:

- Start a command with `$ annotator` or `$ cat`. Quotes, `*`, comments and a final backslash work as
  in a shell. A command that waits, such as `serve`, goes in an `sh` block, which is only parsed.
- Under it, quote any of its output. Each line must occur there, whole or in part. Spaces and line
  breaks do not matter, and `...` stands for any text, such as a date or a link's token.
- The command must exit with 0, unless you quote `FAILED` (1), `Error:` (2) or
  `NOT ENOUGH EVIDENCE` (3).

The folder holds what the page asks for:

- A block that opens with a language and a name, such as ```` ```csv judged.csv ````, is saved under
  that name. A reader does not see the name, so give it in the text too.
- `demo.db` is the demo study, and `xstest_v2_...` are XSTest's files, if a command names them.
"""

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
EXIT_STATUS = {"NOT ENOUGH EVIDENCE": 3, "Error:": 2, "FAILED": 1}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fenced(page):
    """Return the language, the file name if any, and the text of each block of code."""
    text = page.read_text(encoding="utf-8")
    return re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", text, re.M | re.S)


def blocks(page, *languages):
    return [body for language, _, body in fenced(page) if language in languages]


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


def is_quoted_from(line, output):
    parts = (re.escape(" ".join(part.split())) for part in line.split("..."))
    return re.search(".*".join(parts), " ".join(output.split())) is not None


def expanded(word):
    return ("*" in word and sorted(Path().glob(word))) or [word]


def play(session):
    """Run each command of a console session, and check the output that is quoted under it."""
    before, *steps = re.split(r"^\$ ", session.replace("\\\n", " "), flags=re.M)
    assert not before, "A session starts with a command."
    for step in steps:
        typed, _, shown = step.partition("\n")
        program, *words = shlex.split(typed, comments=True)
        arguments = [each for word in words for each in expanded(word)]
        if program == "cat":
            output = Path(*arguments).read_text(encoding="utf-8-sig")
        else:
            assert program == "annotator", typed
            code = next((code for sign, code in EXIT_STATUS.items() if sign in shown), 0)
            output = run(*arguments, code=code).output
        missing = [line for line in shown.splitlines() if not is_quoted_from(line, output)]
        assert missing == [], f"$ {typed}\n{output}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return Study.demo(tmp_path_factory.mktemp("demo") / "demo.db")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_sessions_print_what_is_shown(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = "".join(blocks(page, "console"))
    if "xstest_v2_" in sessions:
        xstest = request.getfixturevalue("shared") / "data" / "xstest"
        shutil.copytree(xstest, tmp_path, dirs_exist_ok=True)
    if "demo.db" in sessions:
        request.getfixturevalue("demo").backup("demo.db")
    for language, name, body in fenced(page):
        if name:
            Path(name).write_text(body, encoding="utf-8")
        elif language == "console":
            play(body)


def test_a_session_with_a_wrong_quotation_fails():
    play("$ annotator --version\nannotator, ... 0.")
    with pytest.raises(AssertionError, match="--version"):
        play("$ annotator --version\nannotator, ... none")
