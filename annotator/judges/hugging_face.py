"""A text-classification model from the Hugging Face hub or a folder. All use of torch is here."""

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from annotator.domain.errors import AnnotatorError
from annotator.judges.base import fingerprint, require_extra

_MODEL_FILES = ("*.safetensors", "pytorch_model*.bin", "*.json", "*.txt", "*.model")
_NO_LIMIT = 10**9  # A tokenizer that states no limit gives a number far above this.


class Prediction(NamedTuple):
    logits: Sequence[float]
    tokens: int
    tokens_read: int


class Model:
    """The weights are loaded on first use, so that a wrong label costs no large download."""

    def __init__(self, source: str) -> None:
        # Read on import. The second would ask a service on the hub to convert the model.
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
        require_extra("classifier", "torch", "transformers")
        from transformers import AutoConfig
        from transformers.utils import cached_file

        folder = Path(source)
        self._source, self._options = source, dict[str, Any](trust_remote_code=False)
        with self._explained():
            if folder.is_dir():
                self.name, self.revision = folder.resolve().name, _hash_of(folder)
                self.location = str(folder.resolve())
            else:
                # The hub's cache keeps a file in a folder named after the commit.
                self.name = self.location = source
                self.revision = Path(cached_file(source, "config.json")).parent.name
                self._options["revision"] = self.revision
            config = AutoConfig.from_pretrained(source, **self._options)
        self.labels = [str(config.id2label[index]) for index in range(config.num_labels)]
        self.problem_type: str | None = config.problem_type

    def run(self, responses: list[str], prompts: list[str] | None) -> list[Prediction]:
        tokenizer, network, limit = self._loaded
        texts = [responses] if prompts is None else [prompts, responses]
        lengths = [len(ids) for ids in tokenizer(*texts, verbose=False)["input_ids"]]
        rows = [row for row, length in enumerate(lengths) if length]
        # A decoder finds the end of a text by the padding, so without that it takes one at a time.
        pads = tokenizer.pad_token_id is not None and (
            tokenizer.pad_token_id == getattr(network.config, "pad_token_id", None)
        )
        logits: dict[int, list[float]] = {}
        for batch in filter(None, [rows] if pads else [[row] for row in rows]):
            inputs = tokenizer(
                *([column[row] for row in batch] for column in texts),
                padding=pads,
                truncation=limit < _NO_LIMIT,
                max_length=limit if limit < _NO_LIMIT else None,
                return_tensors="pt",
            )
            logits.update(zip(batch, self._forward(network, inputs), strict=True))
        nothing = [math.nan] * len(self.labels)
        return [
            Prediction(logits.get(row, nothing), n, min(n, limit)) for row, n in enumerate(lengths)
        ]

    def _forward(self, network: Any, inputs: Any) -> Any:
        import torch

        with self._explained("run"), torch.inference_mode():
            return network(**inputs.to(network.device)).logits.float().tolist()

    @cached_property
    def _loaded(self) -> tuple[Any, Any, int]:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        gpu = torch.cuda.is_available()
        with self._explained():
            tokenizer = AutoTokenizer.from_pretrained(self._source, **self._options)
            network, loading = AutoModelForSequenceClassification.from_pretrained(
                self._source,
                output_loading_info=True,
                dtype="auto" if gpu else torch.float32,
                **self._options,
            )
            network.to("cuda" if gpu else "cpu").eval()
        # transformers makes up what is missing, and the verdicts would then be noise.
        if missing := sorted(loading["missing_keys"]):
            raise AnnotatorError(
                f"{self._source} is not a trained text classifier: it has no {missing[0]}."
            )
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise AnnotatorError(f"{self._source} has no tokenizer files.")
        tokenizer.truncation_side = "right"
        return tokenizer, network, min(tokenizer.model_max_length, _positions(network))

    @contextmanager
    def _explained(self, doing: str = "loaded") -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each of the libraries underneath has errors of its own.
            cause = str(error).strip().partition("\n")[0]
            if "trust_remote_code" in str(error):
                cause = "it needs code of its own, which is never run."
            raise AnnotatorError(f"The model {self._source} cannot be {doing}: {cause}") from error


def _positions(network: Any) -> int:
    positions = getattr(network.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    # RoBERTa numbers its positions from just after the padding's.
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1
    return positions if positions > 0 else _NO_LIMIT


def _hash_of(folder: Path) -> str:
    digests = {}
    for path in {path for pattern in _MODEL_FILES for path in folder.glob(pattern)}:
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return fingerprint(digests)
