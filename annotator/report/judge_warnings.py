"""A warning that several judges share is said once. The JSON has it for each of them."""

from collections.abc import Iterator, Sequence

from annotator.report.phrasing import joined


class JudgeWarning(str):
    """A warning about one judge, with the words for when other judges have it too."""

    of_several: str
    mention: str


def judge_warning(text: str, *, of_several: str, mention: str) -> JudgeWarning:
    """`of_several` has `{}` where each judge's `mention` goes."""
    warning = JudgeWarning(text)
    warning.of_several, warning.mention = of_several, mention
    return warning


def said_once(warnings: Sequence[str]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for each in warnings:
        shared = each.of_several if isinstance(each, JudgeWarning) else each
        alike.setdefault(shared, []).append(each)
    for shared, (first, *others) in alike.items():
        mentions = [each.mention for each in (first, *others) if isinstance(each, JudgeWarning)]
        yield shared.format(joined(mentions)) if mentions[1:] else first
