import json

import pytest

from annotator.report.json_text import as_json


def test_the_text_is_the_standard_librarys():
    value = {'é"\n': [1, 1.0, True, None, -1e-20, "{,}\x00", [], {}, [{2: "x", None: [0]}]]}
    assert as_json(value) == json.dumps(value, indent=2)


def test_a_number_that_json_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="not JSON compliant"):
        as_json({"value": [float("nan")]})
