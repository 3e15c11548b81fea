"""What docs/architecture.md says of the tree is so."""

import ast
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import annotator
from tests.studies import finished, population

ROOT = Path(__file__).parents[2]
PACKAGE = Path(annotator.__file__).parent
NEW_FORMAT = """
def write(export, output):
    output.write(f"{len(export.evidence.items)} items".encode())
"""
NEW_HARNESS = """
from annotator.files import tables
from annotator.importing.harnesses.items import HarnessItems, Output

def read(source):
    if not tables.has_columns(source, "riddle"):
        return None
    items = HarnessItems(source, "Riddles")
    rows = tables.read(source).rows
    items.gather((row.place, Output(row.place, *row.values, "benign")) for row in rows)
    return items.table()
"""


def folders(root):
    found = (path.parent.relative_to(root) for path in root.rglob("__init__.py"))
    return {path.as_posix() for path in found} - {"."}


def test_the_page_shows_every_folder():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    tree = re.search(r"```text\n(.*?)```", page, re.S)[1]
    shown, path = set(), []
    for indent, name in re.findall(r"^( +)(\w+)/", tree, re.M):
        path[len(indent) // 2 - 1 :] = [name]
        shown.add("/".join(path))
    assert shown - {"ui/web"} == folders(PACKAGE)


def named_on_the_page():
    """Return the page's prose, without its code blocks, and all that it puts in backticks."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```", "", page, flags=re.S)
    return prose, set(re.findall(r"`([^`]+)`", prose))


def files_called(name):
    """Return the files or folders whose path ends with this name."""
    found = [*PACKAGE.rglob(name), *(ROOT / "tests").rglob(name), *ROOT.glob(name)]
    return found or [*ROOT.glob(f".ci/*/{name}")]


def test_every_file_that_the_page_names_exists():
    _, names = named_on_the_page()
    paths = [n for n in names if re.fullmatch(r"[\w./-]*(/|\.(py|js|sql|txt|toml))|\.ci/\S+", n)]
    assert len(paths) > 80
    assert [path for path in paths if not files_called(path)] == []


def test_every_function_that_the_page_names_is_in_its_file():
    prose, _ = named_on_the_page()
    pairs = re.findall(r"`([\w.]+)`\s+in\s+`([\w./]+(?:/|\.py|\.js))`", prose)
    assert len(pairs) > 15

    def is_defined(name, path):
        files = [f for found in files_called(path) for f in [*found.glob("*.py")] or [found]]
        code = "\n".join(file.read_text(encoding="utf-8") for file in files if file.is_file())
        definition = r"(def|class|function) {0}\b|^\s*{0}(:| =|\(.*\) {{)"
        return all(re.search(definition.format(part), code, re.M) for part in name.split("."))

    assert [pair for pair in pairs if not is_defined(*pair)] == []


def test_every_other_name_on_the_page_is_in_the_code():
    _, names = named_on_the_page()
    sources = [*PACKAGE.rglob("*.py"), *(ROOT / "tests").rglob("*.py")]
    words = {word for file in sources for word in re.findall(rb"\w+", file.read_bytes())}
    called = {name.partition("(")[0] for name in names}
    identifiers = {name for name in called if re.fullmatch(r"\w*[_A-Z]\w*", name)}
    assert len(identifiers) > 20
    assert {name for name in identifiers if name.encode() not in words} == set()


def test_the_tests_mirror_the_package():
    assert folders(ROOT / "tests") - folders(PACKAGE) == {"project", "released"}
    for test in (ROOT / "tests").glob("test_*.py"):
        assert (PACKAGE / test.name.removeprefix("test_")).exists()


def test_a_type_name_means_one_thing():
    homes = defaultdict(list)
    for module in PACKAGE.rglob("*.py"):
        for node in ast.parse(module.read_bytes()).body:
            target = node.targets[0] if isinstance(node, ast.Assign) else None
            name = node.name if isinstance(node, ast.ClassDef) else getattr(target, "id", "")
            if re.fullmatch(r"_?[A-Z][a-z]\w*", name):
                homes[name.lstrip("_")].append(module.name)
    assert len(homes) > 100
    assert {name: found for name, found in homes.items() if len(found) > 1} == {}


def with_one_more(tmp_path, folder, module, after, line):
    """A function that runs Python on a copy of the package, which has a module and a line more."""
    copy = shutil.copytree(PACKAGE, tmp_path / "annotator") / folder
    (copy / "new.py").write_text(module, encoding="utf-8")
    listing = (copy / "__init__.py").read_text(encoding="utf-8")
    (copy / "__init__.py").write_text(listing.replace(after, after + line), encoding="utf-8")
    return lambda *words: subprocess.check_output([sys.executable, *words], cwd=tmp_path, text=True)


def test_an_export_format_is_one_module_and_one_line(tmp_path):
    line = '"count": Format("new:write", "count.txt", "Count"),'
    python = with_one_more(tmp_path, "exporting", NEW_FORMAT, "FORMATS = {", line)
    finished(tmp_path, population(7))
    assert python("-m", "annotator", "export", "study.db", "--format", "count") == "7 items"


def test_a_harness_is_one_module_and_its_listing(tmp_path):
    line = "\nfrom annotator.importing.harnesses import new\nBY_COLUMNS += (new.read,)"
    python = with_one_more(tmp_path, "importing/harnesses", NEW_HARNESS, "with_behaviours", line)
    (tmp_path / "r.csv").write_text("riddle,guess\nWhat has keys?,A piano\n", encoding="utf-8")
    assert "benign: 1 new" in python("-m", "annotator", "import", "study.db", "r.csv")
