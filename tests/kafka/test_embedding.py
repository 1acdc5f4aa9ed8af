"""An embedding on Kafka: through a kill and a lost disk, with either way of keeping texts."""

import shutil
import signal

import msgspec
import numpy as np
import pytest

from stream_nb.errors import Reason
from stream_nb.kafka.learn_record import LearnRecord, learn_record_decoder
from stream_nb.messages import Document, Records
from stream_nb.settings import ModelSettings, embedding, resolve
from stream_nb.text.signs import signs_of
from tests.kafka.harness import App
from tests.kafka.using import DAY, refusal
from tests.streams import late
from tests.vectors import MODEL, unlabelled, with_vectors

RECORDS = with_vectors(90)
BY_MODEL = ("--embedding", MODEL)
BY_FIELD = ("--embedding-field", "vector")
WHOLE_WINDOW = {"retention.ms": 7 * DAY}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (BY_MODEL, "Keeping only where"),
        pytest.param((*BY_MODEL, "--keep-text"), "--keep-text says so", marks=pytest.mark.slow),
        pytest.param(BY_FIELD, "Keeping only where", marks=pytest.mark.slow),
        pytest.param((*BY_FIELD, "--keep-text"), "--keep-text says so", marks=pytest.mark.slow),
    ],
)
def test_a_new_worker_takes_back_the_signs_that_a_killed_one_counted(
    broker, name, tmp_path, options, words
):
    with App(broker, "kafka-python", name, tmp_path, 1, options[2:], WHOLE_WINDOW) as app:
        app.send(RECORDS[:30])
        assert words in app.run("a", *options[:2]).log
        before = app.inspect("a")["digest"]

        app.send([*RECORDS[30:60], *map(unlabelled, RECORDS[60:])])
        app.send(late("refund", record["id"]) for record in RECORDS[45:75])
        killed = app.sabotaged("kill after commit 1", "a")
        assert killed.wait() == -signal.SIGKILL, killed.log
        app.send(late(None, record["id"]) for record in RECORDS[30:])
        app.run("empty", "--explain")
        assert app.inspect("empty")["digest"] == before
        assert (len(app.answers()), app.errors()) == (len(RECORDS), [])


def test_a_worker_with_other_weights_is_refused(broker, name, tmp_path):
    files = embedding.stored_files(MODEL, resolve({"embedding": MODEL}).model.embedding_digest)
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(files.graph, copy / "model.onnx")
    shutil.copy(files.tokenizer, copy)
    with App(broker, "kafka-python", name, tmp_path) as app:
        app.send(RECORDS[:10])
        app.run("a", "--embedding", copy)
        (copy / "sentence_bert_config.json").write_text('{"max_seq_length": 6}')
        assert "other weights" in refusal(app, "b", "--embedding", copy)
        assert "other weights" in refusal(app, "b")
        app.send([unlabelled(RECORDS[10])])
        app.run("b", *BY_MODEL, "--explain")  # The first weights, under another name.
        assert "(embedding)" in app.answers()[-1]["explanation"]["words"]


@pytest.mark.parametrize("field", ["vector", "meaning.vector"])
def test_a_relayed_label_brings_its_signs_and_only_sound_ones(field):
    signs = signs_of(np.array(RECORDS[0]["vector"]))
    contents = [Document("a", signs=each) for each in (signs, b"", signs[:-1], bytes(len(signs)))]
    values = [msgspec.json.encode(LearnRecord.of(1, each, "spam", None)) for each in contents]
    decoder = learn_record_decoder(ModelSettings(embedding_field=field))
    messages = decoder.decode(Records(values, range(len(values))))
    assert messages.texts[:2] == contents[:2]
    reasons = {i: problem.reason for i, problem in messages.errors.items()}
    assert reasons == {2: Reason.BAD_FIELD, 3: Reason.BAD_FIELD}
