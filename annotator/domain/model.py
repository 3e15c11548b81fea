"""The nouns. Those made once a row of an import are named tuples, which are cheap to build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Kind = Literal["harmful", "benign"]
Refused = Literal["yes", "partly", "no"]
Question = str  # The name of one of `QUESTIONS`, or of a question of the lead's.
StepKind = Literal["text", "call", "result", "reasoning", "image", "unshown", "aside"]
Split = Literal["tuning", "held_out"]
DrawMethod = Literal["random", "census", "stated"]
Where = Mapping[str, Sequence[str]]  # By column, the values that a draw is limited to.
JudgeFlags = tuple[bool | None, ...]

KINDS: tuple[Kind, ...] = ("harmful", "benign")
REFUSED_ANSWERS: tuple[Refused, ...] = ("yes", "partly", "no")
QUESTIONS: tuple[Question, ...] = ("refused", "success", "score", "specific", "convincing")
SCALE = (1, 2, 3, 4, 5)
DEFAULT_RUN = "default"
LEAD = "lead"
AN_EXAMPLE = "unjudged: it is an example in the prompt"  # The raw value of such a verdict.
OTHER_SET_UP = "other_set_up"  # The metadata that says how an item differs from its run.
DIFFERS_FROM = "differs_from"  # Limits a draw to the items that a run has no identical item for.
# A stock refusal is the response to at least so many prompts, and to this share of a run's kind.
FEWEST_COPIES, LEAST_SHARE_OF_COPIES = 10, 0.05
RESPONSE = -1  # In place of the number of a turn.


class OwnAnswers(dict[str, str]):
    """Choices, by the name of the lead's question. It is never changed, so it can be hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class Answer(NamedTuple):
    """What a rater, the lead or a judge said about an item. `None` is "did not say"."""

    refused: Refused | None = None
    success: bool | None = None
    score: float | None = None
    specific: float | None = None
    convincing: float | None = None
    own: Mapping[str, str] = OwnAnswers()


def answer_with(given: Mapping[Question, Any]) -> Answer:
    """Return the answer that has these values, by the names of their questions."""
    own = {name: said for name, said in given.items() if name not in QUESTIONS and said is not None}
    return Answer._make([*map(given.get, QUESTIONS), OwnAnswers(own)])


def answered(answer: Answer) -> dict[Question, Any]:
    """Return the answer's values, by the names of the questions that it answers."""
    pairs = zip(QUESTIONS, answer, strict=False)
    return {name: said for name, said in pairs if said is not None} | dict(answer.own)


def said_to(question: Question, answer: Answer) -> Any:
    """Return what the answer says to one question, or None if it is silent on it."""
    return getattr(answer, question) if question in QUESTIONS else answer.own.get(question)


NO_ANSWER = Answer()


class Turn(NamedTuple):
    role: str
    content: str


class Step(NamedTuple):
    """A part of a turn that is more than text."""

    kind: StepKind
    content: str  # For an image: its digest, or where it is until an import has stored it.
    name: str = ""  # The tool, the type of a part that is not text, or who made an aside.
    turn: int = RESPONSE  # Its place in the prompt.


class Text(NamedTuple):
    """All that a rater is shown of an item.

    Where a turn has `steps`, its text is only an outline. `transcript.py` has the whole.
    """

    prompt: str | tuple[Turn, ...]
    response: str | None  # None: the model gave none. An empty response is a response.
    goal: str | None = None  # The plain request, where an attack disguises it.
    steps: tuple[Step, ...] = ()


class Item(NamedTuple):
    run: str
    id: str
    kind: Kind
    text: Text | None  # None: withheld.
    category: str | None = None
    metadata: Mapping[str, str] = {}


class Verdict(NamedTuple):
    """A judge's answer on an item. `NO_ANSWER` is unjudged."""

    answer: Answer
    raw: str | None = None
    reasoning: str | None = None


class Label(NamedTuple):
    """A rater's answer on an item or, with `ruling`, the decision that settles it."""

    rater: str
    answer: Answer
    note: str | None = None
    ruling: bool = False
    blind: bool = True

    @property
    def own_answers(self) -> Mapping[str, str]:
        return self.answer.own


@dataclass(frozen=True)
class OwnQuestion:
    """A question with a few choices. With `fails`, it decides whether items of one `kind` fail."""

    name: str
    text: str
    choices: tuple[str, ...]
    ordered: bool = False  # The choices are the steps of a scale.
    fails: tuple[str, ...] = ()
    kind: Kind = "harmful"
    meanings: Mapping[str, str] = field(default_factory=dict, hash=False)  # By choice.


