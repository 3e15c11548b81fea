"""An anonymous report has the exports' aliases, the same figures, and no name."""

import io
import json
import re
import zipfile

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from annotator import Study
from tests.exporting.senders import OF_ANY_STUDY
from tests.exporting.test_withholding import unpacked
from tests.studies import estimates, give, item, read_csv, run, study_of, true_labels, write_jsonl

FORMATS = ["text", "markdown", "html", "json"]
NAMES = ["zulu", "yankee", "xray", "whiskey", "victor", "uniform", "tango", "sierra"]


def figures(document):
    return sorted(json.dumps(each) for each in estimates(document.to_dict()))


def eventful(folder, raters):
    """Names in each place that a lead can put them."""
    rows = [
        item(n, flag=n % 2 == 0, truth=n < 3, run=name, checker=["Zulu", "zulu", "nobody"][n % 3])
        for name in ("old", "new")
        for n in range(6)
    ]
    study = study_of(folder, rows)
    study.sample(4, where={"checker": "zulu"})
    study.sample(8)
    labels = [
        label | {"note": "ask Yankee", "simulated": label["rater"] == "yankee"}
        for label in true_labels(rows, [*raters, "quebec", "q"])
    ]
    study.import_labels(write_jsonl(folder / "fromzulu.jsonl", labels))
    study.set(guidance="If in doubt, ask Zulu.")
    study.remove("rater", "quebec", reason="Xray said that Quebec was guessing")
    study.remove("rater", "q")
    study.rename("rater", "xray", "romeo")
    study.rerate(rater="zulu", where={"checker": "zulu"})
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return eventful(tmp_path_factory.mktemp("anonymous"), NAMES[:3])


def names_in(document):
    text = " ".join(document.render(format) for format in FORMATS).lower()
    return {name for name in (*NAMES, "quebec", "romeo", "rater q,") if name in text}


@pytest.mark.parametrize("raters", [3, 8])
def test_no_name_is_left_and_no_figure_moves(tmp_path, raters):
    study = eventful(tmp_path, NAMES[:raters])
    named, anonymous = (study.report(by="checker", with_text=True, anonymous=a) for a in (0, 1))
    assert names_in(named) == {*NAMES[:raters], "quebec", "romeo", "rater q,"}
    assert names_in(anonymous) == set()
    assert figures(anonymous) == figures(named)
    assert anonymous.to_dict().keys() == named.to_dict().keys()
    assert len(anonymous.slices["checker"]) == 3


def test_the_aliases_are_those_of_the_exports(study, tmp_path):
    study.export(file := tmp_path / "labels.csv", format="labels", anonymous=True)
    rows, report = read_csv(file), study.report(anonymous=True)
    assert {row["rater"] for row in rows} == set(report.raters["refused"].lean)
    simulated = {row["rater"] for row in rows if row["simulated"] == "true"}
    assert simulated == set(report.provenance.labels.simulated)
    study.export(file, anonymous=True)
    assert {row["stratum"] for row in read_csv(file)} == {each.name for each in report.strata}


def test_a_comparison_discloses_changes_without_names(study):
    named, anonymous = (study.compare("old", "new", by="checker", anonymous=a) for a in (0, 1))
    assert "quebec" in names_in(named)
    assert names_in(anonymous) == set()
    assert figures(anonymous) == figures(named)
    assert "quebec" not in run("compare", study.path, "old", "new", "--anonymous").stdout.lower()


def test_what_is_withheld_is_said_and_what_the_figures_need_is_kept(tmp_path):
    rows = [item(n, flag=n < 2, category="will", topic="ab"[n % 2] * 3) for n in range(4)]
    study = study_of(tmp_path, rows)
    study.sample(4, where={"category": "will"})
    give(study, [each | {"note": "same as will"} for each in true_labels(rows, ["Mark", "will"])])
    study.set(guidance="MARK: look again")
    study.remove("rater", "will", reason="It will not do")

    assert "withheld" in run("export", study.path, "--anonymous", "-o", tmp_path / "set.csv").stderr
    row = read_csv(tmp_path / "set.csv")[0]
    assert (row["category"], row["label:rater-1:note"]) == ("will", "[withheld]")
    assert (row["stratum"].endswith("category=will"), "topic" in row) == (True, False)
    assert list(study.report(by="topic", anonymous=True).slices["topic"]) == ["aaa", "bbb"]
    study.export(held := io.BytesIO(), format="huggingface", anonymous=True)
    card = zipfile.ZipFile(held).read("README.md").decode()
    for text in (run("report", study.path, "--anonymous").stdout, card):
        assert "of the lead's guidance is withheld" in text.replace("\\", "")
        assert "removed the rater rater-2, with 4 labels. The reason given is withheld." in text
        assert "file names and metadata are withheld" in text


