"""Finding the files of an embedding model, and telling one model from another.

Only a name that the user states is ever downloaded. A name that was stored with a model, which may
be anyone's, is only looked for on this machine.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from stream_nb.errors import SettingsError

_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
"""Where a model's graph may be. The first that it has is used: a quantised one is the quickest."""
_OTHER_FILES = (
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "tokenizer.json",
)
"""The tokenizer is fetched last, so that a download which was cut short is not taken for whole."""
_HUB_SECONDS = 10
_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")


class EmbeddingFiles(NamedTuple):
    """All that decides a text's vector. The last three are those of Sentence Transformers."""

    graph: Path
    tokenizer: Path
    modules: Path | None
    pooling: Path | None
    limits: Path | None

    def digest(self) -> str:
        """A hash of the files' contents, which is the model's identity."""
        total = hashlib.sha256()
        for path in self:
            if path:
                with path.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()[:32]


_found: dict[str, EmbeddingFiles] = {}
"""By digest, so that a stored model finds its embedding under whatever name the user gave it."""


def identified(stated: Mapping[str, Any]) -> dict[str, Any]:
    """Add to what a user has stated the digest of the embedding that it names, if any."""
    name = stated.get("embedding")
    if not name or not isinstance(name, str):
        return dict(stated)
    _require_extra()
    if not Path(name).is_dir():
        _download(name)
    files = _find(name)
    if not files:
        raise SettingsError(
            f"the embedding {name!a} is no folder, and no model on the Hugging Face Hub, that has "
            f"tokenizer.json and one of {', '.join(_GRAPHS)}"
        )
    digest = files.digest()
    _found[digest] = files
    return {**stated, "embedding_digest": digest}


def stored_files(name: str, digest: str | None) -> EmbeddingFiles:
    """Return the files of the embedding that a model has counted with. It downloads nothing."""
    if digest in _found:
        return _found[digest]
    _require_extra()
    files = _find(name)
    if not files:
        raise SettingsError(
            f"the model needs the embedding {name!a}, which is not on this machine: if you trust "
            "it, name it with --embedding, or embedding= in Python, and it is downloaded"
        )
    if files.digest() != digest:
        raise SettingsError(
            f"the embedding {name!a} has other weights than the model has counted with: "
            "name a copy of the earlier ones with --embedding, or train a new model"
        )
    return files


def _find(name: str) -> EmbeddingFiles | None:
    """Look for a model in the folder `name`, or else in the Hub's cache on this machine."""
    is_folder = Path(name).is_dir()

    def path_of(file: str) -> Path | None:
        path = Path(name, file) if is_folder else _cached(name, file)
        return path if path and path.is_file() else None

    graph = next(filter(None, map(path_of, _GRAPHS)), None)
    *others, tokenizer = map(path_of, _OTHER_FILES)
    return EmbeddingFiles(graph, tokenizer, *others) if graph and tokenizer else None


def _cached(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")
    with suppress(ValueError):  # No model on the Hub can have this name.
        path = try_to_load_from_cache(repository, file, revision=revision or None)
        if isinstance(path, str):
            return Path(path)
    return None


def _download(name: str) -> None:
    """Fetch the files that the cache lacks of `OWNER/NAME` or `OWNER/NAME@REVISION`.

    So a restart gets no newer weights, and goes on from the cache if the Hub is out of reach.
    """
    from huggingface_hub import hf_hub_download, model_info

    repository, _, revision = name.partition("@")
    try:
        listing = model_info(repository, revision=revision or None, timeout=_HUB_SECONDS).siblings
        listed = {file.rfilename for file in listing or ()}
        graphs = [file for file in _GRAPHS if file in listed]
        for file in (*graphs[:1], *_OTHER_FILES):
            if file in listed and not _cached(name, file):
                hf_hub_download(repository, file, revision=revision or None)
    except Exception as error:  # The client's errors have no narrower base.
        if not _find(name):
            reason = " ".join(str(error).split())[:300]
            raise SettingsError(
                f"the embedding {name!a} is no folder, and could not be downloaded: {reason}"
            ) from None


def _require_extra() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise SettingsError("an embedding model needs an extra: pip install 'stream-nb[embedding]'")
