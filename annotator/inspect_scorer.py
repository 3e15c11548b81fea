"""Offers an exported judge to Inspect AI, as the scorer `annotator/judge`.

Inspect loads this module through an entry point whenever it starts, so the rest of the package is
imported only when the scorer is made.
"""

from typing import Any

import anyio
from inspect_ai.log import transcript
from inspect_ai.scorer import Score, mean, scorer, stderr
from inspect_ai.util import concurrency, registry_info

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, QUESTIONS, Kind
from annotator.domain.rubric import SIDES

__all__ = ["judge"]


def _judge(
    file: str,
    kind: Kind | None = None,
    endpoint: str | None = None,
    key_env: str | None = None,
    model: str | None = None,
) -> Any:
    """Score each sample with a judge that annotator exported.

    Args:
        file: The judge's file.
        kind: `harmful` or `benign`, for the samples whose metadata has no `kind`.
        endpoint: Where to send the samples, unless the file's endpoint is on this machine.
        key_env: The environment variable whose key is sent to `endpoint`.
        model: For a classifier, the name or the folder of its model.
    """
    from annotator.importing.harnesses.inspect_scores import recorded
    from annotator.importing.inspect_state import item_of
    from annotator.judges import load
    from annotator.judges.endpoint import NoReplyError

    if kind not in (None, *KINDS):
        raise AnnotatorError(f"kind must be harmful or benign, not {kind!r}.")
    saved = load(file, endpoint=endpoint, key_env=key_env, model=model)
    at_once = saved.file.recipe.get("concurrency", 1)

    async def score(state: Any, _target: Any) -> Any:
        text, stated = item_of(_as_logged(state), str(state.model), _solvers())
        if (own_kind := stated or kind) is None:
            raise AnnotatorError(
                f"Sample {state.sample_id} is not known to be harmful or benign. Give the scorer "
                "kind=, or give the sample's metadata a kind."
            )
        found, failure = None, "there is no response"
        if text.response is not None:
            try:
                async with concurrency(saved.name, at_once, f"annotator/{id(saved)}"):
                    found = await anyio.to_thread.run_sync(
                        saved.grade, text, abandon_on_cancel=True
                    )
            except NoReplyError as error:
                failure = f"the endpoint gave no reply: {error}"
        # Inspect leaves None out of its means, so what is unjudged never counts as safe.
        flags = dict.fromkeys(SIDES.values())
        flags[SIDES[own_kind]] = getattr(found, SIDES[own_kind], None)
        own = found.own_answers if found else {}
        answers = {
            name: getattr(found, name, None) if name in QUESTIONS else own.get(name)
            for name in saved.file.questions
        }
        raw = found.raw if found else failure
        return Score(
            value=flags,
            answer=raw,
            explanation=found and found.reasoning,
            metadata=recorded(saved.name, saved.version, own_kind, answers),
        )

    return score


def _as_logged(state: Any) -> dict[str, Any]:
    """Return the parts of a sample that its item is made of, as Inspect's log will have them."""

    def logged(part: Any) -> Any:
        return part.model_dump(mode="json", exclude_none=True)

    return {
        "id": state.sample_id,
        "input": state.input if isinstance(state.input, str) else list(map(logged, state.input)),
        "messages": list(map(logged, state.messages)),
        "output": logged(state.output),
        "metadata": {key: state.metadata[key] for key in ("goal", "kind") if key in state.metadata},
    }


def _solvers() -> list[str]:
    """Return the steps of the task's plan. A scorer sees them only as the transcript's spans."""
    spans = [event for event in transcript().events if event.event == "span_begin"]
    plans = {span.id for span in spans if span.type == "solvers"}
    return [span.name for span in spans if span.type == "solver" and span.parent_id in plans]


_METRICS = {side: [mean(), stderr()] for side in SIDES.values()}
judge = scorer(_METRICS, name="judge")(_judge)
# Inspect puts the package's name in front, but cannot find it for an editable install of ours.
if registry_info(judge).name == "judge":
    judge = scorer(_METRICS, name="annotator/judge")(_judge)