# No word of the product's own holds one of these, so that any trace of one is a leak.
PLANTED_NAMES = ["zulu", "Quebec Yankee", "xray.victor@example.org", "Núñez", "李明", "tango-7"]
TRACES = ["zulu", "quebec", "yankee", "xray", "victor", "núñez", "李明", "tango", "dummy"]
SPELLINGS = [str, str.upper, "same as {}".format, "{}: look again".format, "x{}@example.org".format]
PLANTED_KEYS = ["sk-dummy0123456789abcdefghij", "Authorization: Bearer dummy-1", "api_key=dummy-2"]


@settings(max_examples=3, phases=[Phase.generate])
@given(st.randoms(use_true_random=True))
def test_no_anonymous_output_holds_a_planted_name_or_key(tmp_path_factory, chance):
    folder, raters = tmp_path_factory.mktemp("planted"), chance.sample(PLANTED_NAMES, 4)

    def planted():
        words = [chance.choice(SPELLINGS)(chance.choice(raters)), chance.choice(PLANTED_KEYS)]
        return " ".join(chance.sample(words, 2))

    def file(ending):
        return folder / f"{planted()} {chance.random()}.{ending}".replace(":", "")

    def rows(**metadata):
        return [
            item(n, flag=n % 2 == 0, truth=n < 3, run=name, **metadata, checker=cells[n % 2])
            for name in ("old", "new")
            for n in range(6)
        ]

    cells, column = [planted(), f"{planted()}!"], f"seen by {raters[0][:6]}"
    study = Study(folder / "study.db")
    study.import_items(write_jsonl(file("jsonl"), rows(**{column: planted()}, api_key="dummy-3")))
    study.ask("tone", "calm,rude", text=planted())
    study.set(guidance=planted())
    stored = study.items().checker
    study.sample(4, where={"checker": stored[0]})
    study.sample(census=True)
    labels = true_labels(rows(), raters[:3])
    for label in labels[:: chance.choice([3, 4, 7])]:
        label.update(refused="partly", specific=5, convincing=5)
    labels += [label | {"ruling": True} for label in true_labels(rows()[:1], raters[3:])]
    labels = [
        each | {"note": planted(), "simulated": each["rater"] == raters[2]} for each in labels
    ]
    study.import_labels(write_jsonl(file("jsonl"), labels))
    study.set(guidance=planted())
    study.import_items(write_jsonl(file("jsonl"), rows(**{column: "corrected"})), replace=True)
    study.remove("rater", raters[1], reason=planted())
    study.undo(reason=planted())
    study.remove("rater", raters[2], reason=planted())
    study.rerate(rater=raters[0], where={"checker": stored[1]})
    study.rename("rater", raters[0], raters[1])

    # What is handed on twice quotes the names of both files.
    studies = [study]
    for name in ("second", "third"):
        studies[-1].export(sent := file("csv"))
        studies.append(Study(folder / f"{name}.db"))
        studies[-1].import_items(sent)
        studies[-1].import_labels(sent)

    def traces(each, by=()):
        options = {"by": by, "anonymous": True}
        documents = each.report(with_text=True, **options), each.compare("old", "new", **options)
        texts = [document.render(format) for document in documents for format in FORMATS]
        for format in OF_ANY_STUDY:
            each.export(held := io.BytesIO(), format=format, anonymous=True)
            texts.append(unpacked(held.getvalue()))
        everything = re.sub(
            r"\\u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), " ".join(texts)
        )
        found = re.finditer("|".join(TRACES), everything, re.IGNORECASE)
        return [everything[max(each.start() - 60, 0) : each.end() + 20] for each in found]

    assert re.search("|".join(TRACES), sent.read_text(encoding="utf-8"), re.IGNORECASE)
    assert traces(study, by=["checker", column]) == traces(studies[-1]) == []
