"""Snapshots on `<app>-snapshots`, and the trimming of the journal behind them.

A snapshot's tag is its app's id, its own id, and each partition's entry number. It *leads* if it
is at or past every earlier one in each partition. Only a leading snapshot is loaded or trimmed
behind, so a stalled worker that publishes late can never delete what a newer snapshot needs.
"""

import logging
import secrets
from collections import defaultdict
from itertools import zip_longest
from typing import NamedTuple

from stream_nb.errors import DamagedError
from stream_nb.kafka import wire
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.checkpoint import SnapshotHeader
from stream_nb.state.packet import Packet, unpack, validating

log = logging.getLogger(__name__)

_PIECE_SECONDS = 15  # A worker that must start again waits for the piece in flight first.


class Published(NamedTuple):
    """A snapshot that was read from Kafka."""

    state: Packet
    offset: int
    """That of its first record."""


def publish(app: App, state: Packet) -> None:
    """Write a snapshot, one piece at a time, so that commits keep their share of any quota."""
    header = state.header(SnapshotHeader)
    assert header.app is not None
    entries = [checkpoint.entry for checkpoint in header.checkpoints or ()]
    tag = [header.app, secrets.randbits(62), *entries]
    with app.client.producer(None, timeout=_PIECE_SECONDS) as producer:
        for key, piece in wire.keyed(wire.cut(state), tag):
            producer.send(app.topic("snapshots"), 0, piece, key)
            producer.flush()


def newest(app: App, app_id: int) -> Published | None:
    """Read the last snapshot that leads, is whole and passes its checksum."""
    topic = app.topic("snapshots")
    [start] = app.admin.offsets(topic, 1, "start")
    [end] = app.admin.offsets(topic, 1, "end")
    assemblers = defaultdict[int, wire.Assembler](wire.Assembler)
    first_offsets: dict[int, int] = {}
    furthest: list[int] = []
    leader = None
    for fetched in app.read_through("snapshots", 0, start, end):
        for offset, key, value in zip(fetched.offsets, fetched.keys, fetched.values, strict=True):
            piece_key = wire.read_key(key)
            with validating():
                owner, snapshot_id, *entries = piece_key.tag or []
            if owner != app_id:  # The seed of a worker that lost the race to create the app.
                continue
            first_offsets.setdefault(snapshot_id, offset)
            pairs = list(zip_longest(entries, furthest, fillvalue=0))
            furthest = [max(pair) for pair in pairs]
            data = assemblers[snapshot_id].add(piece_key, value)
            if data and all(entry >= earlier for entry, earlier in pairs):
                try:
                    leader = Published(unpack(data), first_offsets[snapshot_id])
                except DamagedError as error:
                    log.warning("Passing over a snapshot on %s: %s.", topic, error)
    return leader


def trim_behind(app: App, app_id: int) -> None:
    """Read the newest snapshot back, and delete all that it makes needless."""
    if leader := newest(app, app_id):
        checkpoints = enumerate(leader.state.header(SnapshotHeader).checkpoints or ())
        app.admin.trim(app.topic("journal"), {p: at.journal for p, at in checkpoints if at.journal})
        app.admin.trim(app.topic("snapshots"), {0: leader.offset})
