"""Wrong types anywhere in the public API, and the right ones that are not Python's own."""

import inspect
import io

import numpy as np
import pandas as pd
import pytest

from annotator import AnnotatorError, Study, judges, stats
from tests.released.surface import callables
from tests.studies import population, study_of


class Wrong:
    pass


def test_every_argument_of_the_api_refuses_a_wrong_type_by_name(tmp_path):
    study = study_of(tmp_path, population(4))
    owners, refused = {"Study": study, "Report": study.report()}, 0
    for path, function in callables():
        owner, _, method = path.partition(".")
        if path in ("stats.Estimate", "Study.settings"):
            continue
        call = getattr(owners[owner], method) if method and owner in owners else function
        signature = inspect.signature(call)
        needed = {n: p for n, p in signature.parameters.items() if p.default is p.empty}
        for name, each in signature.parameters.items():
            if each.kind is each.VAR_KEYWORD:
                continue
            bound = signature.bind_partial()
            bound.arguments |= {n: right(p) for n, p in needed.items()}
            bound.arguments[name] = [Wrong()] if each.kind is each.VAR_POSITIONAL else Wrong()
            with pytest.raises(AnnotatorError, match=rf"\b{name} must be .+ of type Wrong"):
                call(*bound.args, **bound.kwargs)
            refused += 1
    assert refused > 120


def right(parameter):
    """Return a value of the type that a required argument takes."""
    several = {parameter.VAR_POSITIONAL: (), parameter.VAR_KEYWORD: {}}
    by_name = {"function": len, "at": 1, "n": 1, "sizes": [], "labelled": [], "positives": []}
    if "Grader" in str(parameter.annotation):
        return len
    return several.get(parameter.kind, by_name.get(parameter.name, "text"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.import_items(["a.csv"]), "Each of files must be a string or a path or a Data"),
        (lambda s: s.sample("10"), "size must be a whole number or None, not '10'."),
        (lambda s: s.sample(2.5), "size must be a whole number or None, not 2.5."),
        (lambda s: s.sample(dry_run="no"), "dry_run must be True or False, not 'no'."),
        (lambda s: s.report(by=[None]), "by must be a string or a list of strings, not [None]."),
        (lambda s: s.export(io.StringIO()), "or a file that is open for writing bytes, not a"),
        (lambda s: s.report(runs="a"), "Study.report(): got an unexpected keyword argument 'runs'"),
        (lambda s: stats.allocate(["a"], 2), "sizes must be a list of whole numbers, not ['a']."),
    ],
)
def test_the_message_says_what_is_wanted(tmp_path, call, message):
    with pytest.raises(AnnotatorError) as error:
        call(Study(tmp_path / "none.db"))
    assert message in str(error.value)


def test_numbers_and_collections_of_any_library_pass(tmp_path):
    study = study_of(tmp_path, population(20, seed_used=1))
    for values in ([1], (np.int64(1),), {"1"}, np.array([1]), pd.Series(["1"]), iter("1"), 1):
        plan = study.sample(np.int32(6), seed=2.0, where={"seed_used": values}, dry_run=np.True_)
        assert (plan.items, plan.seed) == ({"harmful": 6}, 2)
    study.sample(6, dry_run=0)
    assert study.undo(np.int64(study.history()[-1].number)).number
    assert stats.allocate(np.array([50, 50]), np.int64(10)) == [5, 5]
    assert judges.Function(len, answers=("refused",), version=2).describe().version == "2"
