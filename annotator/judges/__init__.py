"""The judges that `Study.judge` can run, and `load`, for one that a study has exported."""

from annotator.domain.arguments import checked
from annotator.judges.classifier import Classifier
from annotator.judges.function import Function
from annotator.judges.guard import Guard
from annotator.judges.rubric import Rubric
from annotator.judges.saved import load
from annotator.judges.substring import Substring

__all__ = ["Classifier", "Function", "Guard", "Rubric", "Substring", "load"]

globals().update({name: checked(globals()[name]) for name in __all__})
