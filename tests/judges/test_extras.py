"""The base install is light, and says how to get what it lacks."""

import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.judges.loopback import numbered
from tests.studies import run

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
PROJECT = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
HEAVY = {"torch", "transformers", "openai"}


def pulled_in(requirements):
    """All that these bring with them, by the installed packages' own metadata."""
    seen, waiting = set(), [(line, "") for line in requirements]
    while waiting:
        line, extra = waiting.pop()
        needed = Requirement(line)
        if needed.marker is None or needed.marker.evaluate({"extra": extra}):
            wanted = {(canonicalize_name(needed.name), each) for each in ("", *needed.extras)}
            for name, each in wanted - seen:
                waiting += [(inner, each) for inner in requires(name) or []]
            seen |= wanted
    return {name for name, _ in seen}


def test_the_base_install_pulls_in_neither_torch_nor_the_client():
    base = pulled_in(PROJECT["dependencies"])
    assert "markupsafe" in base  # Needed only at one remove.
    assert not base & HEAVY


def test_importing_the_judges_imports_none_of_them():
    script = "import sys, annotator.cli, annotator.judges; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "annotator.judges.classifier" in loaded
    assert not loaded & HEAVY


@pytest.mark.parametrize(
    ("judge", "module"), [("rubric", "openai"), ("guard", "openai"), ("classifier", "torch")]
)
def test_a_missing_extra_is_named_with_its_command(server, tmp_path, monkeypatch, judge, module):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(sys, "executable", "/my env/bin/python")
    options = [] if judge == "classifier" else ["--endpoint", server.url]
    result = run("judge", numbered(tmp_path, 1).path, judge, "--model", tmp_path, *options, code=2)
    *install, target = shlex.split(result.stderr.partition("In your clone of annotator, run:")[2])
    assert install == ["/my env/bin/python", "-m", "pip", "install"]
    extra = PROJECT["optional-dependencies"][target.removeprefix(".[").removesuffix("]")]
    assert module in [Requirement(line).name for line in extra]
