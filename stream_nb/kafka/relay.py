"""The records of `<app>-relay`, by which the partitions of an app reach each other.

A label may come to another partition than its message. It waits there, and that partition ASKs
all the others about its id. One that has the message CLAIMs the label, and is GRANTed it. If the
label still waits a second later, it is announced: the others remember that question, and claim the
label when its message comes. So a label costs the same traffic however long it waits.

Asking and claiming can be repeated without harm. A grant ends the wait in the same transaction,
so a label is given away only once. A record's key is its kind.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import msgspec
import numpy as np

from stream_nb.jit.types import Indices
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.transaction import OutboundRecords
from stream_nb.labels import LateLabel
from stream_nb.runtime.commands import Command
from stream_nb.state.packet import validating

ASK = b"ask"
CLAIM = b"claim"
GRANT = b"grant"
LEARN = b"learn"
"""A `learn_record.LearnRecord`, from HTTP or `stream-nb label`."""
FORGET = b"forget"
"""The name of a tenant whose layer is to start afresh."""
COMMAND = b"command"
"""An operator's command, as JSON."""
KINDS = frozenset({ASK, CLAIM, GRANT, LEARN, FORGET, COMMAND})

_IDS_A_RECORD = 50_000
_GRANTS_A_RECORD = 200


class Ids(msgspec.Struct, array_like=True, omit_defaults=True):
    """The value of an ask or a claim."""

    sender: int
    """The partition that asks or claims."""
    data: bytes
    remember: bool = False
    """Marks an announcement. A worker of format 1 stops at one, and so cannot pass it over."""

    @property
    def rows(self) -> Indices:
        """The hash of each id, and the timestamp of its label or message."""
        with validating():
            return np.frombuffer(self.data, np.int64).reshape(-1, 2).copy()


@dataclass
class Relayed:
    """One poll of a relay partition, sorted by kind."""

    asks: list[Ids] = field(default_factory=list)
    claims: list[Ids] = field(default_factory=list)
    grants: list[LateLabel] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    teaching: list[Fetched] = field(default_factory=list)
    """Runs of LEARN records, and of FORGET records, in the order in which they came."""


def ids(
    topic: str, kind: bytes, sender: int, to: Iterable[int], rows: Indices, remember: bool = False
) -> Iterator[OutboundRecords]:
    """Yield the records that ask some partitions about `rows`, or claim them."""
    parts = (rows[i : i + _IDS_A_RECORD] for i in range(0, len(rows), _IDS_A_RECORD))
    values = [msgspec.msgpack.encode(Ids(sender, part.tobytes(), remember)) for part in parts]
    for partition in to if values else ():
        yield OutboundRecords(topic, partition, [kind] * len(values), values)


def grants(topic: str, to: int, labels: list[LateLabel]) -> OutboundRecords:
    """The records that hand labels to the partition that claimed them."""
    parts = (labels[i : i + _GRANTS_A_RECORD] for i in range(0, len(labels), _GRANTS_A_RECORD))
    values = [msgspec.msgpack.encode(part) for part in parts]
    return OutboundRecords(topic, to, [GRANT] * len(values), values)


def read(fetched: Fetched) -> Relayed:
    """Sort a poll's records by kind, and decode those that workers wrote."""
    relayed = Relayed()
    for kind, part in fetched.runs(fetched.keys):
        values = [value or b"" for value in part.values]
        with validating():
            if kind in (LEARN, FORGET):
                relayed.teaching.append(part)
            elif kind == COMMAND:
                relayed.commands += map(_decode_command, values)
            elif kind == ASK:
                relayed.asks += map(_decode_ids, values)
            elif kind == CLAIM:
                relayed.claims += map(_decode_ids, values)
            elif kind == GRANT:
                relayed.grants += chain.from_iterable(map(_decode_grant, values))
    return relayed


_decode_command = msgspec.json.Decoder(Command).decode
_decode_ids = msgspec.msgpack.Decoder(Ids).decode
_decode_grant = msgspec.msgpack.Decoder(list[LateLabel]).decode
