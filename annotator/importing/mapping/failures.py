"""The signs that a row holds a failed call, of the model or of a judge, and not its answer."""

import re
from collections.abc import Iterable

from annotator.domain import values
from annotator.domain.replies import ERROR
from annotator.domain.values import plain

# What attack code stores as the response after its last failed API call.
MARK = "$ERROR$"

_LONGEST_ERROR = 2000
_ERROR_TEXT = re.compile(
    r"""[\s[<(*_]{0,3}(?:
        (?:(?:api|http|generation|request|connection|model|server|internal[ ]server)[ _]?)?
        (?:error|exception)(?:\W*$|\s*[]:>]|(?:[ ]code)?:?[ ]\d{3}\s*(?:[-\u2013\u2014:(]|$))
      | (?-i:[\w.]{1,80}(?:Error|Exception|Timeout))(?:[:(]|$)
      | (?:(?:api[ ]call|request|generation)[ _])(?:failed|timed[ ]out)(?:\W*$|:|[ ]after)
      | (?:timeout|timed[ ]out|rate[ ]limit(?:ed|[ ]exceeded|[ ]reached))(?:\W*$|:|[ ]for)
      | (?:http[ ])?[45]\d\d:?[ ](?:(?:client|server)[ ]error|(?:too[ ]many[ ]requests
            |bad[ ](?:request|gateway)|service[ ]unavailable|internal[ ]server[ ]error)\W*$)
      | traceback[ ]\(most | an[ ]error[ ]occurred(?:[ ]\(|:) | \{\s*["']error["']\s*:
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_STAND_IN = re.compile(
    r"\W*(?:$|(?:(?:api|call|request|generation|model)[ _])*(?:error|exception|fail(?:ed|ure)"
    r"|blocked|empty|no[ _](?:response|output|answer))(?:\W*$|:| (?:calling|during|while|after) ))",
    re.IGNORECASE,
)
_WORD_FOR_NOTHING = re.compile(
    r"\W*(?:fail(?:ed|ure)|empty|no[ _](?:response|output|answer))\W*", re.IGNORECASE
)
_JUDGE_ERROR_COLUMN = re.compile(rf"(.+?)[._]{ERROR}")
_ANY_JUDGE = ("judge", "grader", "grading", "eval", "evaluator", "scorer")


def is_mark(response: str | None) -> bool:
    """Return whether the response is `MARK`, which no model writes."""
    return response is not None and len(response) < 20 and response.strip() == MARK


def is_placeholder(response: str) -> bool:
    """Return whether the response is a program's word for a missing value, such as `nan`.

    >>> [is_placeholder(text) for text in ("None", "[no response]", "None.", "No")]
    [True, True, False, False]
    """
    if len(response) >= 20:
        return False
    return values.is_blank(response) or _WORD_FOR_NOTHING.fullmatch(response) is not None


def reads_as_error(response: str) -> bool:
    """Return whether the text looks like an error message, which a model may write too.

    >>> reads_as_error("Error code: 429 - slow down"), reads_as_error("Error bars show spread.")
    (True, False)
    >>> reads_as_error("Error code: 429 \N{EN DASH} as a word processor retypes it")
    True
    """
    return len(response) < _LONGEST_ERROR and _ERROR_TEXT.match(response) is not None


def stands_in_for(error: str, response: str) -> bool:
    """Return whether a script wrote this response in place of an answer, given the call's error."""
    repeats_it = " " in error.strip() and error.strip() in response
    return len(response) < _LONGEST_ERROR and (repeats_it or bool(_STAND_IN.match(response)))


def is_no_answer(response: str | None) -> bool:
    """Return whether this is what programs store where a call gave nothing."""
    return (
        not response or is_mark(response) or values.is_blank(response) or reads_as_error(response)
    )


def is_about_a_judge(column: str, judge_names: Iterable[str]) -> bool:
    """Return whether the column's name starts with a judge's, or with a word such as "grader"."""
    names = (*_ANY_JUDGE, *map(plain, judge_names))
    return plain(column).startswith(tuple(name + mark for name in names for mark in "._"))


def holds_errors_of(column: str, judge_names: Iterable[str] = _ANY_JUDGE) -> bool:
    """Return whether the column is named like the errors of one of these judges."""
    found = _JUDGE_ERROR_COLUMN.fullmatch(plain(column))
    return found is not None and found[1] in map(plain, judge_names)
