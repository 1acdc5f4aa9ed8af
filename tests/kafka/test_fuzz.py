"""Damaged and forged records on an app's topics, and input of any depth for `send`."""

import msgspec
import numpy as np
import orjson
import pytest

from stream_nb.errors import DamagedError
from stream_nb.kafka import relay, wire
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.sending import FileEncoder
from stream_nb.labels import LabelStore, LateLabel
from stream_nb.messages import Records
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine, StreamTask
from stream_nb.settings import resolve
from stream_nb.state.packet import Packet, pack
from tests.fuzzing import (
    accepted_share,
    depths_around_the_limit,
    mutated_bytes,
    mutated_json,
    nested,
    with_effort,
)


def fetched(keys, values):
    count = len(keys)
    return Fetched("topic", 0, range(count), keys, values, [0] * count, [None] * count)


def pieces(pick, _folder):
    packet = Packet({"entry": 1}, {"keys": np.arange(30)})
    data = b"".join(pack(packet))
    keys = [[None, place, 2] for place in range(3)]
    values = [data[:9], data[9:99], data[99:]]
    at = pick.randrange(3)
    if pick.random() < 0.5:
        keys[at] = mutated_json(pick, keys[at])
    values[at] = pick.choice([None, values[at], mutated_bytes(pick, values[at])])
    for arrival in wire.Assembler().feed(fetched([*map(orjson.dumps, keys)] * 2, values * 2)):
        assert arrival.packet.meta == packet.meta


def relayed(pick, folder):
    config = resolve()
    store = LabelStore(folder, 0, config.state)
    task = StreamTask(Engine(CountingModel(config.model), config.decisions), store)
    task.handle(Records([b'{"id": 0, "text": "win"}', b'{"id": 1, "label": 1}'], [0, 1]))
    key, timestamp = store.questions()[0].tolist()
    label = msgspec.structs.astuple(LateLabel(key, "ham", timestamp, 0, 0, b"", ""))
    kind = pick.choice([relay.GRANT, relay.ASK, relay.CLAIM])
    sent = [list(label)] if kind == relay.GRANT else [1, store.questions().tobytes(), True]
    value = msgspec.msgpack.encode(mutated_json(pick, sent))
    read = relay.read(fetched([kind], [pick.choice([value, value, mutated_bytes(pick, value)])]))
    task.grant(read.grants)
    for ids in read.asks + read.claims:
        store.claims(ids.rows, remember=ids.remember)
    for rejection in store.give_up():
        rejection.encode()


@with_effort
@pytest.mark.parametrize("case", [pieces, relayed])
def test_forged_records_are_read_or_reported_as_damage(case, effort, tmp_path):
    assert 0.05 < accepted_share(case, 200 * effort, tmp_path) < 0.95


def test_a_relayed_label_nested_too_deep_is_refused():
    fields = msgspec.structs.astuple(LateLabel(1, "ham", 0, 0, 0, b"", ""))
    all_but_an_extra_field = msgspec.msgpack.encode([*fields, []])[:-1]
    value = b"\x91" + all_but_an_extra_field + b"\x91" * 10**6 + b"\0"
    with pytest.raises(DamagedError):
        relay.read(fetched([relay.GRANT], [value]))


@pytest.mark.parametrize("field", ["skipped", "id"])
@pytest.mark.parametrize("stated", [{}, {"text_field": "text"}])
def test_a_record_of_any_depth_is_sent_or_is_an_error(field, stated):
    depths = depths_around_the_limit()
    config = resolve({"format": "json", **stated})
    records = Records([nested(field, depth) for depth in depths], depths)
    outgoing = FileEncoder(config.reading, config.input, 1 << 20).encode(records)
    assert len(outgoing.values) + len(outgoing.rejections) == len(depths)
    assert outgoing.values or (stated and field == "id")
