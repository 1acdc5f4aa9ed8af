"""A stored model whose embedding is no longer where it was."""

import shutil
from pathlib import Path

import pytest

from stream_nb import Stream, TextClassifier
from stream_nb.settings import embedding
from stream_nb.text.embedder import load_embedder
from tests.commands import invoke
from tests.streams import lines
from tests.vectors import MODEL, REWORDED, TICKETS


def forget_embeddings():
    """Forget what a new process would not know."""
    embedding._found.clear()
    load_embedder.cache_clear()


@pytest.fixture(autouse=True)
def _moved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = embedding.stored_files(MODEL, TextClassifier(embedding=MODEL).settings.embedding_digest)
    Path("old").mkdir()
    shutil.copy(files.graph, "old/model.onnx")
    shutil.copy(files.tokenizer, "old")
    with Stream("s", embedding="old") as stream:
        stream.process({"id": i, "text": t, "label": x} for i, (t, x) in enumerate(TICKETS))
        stream.process([{"id": "new", "text": "shipment delayed"}])
    Path("new.jsonl").write_bytes(lines({"text": text} for text in REWORDED))
    Path("old").rename("new")
    forget_embeddings()
    yield
    forget_embeddings()


@pytest.mark.parametrize(
    "command",
    [
        "predict --model s --input new.jsonl",
        "pick new.jsonl --model s --output picked.csv",
        "show new --state s",
    ],
)
def test_a_command_that_asks_for_the_flag_takes_it(command):
    assert "name it with --embedding" in invoke(*command.split(), status=1).stderr
    invoke(*command.split(), "--embedding", "new")


@pytest.mark.parametrize(
    "command",
    ["inspect s --top-words new.jsonl", "merge s s --model twice", "erase --id 1 --yes --state s"],
)
def test_other_commands_need_no_embedding(command):
    invoke(*command.split())
