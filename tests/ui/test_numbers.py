"""A number is the one that was typed, or an error in the words of its field."""

import pytest

from annotator.domain.errors import AnnotatorError
from annotator.ui.lead.forms import read_number, whole


@pytest.mark.parametrize("typed", ["0", "100", "2.5", "1e1", "", "ten"])
def test_no_other_number_takes_the_place_of_a_bad_one(typed):
    with pytest.raises(AnnotatorError, match="“Share” must be a whole number from 1 to 99"):
        read_number("Share", typed, whole(1, 99))


def test_the_ends_and_a_blank():
    read = [read_number("Share", text, whole(1, 99), optional=True) for text in ("1", " 99", " ")]
    assert read == [1, 99, None]
