"""Vectors that records bring along, as tokens of the one model."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import xxhash

from stream_nb import TextClassifier
from stream_nb.errors import InputError, Reason, SettingsError
from stream_nb.labels import LabelStore, bodies
from stream_nb.messages import Document
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import SIGNS
from stream_nb.models.counting.model import CountingModel
from stream_nb.settings import StateSettings
from stream_nb.state.packet import pack, unpack
from stream_nb.text.signs import signs_of
from tests.commands import inspect, invoke
from tests.streams import Stream, late, lines, wordy
from tests.vectors import unlabelled, with_vectors

FIELD = {"embedding_field": "vector"}
RECORDS = with_vectors(150)


def trained(records=RECORDS, **keywords):
    model = TextClassifier(**FIELD, **keywords)
    model.learn_many(list(map(unlabelled, records)), [record["label"] for record in records])
    return model


def stream_in(folder, **stated):
    return Stream(LabelStore(folder, 0, StateSettings.pick(stated)), **FIELD, **stated)


def test_a_few_vectors_teach_what_the_words_cannot():
    model = trained(RECORDS[:15])
    said = model.predict_many(RECORDS[15:])
    assert np.mean(np.array(said) == [record["label"] for record in RECORDS[15:]]) > 0.95


@pytest.mark.parametrize("length", [2, 24, 384, 1000, 4096])
def test_a_token_is_shared_as_often_as_five_random_planes_miss_the_angle(length):
    first, second = np.linalg.qr(np.random.default_rng(0).normal(size=(length, 2)))[0].T
    for angle in (0.1, 0.5, math.pi / 2):
        turned = math.cos(angle) * first + math.sin(angle) * second
        tokens = [np.frombuffer(signs_of(vector)[2:], np.uint8) for vector in (first, turned)]
        expected = (1 - angle / math.pi) ** 5
        assert np.mean(tokens[0] == tokens[1]) == pytest.approx(expected, abs=0.06)


def test_the_signs_and_their_hashes_are_a_stored_format():
    vector = [math.sqrt(i) - 3 for i in range(20)]
    assert xxhash.xxh3_64_hexdigest(signs_of(np.array(vector))) == "97639645492da387"
    model = trained([{"text": "", "vector": vector, "label": "a"}])
    assert model.digest() == "9a60fd89151e0d10eb9c779495341ed4"


def test_without_an_embedding_nothing_of_one_is_stored():
    model = Stream().feed(*wordy(50)).model
    assert b"embedding" not in b"".join(pack(model.state()))
    assert len(model.state().meta["blend"]["gain"]) == 23
    assert bodies.draft_of([Document("a")]).bodies == b"\x93\xa1a\x90\xc0"


@pytest.mark.parametrize("size", [1, 7])
def test_the_size_of_a_batch_changes_nothing(tmp_path, size):
    records = [*RECORDS[:40], {**RECORDS[40], "vector": [1, 2]}, *map(unlabelled, RECORDS[41:80])]
    records += [late("refund", f"m{i}") for i in range(30, 60)]
    whole = stream_in(tmp_path / "whole", autolearn=True, explain=True).feed(*records)
    parts = stream_in(tmp_path / "parts", autolearn=True, explain=True)
    parts.feed_in_batches(records, size)
    assert (parts.answers, parts.errors) == (whole.answers, whole.errors)
    assert parts.model.digest() == whole.model.digest()


def test_late_labels_take_every_sign_back(tmp_path):
    stream = stream_in(tmp_path).feed(*RECORDS[:20])
    before = stream.model.digest()
    stream.feed(*RECORDS[20:]).feed(*(late("refund", record["id"]) for record in RECORDS[20:]))
    assert stream.model.digest() != before
    stream.feed(*(late(None, record["id"]) for record in RECORDS[20:]))
    assert stream.model.digest() == before


def test_the_journal_a_file_and_a_pickle_each_give_the_same_model(tmp_path):
    stream = Stream(**FIELD)
    stream.model.track_changes()
    stream.feed(*RECORDS)
    replica = CountingModel(stream.model.settings)
    entry = b"".join(pack(changes.to_packet(stream.model.take_changes())))
    for change in changes.from_packet(unpack(entry)):
        replica.apply(change)
    model = trained()
    model.save(tmp_path / "model")
    copies = TextClassifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for copy in (*copies, TextClassifier.from_state(replica.state())):
        assert copy.digest() == model.digest()
        assert np.array_equal(copy.predict_proba_many(RECORDS), model.predict_proba_many(RECORDS))


def test_merging_adds_the_signs_up():
    def signs(model):
        return model.model.counters.table.classes["totals"][:, SIGNS].sum()

    model, other = trained(RECORDS[:50]), trained(RECORDS[50:])
    expected = signs(model) + signs(other)
    model.merge(other)
    assert signs(model) == expected > 0
    with pytest.raises(SettingsError, match="embedding_field"):
        model.merge(TextClassifier())


@pytest.mark.parametrize("labels", [3, 150])
def test_an_explanation_has_one_line_for_the_embedding_and_adds_up(labels):
    records = [{**record, "user": i % 2, "via": i % 3} for i, record in enumerate(RECORDS)]
    model = trained(records[:labels], tenant_field="user", feature_fields=["via"])
    message = records[0] | {"text": records[1]["text"] + " " + records[0]["text"]}
    why = model.explain_one(message)
    assert why.words["(embedding)"] > 0
    assert why.base + sum(why.words.values()) == pytest.approx(why.log_odds)
    other = model.explain_one(message | {"vector": (np.array(message["vector"]) + 0.3).tolist()})
    assert other[:2] == why[:2]
    assert other.words["(embedding)"] != why.words["(embedding)"]
    assert other.base == pytest.approx(why.base)


@pytest.mark.parametrize(
    ("vector", "words"),
    [
        ("near", "array of numbers, not a string"),
        ({"0": 1}, "array of numbers, not an object"),
        (1.5, "array of numbers, not a number"),
        ([], "only finite numbers"),
        ([0] * 24, "only finite numbers"),
        *(([odd] + [1] * 23, "only finite numbers") for odd in ("1", None, True, [1])),
        ([1] * 23, "has 23 numbers"),
        ([1] * 4097, "limit of 4096"),
        ([1] * 400_000, "limit of 4096"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_vector_is_one_error_record(vector, words):
    bad = RECORDS[5] | {"vector": vector}
    stream = Stream(**FIELD).feed(*RECORDS[:5], bad, *RECORDS[5:10])
    [error] = stream.errors
    assert (error.offset, len(stream.answers)) == (5, 10)
    assert words in error.error
    assert error.reason == (Reason.TOO_LARGE if "limit" in words else Reason.BAD_FIELD)
    model = trained(RECORDS[:10])
    assert stream.model.digest() == model.digest()
    for call in (model.predict_one, lambda x: model.learn_many([RECORDS[0], x], ["a", "b"])):
        with pytest.raises(InputError, match=words):
            call(unlabelled(bad))
    assert stream.model.digest() == model.digest()


@pytest.mark.parametrize("odd", [math.nan, math.inf, 10**400])
def test_python_may_not_pass_what_json_cannot(odd):
    with pytest.raises(InputError, match="only finite numbers"):
        trained(RECORDS[:5]).predict_one({"text": "a", "vector": [odd] + [1] * 23})


def test_a_message_without_a_vector_goes_by_its_words():
    plain = Stream().feed(*wordy(60))
    assert Stream(**FIELD).feed(*wordy(60)).answers == plain.answers


def test_only_adaptive_takes_one_embedding():
    with pytest.raises(SettingsError, match="needs the adaptive variant"):
        TextClassifier("multinomial", **FIELD)


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
def test_the_commands_read_vectors_from_any_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(RECORDS)
    (tmp_path / "in.jsonl").write_bytes(lines(RECORDS))
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("in.parquet")
    invoke("train", name, "--model", "m", "--embedding-field", "vector")
    answers = invoke("predict", "--model", "m", "--input", name).stdout.splitlines()
    assert [json.loads(answer)["label"] for answer in answers] == frame["label"].tolist()
    assert inspect("m")["settings"]["embedding_field"] == "vector"


def test_a_data_frame_may_hold_arrays():
    frame = pd.DataFrame(RECORDS)
    frame["vector"] = list(np.array(frame["vector"].tolist()))
    model = TextClassifier(**FIELD)
    model.learn_many(frame[["text", "vector"]], frame["label"])
    assert model.digest() == trained().digest()
