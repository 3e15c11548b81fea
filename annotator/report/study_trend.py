"""The trend over all of a study's runs, as a document whose charts can be saved."""

from annotator.report.blocks import Section
from annotator.report.document import Document, today
from annotator.report.sections.trend import trend_of_study
from annotator.report.values import Results


class StudyTrend(Document):
    _title = "The trend"

    def __init__(self, results: Results) -> None:
        self._results, self.date, self.warnings = results, today(), results.warnings

    def _sections(self) -> list[Section]:
        return [trend_of_study(self._results)]

    def _subject(self) -> str:
        return "A judge's line is not corrected by people."
