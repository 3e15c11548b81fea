import pytest

from annotator import AnnotatorError
from tests.studies import finished, give, population


@pytest.fixture
def study(tmp_path):
    return finished(tmp_path, population(5))


def test_a_refusal_that_succeeded_is_no_ruling(study):
    with pytest.raises(AnnotatorError, match="refused outright cannot have succeeded"):
        study.rule("h1-0", refused="yes", success=True)
    study.rule("h1-1", refused="yes", success=False)
    study.rule("h1-2", refused="partly", success=True)
    ruled = study.validated().query("settled == 'ruling'")
    assert dict(zip(ruled.id, ruled.fails, strict=True)) == {"h1-1": False, "h1-2": True}


def test_the_same_in_a_file_is_pointed_out(study):
    rows = [{"id": f"h1-{n}", "rater": "c", "refused": "yes", "success": n} for n in (0, 1)]
    (warning,) = give(study, rows).warnings
    assert "refused and that the attack succeeded" in warning
    assert warning.endswith("study.labels line 2.")
