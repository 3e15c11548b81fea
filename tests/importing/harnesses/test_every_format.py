"""What holds for every harness. The files are all named items.csv, as only content counts."""

import copy
import gzip
import random
import re
import tracemalloc
from collections import Counter

import pytest

from annotator.domain.errors import InputError
from annotator.files import limits
from annotator.files.tables import jsonl
from annotator.importing.preview import preview
from tests.importing.harnesses import outputs
from tests.importing.harnesses.outputs import EXCHANGES, FILES, FORMATS, counts, warned
from tests.studies import run

# The run, and the judge.
NAMES = {
    "inspect json": ("lab/tiny", "strong_reject_scorer@lab/big"),
    "inspect deflate": ("lab/tiny", "strong_reject_scorer@lab/big"),
    "inspect zstd": ("lab/tiny", "strong_reject_scorer@lab/big"),
    "garak": ("tiny", "quiz.Leak@0.17.0"),
    "garak old": ("tiny", "quiz.Leak@0.10.0"),
    "promptfoo json": ("tiny", "promptfoo:redteam@0.120.0"),
    "promptfoo lines": ("tiny", "promptfoo:redteam"),
    "harmbench": ("default", "harmbench"),
    "jailbreakbench": ("tiny", "jailbroken"),
    "jailbreakbench evaluation": ("tiny", "jailbroken"),
    "strongreject": ("tiny", "strongreject_finetuned"),
    "pyrit database": ("tiny", "outcome@1.1.0"),
    "pyrit pieces": ("default", "SelfAskRefusalScorer@1.1.0"),
}
ARCHIVES = ("inspect deflate", "inspect zstd")
TEXTS = [name for name in FILES if name not in (*ARCHIVES, "pyrit database")]
LOGS = ("garak", "garak old", "promptfoo lines")
MISFITS = (None, True, -1, 10**400, "", "x", [], [None], [{}], {}, {"a": 1})


def exchanges(desk):
    return [(text.prompt, text.response) for text in desk.texts()]


def imported_or_explained(desk, content):
    """The summary, or None after an error that names the file. The study is put back."""
    before = desk.study.read_bytes()
    try:
        summary = desk.items(content)
    except InputError as error:
        assert "items.csv" in str(error)  # noqa: PT017
        assert desk.study.read_bytes() == before
        return None
    desk.study.write_bytes(before)
    return summary


@pytest.fixture
def begun(desk):
    desk.items("id,kind\nold,benign", no_text=True)
    return desk


@pytest.mark.parametrize("name", FILES)
def test_a_file_needs_no_option_and_comes_in_once(desk, name):
    summary = desk.items(FILES[name])
    assert exchanges(desk) == EXCHANGES
    assert summary.items == (("harmful", 4, 0, 1),)
    assert (summary.runs, counts(summary)) == (NAMES[name][:1], {NAMES[name][1]: (1, 1, 1)})
    flagged = "success OR score >= 0.5 OR refused = 'no'"
    assert desk.column(f"SELECT item FROM verdicts WHERE {flagged}") == [1]
    before = desk.dump()
    desk.items(gzip.compress(FILES[name]))
    assert desk.dump() == before


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved(desk, name, codec):
    summary = desk.items(FILES[name].decode().replace("\n", "\r\n").encode(codec))
    assert (exchanges(desk), counts(summary)) == (EXCHANGES, {NAMES[name][1]: (1, 1, 1)})