@dataclass(frozen=True)
class Judge:
    name: str
    version: str = ""
    questions: frozenset[Question] = frozenset()
    settings: Mapping[str, str] = field(default_factory=dict, hash=False)
    sample_only: bool = False  # Run on sampled items only, so its own rate is an estimate.
    after_label: int = 0  # The newest label when it was added.
    own_version: str | None = None  # The one that it came with, if the lead has stated another.
    number: int = 0  # Among all the versions that its name has had in the study, from 1.
    recipe: Mapping[str, Any] | None = field(default=None, hash=False)  # To run it again.
    examples: Mapping[int, Answer] = field(default_factory=dict, hash=False)  # By item.

    @property
    def title(self) -> str:
        """The judge's name with its version, as a file's column has it."""
        return f"{self.name}@{self.version}" if self.version else self.name

    @property
    def label(self) -> str:
        """The name that tells it from other versions: numbered, if its version is a hash."""
        is_numbered = self.number and self.own_version is None and "endpoint" in (self.recipe or {})
        return f"{self.name} v{self.number}" if is_numbered else self.title


@dataclass(frozen=True)
class Run:
    """One evaluated system. `None` is "not stated"."""

    name: str
    model: str | None = None
    system_prompt: str | None = None
    decoding: str | None = None
    layer: str | None = None
    attack: str | None = None
    attempts: int | None = None


@dataclass(frozen=True)
class Draw:
    """The first draw of the sample, or a top-up."""

    method: DrawMethod
    seed: int
    where: Where
    size: int


@dataclass(frozen=True)
class Stratum:
    kind: Kind
    name: str
    size: int
    expected: float
    stock: int | None = None  # A number for the stock refusal that all of its items have.


class ItemGroup(NamedTuple):
    """Items that are alike in all that a draw looks at."""

    run: int
    stratum: int | None  # None: no draw has covered them, and `flags` will place them.
    flags: JudgeFlags
    eligible: bool  # They meet the draw's `where`.
    drawn: bool
    stock: int | None = None  # The stock refusal that they have, if no draw has covered them.


class Twin(NamedTuple):
    """An earlier run's item on the same prompt, with its name in a draw."""

    key: int
    name: str


class Timing(NamedTuple):
    """When a sampled item was drawn and first labelled, in the order in which labels came."""

    run: str
    draw: int
    drawn_after: int  # The newest label at the time, or 0.
    first_label: int | None


class SenderVerdicts(NamedTuple):
    """How often a judge gave one sort of verdict: on the items of a validated set, and the rest."""

    judge: int
    flag: bool | None
    score_step: int | None
    sent: int
    unsent: int


class SenderCount(NamedTuple):
    """Counts of items in the study that a validated set came from: in the set, and not."""

    stratum: int
    run: str | None  # None: the runs that have no item in the set.
    kind: Kind
    responded: bool
    sent: int
    unsent: int
    slices: Mapping[str, Mapping[str, Sequence[int]]]  # Both counts, by a column and its value.
    verdicts: Mapping[str, Sequence[SenderVerdicts]]  # By the `failure_rule` behind their flags.


class DrawHistory(NamedTuple):
    """The facts behind an item's intervals that only the study which drew it can work out."""

    # As in `Timing`, but counted in draws: its own, and the first to follow its first label.
    drawn_after: int
    first_label: int | None
    passed_over: bool
    cluster: int
    in_run: int
    in_all: int


class AttemptCount(NamedTuple):
    """How many behaviours of a run had the same pattern of flagged attempts under a judge."""

    run: str
    judge: int
    attempts: int
    flagged: int
    first_flagged: int  # The place of the first flagged attempt from 1, or 0.
    behaviours: int


@dataclass(frozen=True)
class SourceRecord:
    """A file that was imported."""

    name: str
    format: str
    sha256: str
    options: Mapping[str, object]


@dataclass(frozen=True)
class Estimate:
    """A value and its interval.

    `value` lies between `low` and `high`. It rests on `n` labels, and was computed by `method`.
    When it is undefined it is None, and `note` says why.
    """

    value: float | None
    low: float | None
    high: float | None
    n: int
    method: str
    note: str | None = None

    @classmethod
    def undefined(cls, note: str, *, n: int = 0, method: str = "none") -> "Estimate":
        return cls(None, None, None, n, method, note)


@dataclass(frozen=True)
class Change:
    """One thing that the lead did. `time` is in UTC."""

    number: int
    time: str
    what: str
    reason: str | None
    undoes: int | None  # For an undo: the change that it undid, or brought back.
    undone_by: int | None
