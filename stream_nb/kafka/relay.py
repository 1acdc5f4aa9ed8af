"""Labels that came to the wrong partition, on `<app>-relay`.

The label waits where it came, and that partition ASKs all the others about its id. One that has
the message CLAIMs it, and is GRANTed the label. Asking and claiming change nothing, so they can be
repeated; a grant ends the wait in the same transaction, so a label is given away only once.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.jit.types import Indices
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.transaction import OutboundRecords
from stream_nb.labels import LateLabel
from stream_nb.messages import Records
from stream_nb.state.packet import validating

ASK, CLAIM, GRANT = b"ask", b"claim", b"grant"
LEARN = b"learn"
"""A message or label, as JSON with the standard field names, from HTTP or `stream-nb label`."""

_PAIRS_A_RECORD, _GRANTS_A_RECORD = 50_000, 200


class Relayed(NamedTuple):
    asks: list[tuple[int, Indices]]
    """By the partition that asks: (key, timestamp) of labels."""
    claims: list[tuple[int, Indices]]
    """By the partition that claims: (key, timestamp) of messages."""
    grants: list[LateLabel]
    lessons: Records


def pairs(
    topic: str, kind: bytes, sender: int, to: Iterable[int], rows: Indices
) -> Iterator[OutboundRecords]:
    parts = (rows[i : i + _PAIRS_A_RECORD] for i in range(0, len(rows), _PAIRS_A_RECORD))
    if values := [msgspec.msgpack.encode((sender, part.tobytes())) for part in parts]:
        yield from (
            OutboundRecords(topic, partition, [kind] * len(values), values) for partition in to
        )


def grants(topic: str, to: int, labels: list[LateLabel]) -> OutboundRecords:
    parts = (labels[i : i + _GRANTS_A_RECORD] for i in range(0, len(labels), _GRANTS_A_RECORD))
    values = [msgspec.msgpack.encode(part) for part in parts]
    return OutboundRecords(topic, to, [GRANT] * len(values), values)


def sort(fetched: Fetched) -> Relayed:
    chosen = [i for i, kind in enumerate(fetched.keys) if kind == LEARN]
    lessons = Records(
        [fetched.values[i] for i in chosen],
        [fetched.offsets[i] for i in chosen],
        fetched.partition,
        f"{fetched.topic}:{fetched.partition}",
        [fetched.timestamps[i] for i in chosen],
        origin=f"{fetched.topic}: ",
    )
    relayed = Relayed([], [], [], lessons)
    with validating():
        for kind, value in zip(fetched.keys, fetched.values, strict=True):
            if kind == GRANT:
                relayed.grants.extend(msgspec.msgpack.decode(value or b"", type=list[LateLabel]))
            elif kind in (ASK, CLAIM):
                sender, data = msgspec.msgpack.decode(value or b"", type=tuple[int, bytes])
                rows = np.frombuffer(data, np.int64).reshape(-1, 2).copy()
                (relayed.asks if kind == ASK else relayed.claims).append((sender, rows))
    return relayed
