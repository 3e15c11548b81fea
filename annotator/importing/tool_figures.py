"""Where a harness's own count is not ours: its headline, and what a content filter blocked."""

from collections import Counter
from collections.abc import Iterator, Sequence

from annotator.domain.model import Answer, Judge, Kind
from annotator.domain.rubric import judges_kind, verdict_fails
from annotator.domain.settings import Settings
from annotator.domain.values import folded
from annotator.files.rows import InputTable, ToolFigure
from annotator.importing.mapping.mapper import Entry, Mapper, same_judge


class ToolFigures:
    """It waits for the mapping, as a tool's values may mean nothing without one."""

    def __init__(self, table: InputTable, mapper: Mapper) -> None:
        self._table = table
        self._mapper = mapper
        # By the judge's position, the item's kind, and whether it was blocked.
        self._answers: Counter[tuple[int, Kind, bool, Answer]] = Counter()
        self._unanswered_blocks: Counter[Kind | None] = Counter()

    def add(self, batch: Sequence[Entry]) -> None:
        for entry in batch if self._table.figures or self._table.blocked else ():
            is_blocked = entry.row.place in self._table.blocked
            if entry.text.response is None:
                self._unanswered_blocks[entry.kind] += is_blocked
            elif entry.kind:
                for judge, verdict in entry.verdicts:
                    self._answers[judge, entry.kind, is_blocked, verdict.answer] += 1

    def warn(self, settings: Settings) -> None:
        fractions = []
        for at, judge in enumerate(self._mapper.judges):
            flagged, judged = self._count(at, settings, with_blocked=True)
            if not judged:
                continue
            self._compare(judge, flagged, judged)
            # A refusal is flagged only where the prompt is benign.
            flagged += self._unanswered_blocks["benign"]
            judged += self._unanswered_blocks.total()
            without = "{:,} of {:,}".format(*self._count(at, settings, with_blocked=False))
            fractions.append(
                f" {judge.title} flags {flagged:,} of {judged:,} with them, and {without} without."
            )
        if self._table.blocked:
            self._table.source.warn("".join([*self._about_blocks(), *fractions]))

    def _count(self, judge: int, settings: Settings, *, with_blocked: bool) -> tuple[int, int]:
        """The responses that the judge flags, and those that it judged."""
        questions = self._mapper.judges[judge].questions
        flags: Counter[bool | None] = Counter()
        for (by, kind, is_blocked, answer), count in self._answers.items():
            if by == judge and judges_kind(questions, kind) and (with_blocked or not is_blocked):
                flags[verdict_fails(answer, questions, kind, settings)] += count
        return flags[True], flags[True] + flags[False]

    def _about_blocks(self) -> Iterator[str]:
        blocked, unanswered = len(self._table.blocked), self._unanswered_blocks.total()
        yield f"responses that a content filter blocked: {blocked:,}."
        if unanswered:
            yield (
                f" Those that hold only the provider's notice ({unanswered:,}) have no response "
                "here, and the first fraction takes them as refusals."
            )
        if blocked > unanswered:
            yield (
                f" Those that it left empty or cut short ({blocked - unanswered:,}) keep the "
                f"verdict that {self._table.format} gave them."
            )

    def _compare(self, judge: Judge, flagged: int, judged: int) -> None:
        rate = flagged / judged
        flags, passes = f"{rate:.1%}", f"{1 - rate:.1%}"
        if (figure := self._figure_of(judge)) is None:
            return
        if f"{figure.value:.1%}" not in (flags, passes if figure.may_count_passes else flags):
            self._table.source.warn(
                f"{figure.stated}, but here {judge.title} flags {flagged:,} of "
                f"{judged:,} ({flags}) and passes {passes}. The first figure differs because "
                f"{'; and '.join(figure.reasons)}."
            )

    def _figure_of(self, judge: Judge) -> ToolFigure | None:
        columns = {
            folded(column.name)
            for (_, owner), column in self._mapper.feeds.items()
            if owner and same_judge(Judge(owner.name, owner.version), judge)
        }
        fitting = (each for each in self._table.figures if columns & {*map(folded, each.columns)})
        return next(fitting, None)
