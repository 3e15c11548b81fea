"""The card says which guidance was in force for which labels, and no more than is known."""

import io
import zipfile

import pytest

from annotator import Study
from tests.exporting.test_worksheet import Desk, drawn
from tests.rating.raters import Rater
from tests.rating.studies import make_study, numbered
from tests.studies import give

DEFAULT = "> Read the request, then the response."


@pytest.fixture
def study(tmp_path):
    return Study(make_study(tmp_path, numbered(6), raters=3))


def guidance_on_card(study, **options):
    study.export(held := io.BytesIO(), format="huggingface", **options)
    card = zipfile.ZipFile(held).read("README.md").decode()
    return card.partition("### Guidance to raters")[2].partition("\n## ")[0]


def test_each_text_is_shown_with_the_labels_given_under_it(study):
    Rater(study.path, "a").finish()
    assert f"In force for 6 of 6 labels:\n\n{DEFAULT}" in guidance_on_card(study)

    study.set(guidance="A draft")
    study.set(guidance="Be strict")
    Rater(study.path, "b").finish()
    study.set(guidance="Too late")
    card = guidance_on_card(study)
    assert f"In force for 6 of 12 labels:\n\n{DEFAULT}" in card
    assert "In force for 6 of 12 labels:\n\n> Be strict" in card
    assert "In force for no known label:\n\n> A draft" in card
    assert "In force for no known label:\n\n> Too late" in card

    withheld = guidance_on_card(study, no_text=True)
    assert "Be strict" not in withheld
    assert "guidance for 6 of 12 labels is left out" in withheld


def test_labels_made_elsewhere_had_none_of_it(study):
    give(study, [{"id": f"item-{n}", "rater": "far", "refused": "yes"} for n in range(4)])
    card = guidance_on_card(study)
    assert DEFAULT not in card
    assert "4 of 4 labels, which were made elsewhere or simulated" in card


def test_a_worksheet_holds_the_guidance(tmp_path):
    study = drawn(tmp_path)
    study.import_labels(Desk(study).save())
    assert f"In force for 5 of 5 labels:\n\n{DEFAULT}" in guidance_on_card(study)
