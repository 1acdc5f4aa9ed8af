"""A sentence-embedding model on ONNX Runtime, which is the extra `embedding`."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from stream_nb.errors import SettingsError
from stream_nb.jit.types import Floats, Indices
from stream_nb.processes import spare_cores
from stream_nb.settings.embedding import EmbeddingFiles, stored_files
from stream_nb.text.signs import MAX_VECTOR_LENGTH, signs_of
from stream_nb.watchdog import excused

MAX_IDS = 512
"""The most of a text that is embedded, in ids of the tokenizer, so that no text takes long."""
_POOLINGS: dict[str, Any] = {
    "cls_token": lambda states: states[0],
    "max_tokens": lambda states: states.max(axis=0),
    "mean_tokens": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.mean(axis=0),  # Only its scale differs.
    "lasttoken": lambda states: states[-1],
}
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
_POOLED_OUTPUT = "sentence_embedding"
_ONLY_FATAL_LOGS = 4
_BATCH_SECONDS = 2


class Embedder:
    """Turns texts into signs, for any number of threads.

    Each text is run by itself, on one thread. In a batch, its vector would depend on the others:
    through padding, and since a quantised model scales all of them together.
    """

    def __init__(self, files: EmbeddingFiles) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(files.tokenizer))
        own_length = tokenizer.truncation.max_length if tokenizer.truncation else MAX_IDS
        length = _read(files.limits, {}).get("max_seq_length") or own_length
        tokenizer.truncation = Truncation(min(length, MAX_IDS))
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL_LOGS
        # Given as bytes, a graph cannot call for further files, which its digest would not cover.
        self._session = onnxruntime.InferenceSession(
            files.graph.read_bytes(), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        self._pool = _POOLINGS["mean_tokens" if _POOLED_OUTPUT in outputs else _pooling(files)]
        self.signs = lru_cache(maxsize=64)(self._signs)
        """A text's signs. One that is predicted and then learned is embedded once."""

        started = time.thread_time()
        self.dimensions = len(self.vector("a " * MAX_IDS))  # So no later text is first to fail.
        self.longest_seconds = time.thread_time() - started
        """How long the longest text takes."""

    def most_at_once(self) -> int:
        """How many texts a batch may have. A Kafka worker must poll again within a few seconds."""
        return max(int(_BATCH_SECONDS / max(self.longest_seconds, 1e-6)), 1)

    def signs_of_all(self, texts: list[str]) -> list[bytes]:
        """Embed a batch, on a thread for each core that is worth using."""
        if len(texts) == 1:
            return [self.signs(texts[0])]
        with excused(), ThreadPoolExecutor(1 + spare_cores(), "embed") as threads:
            return list(threads.map(self.signs, texts))

    def vector(self, text: str) -> Floats:
        """Return a text's embedding."""
        ids = np.array([self._tokenizer.encode(text).ids or [0]], np.int64)
        [[states]] = self._session.run([self._output], model_inputs(ids, self._inputs))
        pooled = self._pool(states) if states.ndim > 1 else states
        return np.asarray(np.nan_to_num(pooled), np.float64)

    def _signs(self, text: str) -> bytes:
        return signs_of(self.vector(text))


def model_inputs(ids: Indices, names: list[str]) -> dict[str, Indices]:
    """What a graph whose inputs have these names is fed, for some rows of its tokenizer's ids."""
    known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return {name: known[name] for name in names if name in known}


@lru_cache(maxsize=4)
def load_embedder(name: str, digest: str | None) -> Embedder:
    """Return the embedder of a model that has these settings. All such models share it."""
    files = stored_files(name, digest)
    try:
        embedder = Embedder(files)
    except Exception as error:  # The libraries' errors have no narrower base.
        raise SettingsError(f"the embedding {name!a} cannot be run: {error}") from None
    if embedder.dimensions > MAX_VECTOR_LENGTH:
        raise SettingsError(f"the embedding {name!a} has over {MAX_VECTOR_LENGTH} dimensions")
    return embedder


def _pooling(files: EmbeddingFiles) -> str:
    """Name the way in which a model makes one vector of its ids'. By default it is the mean."""
    for module in _read(files.modules, []):
        if not module["type"].endswith(_KNOWN_MODULES):
            raise ValueError(f"its graph has no {_POOLED_OUTPUT}, and lacks {module['type']}")
    stated = _read(files.pooling, {})
    modes = [name for name in stated if name.startswith("pooling_mode_") and stated[name]]
    mode = " and ".join(name.removeprefix("pooling_mode_") for name in modes) or "mean_tokens"
    if mode not in _POOLINGS:
        raise ValueError(f"it pools by {mode}, which is none of {', '.join(_POOLINGS)}")
    return mode


def _read(path: Path | None, default: Any) -> Any:
    return orjson.loads(path.read_bytes()) if path else default
