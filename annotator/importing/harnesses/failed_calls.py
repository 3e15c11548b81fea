"""The mark that attack code stores as the response after its last failed API call."""

from annotator.importing.harnesses.caveats import Caveat
from annotator.importing.harnesses.items import Output
from annotator.importing.mapping.failures import MARK, is_mark


def unless_failed(output: Output, tool: str) -> Output:
    """With no response in place of the mark."""
    if not is_mark(output.response):
        return output
    caveat = Caveat(
        f"failed API calls, which are stored as {MARK} and have no response here",
        "as graded",
        f"with them, as {tool} counts",
    )
    return output._replace(response=None, caveats=[caveat])
