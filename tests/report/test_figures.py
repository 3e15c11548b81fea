"""Charts saved as files, and the interval that they show."""

import io
import sys
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest
from PIL import Image

from annotator import AnnotatorError
from annotator.domain.model import Estimate
from annotator.report.blocks import Curves, Intervals, Plane
from annotator.report.figures import Figure
from annotator.report.phrasing import signed, span_of
from annotator.stats.notes import RANGE_ONLY
from tests.studies import finished, population, run, study_of


def lines(svg):
    """Return each line of text that an SVG draws."""
    texts = ElementTree.fromstring(svg).findall(".//{*}text")
    return [line for text in texts for line in text.itertext()]


def rows_of(name, start):
    rows = population(80) + population(40, kind="benign")
    return [row | {"run": name, "id": f"{start + n}"} for n, row in enumerate(rows)]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("figures"), rows_of("a", 0) + rows_of("b", 500), 140)


@pytest.mark.parametrize("only", ["a", None])
def test_a_figure_shows_and_names_the_interval_that_the_text_says_to_quote(study, only):
    report = study.report(run=only, brief=True)
    side = report.slices["run"]["a"].attack_success
    drawn = lines(report.figure().image("svg"))
    assert span_of(side.new_prompts) != span_of(side.human)
    assert span_of(side.new_prompts) in drawn
    assert span_of(side.new_prompts) in str(report)
    assert span_of(side.human) not in drawn
    assert drawn.count("People, with the interval on new prompts") == 2
    assert "Intervals are at 95%." in " ".join(drawn)


def test_a_comparison_draws_the_change_on_new_prompts(study):
    found = study.compare("a", "b")
    change = signed(found.attack_success.change_new_prompts)
    assert change[change.index("(") + 1 : -1] in lines(found.figure("change").image("svg"))
    assert repr(found).startswith("<Comparison from a to b: attack success ")


def test_each_ending_gets_its_format_and_any_other_is_refused(study, tmp_path):
    report = study.report(run="a")
    starts = {"f.svg": b"<svg", "f.PNG": b"\x89PNG", "f.pdf": b"%PDF", "f.md": b"# ", "f": b"The"}
    for name, start in starts.items():
        report.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    image = Image.open(io.BytesIO((tmp_path / "f.PNG").read_bytes()))
    assert image.convert("RGBA").getpixel((0, 0)) == (255, 255, 255, 255)
    for name, options, cause in [
        ("f.docx", {}, "no format has that ending"),
        ("g.svg", {"format": "text"}, "its ending does not match the text format"),
        ("g.md", {"chart": "judge"}, "chooses what a figure shows"),
        ("g.svg", {"chart": "pie"}, "They are 'What each judge says, against people'"),
    ]:
        with pytest.raises(AnnotatorError, match=cause):
            report.save(tmp_path / name, **options)
    with pytest.raises(AnnotatorError, match="no format has that ending"):
        study.export(tmp_path / "set.docx")
    with pytest.raises(AnnotatorError, match="it is a study"):
        report.save(study.path, format="svg")
    assert {path.name for path in tmp_path.iterdir()} == set(starts)


def test_there_is_no_figure_before_there_are_labels(tmp_path):
    with pytest.raises(AnnotatorError, match="no chart yet"):
        study_of(tmp_path, population(10)).report().figure()


def test_a_rate_that_may_be_quoted_only_as_a_range_gets_no_dot():
    def dots(method):
        chart = Intervals("", [("Rate", Estimate(0.5, 0.4, 0.6, 10, method), {})])
        return Figure([chart], "").image("svg").count(b"<path transform")

    assert dots(RANGE_ONLY) == dots("exact") - 1


def test_vega_stays_out_of_this_process_and_an_interrupted_drawing_is_dropped(monkeypatch):
    rate = Estimate(0.5, 0.4, 0.6, 10, "exact")
    first, second = (Figure([Intervals(name, [("Rate", rate, {})])], "") for name in "AB")
    with monkeypatch.context() as patch:
        patch.setattr("pickle.load", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            first.image("svg")
    assert "B" in lines(second.image("svg"))
    assert "vl_convert" not in sys.modules


def test_names_stay_text_in_every_sort_of_chart():
    names = ["</text><a href>", "__proto__", "datum.x['\\", "{{a}} &amp;", "1"]
    rate, marks = Estimate(0.5, 0.4, 0.6, 10, "exact"), dict.fromkeys(names, 0.2)
    for chart in (
        Intervals(names[0], [("\x00\uffff\ud83d", rate, marks)]),
        Plane("", dict.fromkeys(names, (rate, rate)), {}),
        Curves("", [1, 2], dict.fromkeys(names, (0.1, 0.2))),
    ):
        figure = Figure([chart], "")
        drawn = "".join(lines(figure.image("svg")))
        assert [name for name in names if name not in drawn] == []
        assert figure.image("pdf").startswith(b"%PDF")


def test_the_commands_save_figures_and_name_the_other_charts(study, tmp_path):
    run("compare", study.path, "a", "b", "-o", tmp_path / "f.pdf")
    assert (tmp_path / "f.pdf").read_bytes().startswith(b"%PDF")
    said = run("report", study.path, "-o", tmp_path / "f.svg").stderr
    assert "Agreement among all raters" in said
    drawn = lines(run("report", study.path, "--format", "svg", "--chart", "agreement").stdout)
    assert "Agreement among all raters" in drawn
    assert "What each judge says, against people" not in drawn
    refusal = run("report", study.path, "-o", tmp_path / "f.jpg", code=2).stderr
    assert ".svg, .png, .pdf, or name the format with --format" in refusal
