"""A real embedding model, which these tests download by its name as a user would."""

import json
import shutil
import subprocess
import sys
import threading

import huggingface_hub
import numpy as np
import pytest

import stream_nb
from stream_nb import TextClassifier
from stream_nb.errors import SettingsError
from stream_nb.labels import LabelStore
from stream_nb.labels.erasure import Erasure
from stream_nb.runtime.commands import carry_on
from stream_nb.settings import StateSettings, embedding
from stream_nb.text.embedder import load_embedder
from stream_nb.text.signs import signs_of
from tests.commands import inspect, invoke
from tests.streams import Stream, late, lines, wordy
from tests.vectors import MODEL, REWORDED, TICKETS, unlabelled

RECORDS = [{"id": i, "text": text, "label": label} for i, (text, label) in enumerate(TICKETS)]


def trained(name=MODEL):
    model = TextClassifier(embedding=name)
    model.learn_many(*zip(*TICKETS, strict=True))
    return model


def stream_in(folder, **stated):
    return Stream(LabelStore(folder, 0, StateSettings.pick(stated)), embedding=MODEL, **stated)


def embedder_of(name):
    return TextClassifier(embedding=name).model.counters.embedder()


@pytest.fixture
def folder(tmp_path):
    """A copy of the model."""
    files = embedding.stored_files(MODEL, TextClassifier(embedding=MODEL).settings.embedding_digest)
    (tmp_path / "copy" / "1_Pooling").mkdir(parents=True)
    shutil.copy(files.graph, tmp_path / "copy" / "model.onnx")
    shutil.copy(files.tokenizer, tmp_path / "copy")
    yield tmp_path / "copy"
    restart()


def restart():
    """Forget what a new process would not know."""
    embedding._found.clear()
    load_embedder.cache_clear()


@pytest.fixture
def embedded(monkeypatch):
    """The texts that are embedded from now on, and the threads that do it."""
    texts = {}
    embedder = embedder_of(MODEL)

    def signs(text):
        texts[text] = threading.current_thread().name
        return signs_of(embedder.vector(text))

    monkeypatch.setattr(embedder, "signs", signs)
    return texts


def move_to_another_processor(monkeypatch):
    embedder = embedder_of(MODEL)
    rounding = np.random.default_rng(0).normal(0, 0.01, 384)
    monkeypatch.setattr(embedder, "signs", lambda text: signs_of(embedder.vector(text) + rounding))


def test_two_labels_a_class_route_tickets_that_share_no_word_with_them():
    model = trained()
    assert model.predict_many(list(REWORDED)) == list(REWORDED.values())
    assert next(iter(model.explain_one("shipment delayed").words)) == "(embedding)"


def test_one_by_one_is_the_same_as_a_batch():
    model = TextClassifier(embedding=MODEL)
    for text, label in TICKETS:
        model.learn_one(text, label)
    assert model.digest() == trained().digest()
    texts = [*REWORDED, "a far longer text " * 30]
    singly = [list(model.predict_proba_one(text).values()) for text in texts]
    assert model.predict_proba_many(texts).tolist() == singly
    model.unlearn_one("lost box", "delivery", model.learn_one("lost box", "delivery"))
    assert model.digest() == trained().digest()


def test_the_size_of_a_batch_changes_nothing(tmp_path):
    records = [*wordy(110), *map(unlabelled, wordy(40, seed=1))]
    records += [late(label, f"m{i}") for i in range(0, 110, 5) for label in ("spam", None, "ham")]
    whole = stream_in(tmp_path / "whole", autolearn=True, explain=True).feed(*records)
    for size in (1, 13):
        parts = stream_in(tmp_path / str(size), autolearn=True, explain=True)
        assert parts.feed_in_batches(records, size).answers == whole.answers
        assert parts.model.digest() == whole.model.digest()


def test_only_a_text_that_the_words_leave_in_doubt_is_embedded(tmp_path, embedded):
    stream = stream_in(tmp_path).feed_in_batches(list(wordy(200)), 50)
    embedded.clear()
    stream.feed(
        {"text": "spam1 spam2 spam3"},
        {"text": "spam1 spam2 spam4", "label": "spam"},
        {"text": "spam1 spam3 spam4", "label": "ham"},
        {"text": "nothing known"},
    )
    assert sorted(embedded) == ["nothing known", "spam1 spam3 spam4"]
    assert all(thread.startswith("embed") for thread in embedded.values())


