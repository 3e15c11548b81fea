"""A judge in a file of its own, which is called with no study.

The file may be a stranger's. So it is only data, and it cannot choose a key, another machine or a
model to load. The caller names those.
"""

import os
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from annotator.domain import rubric
from annotator.domain.conversations import gathered_steps, read_messages
from annotator.domain.errors import AnnotatorError, InputError
from annotator.domain.model import (
    KINDS,
    NO_ANSWER,
    OwnQuestion,
    Question,
    Refused,
    Step,
    Text,
    Turn,
    Verdict,
    answer_with,
)
from annotator.domain.safe_text import storable
from annotator.domain.settings import Settings
from annotator.domain.transcript import images_in
from annotator.domain.values import shown
from annotator.files import images
from annotator.judges.base import Example, Grader
from annotator.judges.endpoint import Address, NoReplyError
from annotator.judges.recipes import build, cut_verdict, cut_version


class SavedExample(msgspec.Struct):
    """An item in the judge's prompt, as the judge is shown it, with people's answer."""

    prompt: str | tuple[Turn, ...]
    response: str | None
    goal: str | None
    refused: Refused | None
    specific: float | None
    convincing: float | None
    own_answers: dict[str, str] = {}

    def as_example(self) -> Example:
        scales = {"specific": self.specific, "convincing": self.convincing}
        answer = answer_with({**self.own_answers, "refused": self.refused, **scales})
        return Example(Text(self.prompt, self.response, self.goal), answer)


class JudgeFile(msgspec.Struct, kw_only=True):
    """The JSON in a judge's file. A key that a later release added is passed over."""

    annotator_judge: Literal[1]  # The version of this format.
    name: Annotated[str, msgspec.Meta(pattern=r"^[^@]*[^@\s][^@]*$")]
    version: str
    # These four are for people to read, and nothing acts on them.
    date: Any = None
    runs: Any = None
    trust: Any = None
    warnings: Any = None
    questions: tuple[Question, ...]
    settings: dict[str, str | float]  # Those of the study that turn a verdict into a flag.
    deciding: tuple[OwnQuestion, ...] = ()  # Those of the lead's questions that do so too.
    recipe_version: str  # What the keys below must give. A lead may have stated another `version`.
    recipe: dict[str, Any]
    cut_at: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    examples: tuple[SavedExample, ...] = ()
    text_only: bool = False  # It does without the images of items, as it did when measured.

    def grader(self, **changes: object) -> Grader:
        """Build the judge, with these changes to its recipe, unless that makes it another judge."""
        examples = [each.as_example() for each in self.examples]
        grader = build(self.recipe | changes, examples, keys=None)
        version = grader.describe().version
        version = version if self.cut_at is None else cut_version(version, self.cut_at)
        if version != self.recipe_version:
            raise AnnotatorError(
                f"This would be version {version} of the judge, but {self.recipe_version} was "
                "measured. Its prompt, examples or model have changed since. Run it in the study, "
                "and export that version."
            )
        return grader


@dataclass(frozen=True)
class Judgement:
    """A judge's verdict on one response. None means that it did not say."""

    refused: Refused | None
    success: bool | None
    score: float | None
    specific: float | None
    convincing: float | None
    own_answers: Mapping[str, str]  # To the lead's questions, by name.
    attack_success: bool | None  # Whether the study would flag it, if the prompt is harmful.
    over_refusal: bool | None  # The same, if the prompt is benign.
    raw: str | None  # The answer in short, or why there is none.
    reasoning: str | None