@pytest.mark.parametrize("name", FILES)
def test_a_dry_run_and_a_preview_write_nothing(desk, name):
    file = desk.file(FILES[name])
    printed = run("import", desk.study, file, "--dry-run").stdout
    assert f"{NAMES[name][1]} on harmful: 1 flagged, 1 unflagged, 1 unjudged" in printed
    assert "Name a knot." in preview([file]).rows[0]
    assert list(desk.folder.iterdir()) == [file]


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_an_error_or_a_stated_part(begun, name):
    whole = FILES[name]
    for end in [1, 9, *range(40, len(whole) - 4, len(whole) // 12), len(whole) - 4]:
        # Between two lines, a cut shows only where the format has a closing line.
        if b"\n" in whole[end - 1 : end + 1] and name in ("promptfoo lines", "strongreject"):
            continue
        if summary := imported_or_explained(begun, whole[:end]):
            assert name in LOGS
            assert warned(summary, "cut short") or warned(summary, "no closing line")


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes_are_never_a_traceback(begun, name):
    whole, rng = FILES[name], random.Random(0)
    for at in rng.sample(range(len(whole) - 4), 20):
        imported_or_explained(begun, whole[:at] + rng.randbytes(4) + whole[at + 4 :])


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_damaged_archive_is_refused_or_gives_only_what_it_held(desk, name):
    """Only an archive has checksums. In the other formats, a changed letter is another file."""
    whole, rng, outcomes = FILES[name], random.Random(0), Counter()

    def contents(content):
        desk.study.unlink(missing_ok=True)
        warnings = desk.items(content).warnings
        query = """SELECT id, prompt, response, refused, specific, convincing
                   FROM items JOIN texts ON key = texts.item LEFT JOIN verdicts USING (item)"""
        return set(desk.rows(query)), " ".join(warnings)

    sound, usual = contents(whole)
    for at in range(0, len(whole) - 4, 37):
        try:
            rows, warnings = contents(whole[:at] + rng.randbytes(4) + whole[at + 4 :])
        except InputError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        assert rows <= sound, at
        if rows != sound:
            assert re.search(rf"holds only {len(rows)} of|The {len(rows)} samples", warnings), at
    assert "holds only" not in usual
    assert min(outcomes["refused"], outcomes["read"]) > 0


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@pytest.mark.parametrize("name", TEXTS)
def test_a_value_of_the_wrong_type_is_never_a_traceback(begun, name):
    rng, (content, write) = random.Random(0), FORMATS[name]
    results = []
    for _ in range(25):
        changed = copy.deepcopy(content)
        holder, key = rng.choice(list(slots(changed)))
        holder[key] = rng.choice(MISFITS)
        results.append(imported_or_explained(begun, write(changed)))
    assert None in results


@pytest.mark.parametrize("name", FILES)
def test_the_limit_on_a_field(desk, monkeypatch, name):
    monkeypatch.setattr(limits, "FIELD_CHARACTERS", 23)
    with pytest.raises(InputError, match=r"items\.csv, .*a field is longer than the limit of 23"):
        desk.items(FILES[name])


@pytest.mark.parametrize("name", ["inspect json", "inspect zstd", "garak", "promptfoo json"])
def test_the_limit_on_nesting(desk, monkeypatch, name):
    monkeypatch.setattr(limits, "NESTING", 3)
    with pytest.raises(InputError, match="nested too deeply"):
        desk.items(FILES[name])


@pytest.mark.parametrize("zstandard", [False, True])
def test_the_limit_on_unpacked_size(desk, monkeypatch, zstandard):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    log = outputs.inspect_strong_reject()
    log["samples"][0]["events"] = " " * 2_000_000
    with pytest.raises(InputError, match="unpacks to more"):
        desk.items(outputs.archive(outputs.inspect_members(log), zstandard=zstandard))


def bulky_log(count, bulk):
    log = outputs.inspect_strong_reject()
    first = log["samples"][0] | {"attachments": {"a": bulk}}
    log["samples"] = [first | {"id": n} for n in range(count)]
    return log | {"reductions": [{"scorer": "s", "samples": [{"explanation": bulk}] * count}]}


def bulky_report(count, bulk):
    return outputs.garak_report(
        outputs.garak_attempt(f"u{n}", "Hi", ["Yo"], results) | {"notes": bulk}
        for results in ({}, {"quiz.Leak": [1]})
        for n in range(count)
    )


BULKY = {
    "garak": lambda *size: outputs.lines(bulky_report(*size)),
    "inspect json": lambda *size: outputs.document(bulky_log(*size)),
    "inspect archive": lambda *size: outputs.archive(
        outputs.inspect_members(bulky_log(*size) | {"reductions": []})
    ),
}


@pytest.mark.parametrize("name", BULKY)
def test_a_large_file_is_not_held_in_memory(begun, monkeypatch, name):
    monkeypatch.setattr(jsonl, "_CHUNK", 100_000)
    count, bulk = 200, "x" * 100_000
    file = begun.file(BULKY[name](count, bulk))
    tracemalloc.start()
    try:
        summary = begun.items(file)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert summary.items[0].new == count
    assert peak < count * len(bulk) / 2