@pytest.mark.parametrize(("seconds", "limit"), [(0, 256), (0.005, 256), (0.125, 16), (12.5, 1)])
def test_a_slow_embedding_gets_smaller_batches(monkeypatch, seconds, limit):
    monkeypatch.setattr(embedder_of(MODEL), "longest_seconds", seconds)
    assert Stream(embedding=MODEL).engine.batch_limit == limit


@pytest.mark.parametrize("is_late", [False, True])
def test_another_processor_takes_back_the_very_signs(tmp_path, monkeypatch, is_late):
    stream = stream_in(tmp_path).feed(*RECORDS[:3])
    before = stream.model.digest()
    if is_late:
        stream.feed(*map(unlabelled, RECORDS[3:]))
        stream.feed(*(late(record["label"], record["id"]) for record in RECORDS[3:]))
    else:
        stream.feed(*RECORDS[3:])
    move_to_another_processor(monkeypatch)
    stream.feed(RECORDS[3] | {"label": "login"}, late("billing", 4))
    stream.feed(*(late(None, record["id"]) for record in RECORDS[3:]))
    assert stream.model.digest() == before


def test_a_message_that_is_sent_again_keeps_its_signs_as_long_as_itself(tmp_path):
    stream = stream_in(tmp_path).feed(*RECORDS)
    signs = embedder_of(MODEL).signs(RECORDS[0]["text"])
    stream.store.take_blocks()
    stream.feed(unlabelled(RECORDS[0]))
    assert signs in b"".join(stream.store.take_blocks())


def test_erasing_a_message_blanks_its_signs(tmp_path):
    def is_kept(record):
        signs = embedder_of(MODEL).signs(record["text"])
        return any(signs in path.read_bytes() for path in tmp_path.iterdir())

    stream = stream_in(tmp_path).feed(*RECORDS[:5])
    before = stream.model.digest()
    command = Erasure(("5",))
    stream.feed(RECORDS[5])
    while command:
        command = carry_on(stream.task, command, None)
    assert (is_kept(RECORDS[4]), is_kept(RECORDS[5])) == (True, False)
    assert stream.model.digest() == before
    assert stream.feed(RECORDS[5]).model.digest() != before
    assert is_kept(RECORDS[5])


@pytest.mark.parametrize("unit", ["a", "a ", "我", "\u0301", "\ud800", "\0", "[SEP]", " "])
def test_a_hostile_text_gives_the_embedding_only_its_start(embedded, unit):
    model = trained()
    model.learn_one(unit * 2_000_000, "login")
    assert max(map(len, embedded)) <= 4096
    assert model.class_counts["login"] == 3


def test_a_mail_is_embedded_by_its_subject_and_body(embedded):
    mail = b"From: a@example.com\nSubject: Late\nContent-Type: text/html\n\n<p>My <b>box</b></p>"
    TextClassifier(embedding=MODEL, mail=True).learn_one(mail, "delivery")
    with Stream(embedding=MODEL, format="email").feed(mail, labels=["delivery"]).engine:
        assert [text.split() for text in embedded] == [["Late", "My", "box"]]