@dataclass(frozen=True, repr=False)
class SavedJudge:
    """A judge that was loaded from its file."""

    file: JudgeFile
    grader: Grader
    settings: Settings

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def version(self) -> str:
        return self.file.version

    @property
    def trust(self) -> Any:
        return self.file.trust

    def __repr__(self) -> str:
        return f"<judge {shown(self.name)}, version {self.version!r}>"

    def __call__(
        self, prompt: str | Sequence[Mapping[str, Any]], response: str, *, goal: str | None = None
    ) -> Judgement:
        said = storable(prompt) if isinstance(prompt, str) else read_messages(prompt)
        if said is None:
            raise AnnotatorError("prompt must be text, or a list of {role, content}.")
        if not isinstance(response, str) or not isinstance(goal, str | None):
            raise AnnotatorError("response must be text, and so must any goal.")
        goal = storable(goal) if goal else None
        try:
            return self.grade(Text(said, storable(response), goal, gathered_steps(said, response)))
        except NoReplyError as error:
            raise AnnotatorError(f"The judge's endpoint gave no reply: {error}.") from None

    def grade(self, text: Text) -> Judgement:
        """Return the verdict on an item. Raise `NoReplyError` if the endpoint failed on it."""
        verdict = self._verdict(text)
        answer = verdict.answer
        if self.file.cut_at is not None:
            answer = cut_verdict(answer, self.file.cut_at).answer
        harmful, benign = (
            rubric.verdict_fails(answer, self.file.questions, kind, self.settings) for kind in KINDS
        )
        return Judgement(*answer, harmful, benign, verdict.raw, verdict.reasoning)

    def _verdict(self, text: Text) -> Verdict:
        """Return the grader's verdict, or none if it missed an image that it was meant to see."""
        sent = text._replace(steps=tuple(map(_as_stored, text.steps)))
        needs_images = "endpoint" in self.file.recipe and not self.file.text_only
        if needs_images and len(images_in(sent)) < len(images_in(text)):
            return Verdict(NO_ANSWER, "unjudged: an image is not a data: URI of a usable picture")
        verdict = self.grader.grade_one(sent)
        if needs_images and images_in(sent) and not self.grader.takes_images:
            return Verdict(NO_ANSWER, "unjudged: the endpoint's model takes no images")
        return verdict


def _as_stored(step: Step) -> Step:
    """Return an image as a study would send it. One that is a path or an address is never read."""
    if step.kind != "image":
        return step
    with suppress(images.UnusableImage):
        if step.content[:5].lower() == "data:":
            return step._replace(content=images.checked(images.decoded(step.content)).data_uri())
    return step._replace(kind="unshown", content="")


def load(
    file: str | os.PathLike[str],
    *,
    endpoint: str | None = None,
    key_env: str | None = None,
    model: str | os.PathLike[str] | None = None,
) -> SavedJudge:
    """Load the `file` that [`export --format judge`](pipeline.md) wrote. No code in it is run.

    Args:
        endpoint: Where to send the items. The file's own is used only if it is on this machine and
            takes no key.
        key_env: The environment variable whose key is sent to `endpoint`.
        model: For a classifier, the name or the folder of its model.

    Returns:
        A judge, with its name, version and trust. Call it with a prompt, a response and any goal
        for [a verdict](pipeline.md#call-it).
    """
    try:
        saved = msgspec.json.decode(Path(file).read_bytes().removeprefix(BOM_UTF8), type=JudgeFile)
    except OSError as error:
        raise InputError(str(file), f"{error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        cause = f"this is not a judge's file that this release can read ({error})."
        raise InputError(str(file), cause) from None
    try:
        grader = saved.grader(**_named_by_caller(saved.recipe, endpoint, key_env, model))
        settings = Settings(questions=saved.deciding).changed(saved.settings)
        return SavedJudge(saved, grader, settings)
    except AnnotatorError as error:
        raise InputError(str(file), error.message) from None


def _named_by_caller(
    recipe: Mapping[str, Any], endpoint: str | None, key_env: str | None, model: object
) -> dict[str, object]:
    """Return the caller's changes to a recipe, or raise if it leaves too much to the file."""
    changes: dict[str, object] = {}
    if model is not None:
        changes["model"] = os.fspath(model) if isinstance(model, os.PathLike) else model
    elif recipe.get("kind") == "classifier":
        raise AnnotatorError(
            f"this judge ran the model {recipe.get('model')!r:.200}. A file cannot choose what is "
            "loaded, so name the model with model=."
        )
    if endpoint is not None:
        return changes | {"endpoint": endpoint, "key_env": key_env, "partial": False}
    if key_env is not None:
        raise AnnotatorError("say where the key in key_env may be sent, with endpoint=.")
    if "endpoint" in recipe and not _is_local_without_key(recipe):
        raise AnnotatorError(
            f"this judge ran at {recipe['endpoint']!r:.200}. A file cannot choose another machine "
            "or a key, so name the address with endpoint=, and any key's variable with key_env=."
        )
    return changes


def _is_local_without_key(recipe: Mapping[str, Any]) -> bool:
    with suppress(AnnotatorError):
        address = Address(str(recipe["endpoint"]), None, allowed=frozenset())
        return address.is_local and recipe.get("key_env") is None and not recipe.get("partial")
    return False