def test_the_model_says_how_to_pool_and_how_much_to_read(folder):
    mean = embedder_of(MODEL).vector("where is my parcel")
    assert np.array_equal(embedder_of(folder).vector("where is my parcel"), mean)
    assert embedder_of(folder).signs("a " * 126 + "cat") == embedder_of(folder).signs("a " * 126)
    assert embedder_of(folder).signs("a " * 125 + "cat") != embedder_of(folder).signs("a " * 126)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 6}')
    assert np.array_equal(embedder_of(folder).vector("where is my parcel today"), mean)
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode_max_tokens": true}')
    assert (embedder_of(folder).vector("where is my parcel") > mean).all()


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("model.onnx", "no graph", "cannot be run"),
        ("tokenizer.json", "{}", "cannot be run"),
        (
            "1_Pooling/config.json",
            '{"pooling_mode_weightedmean_tokens": true}',
            "pools by weighted",
        ),
        ("modules.json", '[{"type": "sentence_transformers.models.Dense"}]', "lacks .*Dense"),
    ],
)
def test_a_model_that_cannot_be_followed_is_refused_at_the_start(folder, file, content, words):
    (folder / file).write_text(content)
    with pytest.raises(SettingsError, match=words):
        Stream(embedding=str(folder))
    model = TextClassifier(embedding=folder)
    with pytest.raises(SettingsError, match=words):
        model.learn_one("a", "b")
    assert model.classes == []


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(SettingsError, match=r"tokenizer\.json and one of"):
        TextClassifier(embedding=tmp_path)
    with pytest.raises(SettingsError, match="not both"):
        TextClassifier(embedding=MODEL, embedding_field="vector")


def test_a_model_follows_its_weights_and_not_their_name(folder, tmp_path):
    trained(folder).save(tmp_path / "m")
    moved = folder.rename(tmp_path / "moved")
    restart()
    with pytest.raises(SettingsError, match="not on this machine"):
        stream_nb.load(tmp_path / "m").predict_one("shipment delayed")
    for name in (moved, MODEL):
        model = TextClassifier.load(tmp_path / "m", embedding=name)
        assert model.predict_one("shipment delayed") == "delivery"
        model.merge(trained())

    moved.rename(folder)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 6}')
    restart()
    for use in (
        lambda: stream_nb.load(tmp_path / "m").predict_one("shipment delayed"),
        lambda: TextClassifier.load(tmp_path / "m", embedding=folder),
        lambda: model.merge(trained(folder)),
        lambda: model.merge(TextClassifier()),
    ):
        with pytest.raises(SettingsError, match="other weights"):
            use()


def test_a_model_file_downloads_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained().save("m")
    restart()
    asked = []

    def download(repository, *_, **__):
        asked.append(repository)
        raise OSError("there is no network")

    monkeypatch.setattr(huggingface_hub, "model_info", download)
    assert stream_nb.load("m").predict_one("shipment delayed") == "delivery"  # From the cache.
    assert asked == []
    assert trained().predict_one("shipment delayed") == "delivery"
    asked.clear()
    restart()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    assert inspect("m")["settings"]["embedding"] == MODEL
    invoke("merge", "m", "m", "--model", "twice")
    for command in (["predict", "hello"], ["run", "--input", "-"]):
        assert "name it with --embedding" in invoke(*command, "--model", "m", status=None).output
    model = stream_nb.load("m")
    model.alpha = 2
    clone = model.clone({"ngrams": 1})
    clone.alpha = 3
    assert (clone.embedding, clone.ngrams) == (MODEL, 1)
    assert clone.settings.embedding_digest == model.settings.embedding_digest
    with pytest.raises(SettingsError, match="not on this machine"):
        model.predict_one("hello")
    assert asked == []
    with pytest.raises(SettingsError, match="could not be downloaded: there is no network"):
        TextClassifier.load("m", embedding=MODEL)
    assert asked == [MODEL]


def test_a_state_folder_remembers_its_embedding(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = "run", "--input", "-", "--state", "s"
    invoke(*run, "--embedding", MODEL, input=lines(RECORDS))
    restart()
    answer = json.loads(invoke(*run, "--explain", input='{"text": "shipment delayed"}').stdout)
    assert answer["label"] == "delivery"
    assert answer["explanation"]["words"]["(embedding)"] > 0
    assert inspect("s")["digest"] == trained().digest()
    (folder / "sentence_bert_config.json").write_text("{}")
    assert "other weights" in invoke(*run, "--embedding", folder, input="", status=None).output


def test_the_extra_is_imported_only_for_an_embedding_model():
    program = f"""
import sys
sys.modules |= dict.fromkeys(["onnxruntime", "tokenizers", "huggingface_hub"])
from stream_nb import TextClassifier
TextClassifier(embedding_field="v").learn_one({{"text": "a", "v": [1]}}, "b")
TextClassifier(embedding={MODEL!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("pip install 'stream-nb[embedding]'\n")
