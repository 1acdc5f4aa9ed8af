"""Snapshots on `<app>-snapshots`, and the trimming of the journal behind them.

A snapshot's tag is its app's id, its own id, and each partition's entry number. It *leads* if it
is at or past every earlier one in each partition. Only a leading snapshot is loaded or trimmed
behind, so a stalled worker that publishes late can never delete what a newer snapshot needs.
"""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from stream_nb.errors import DamagedError
from stream_nb.kafka import wire
from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.checkpoint import SnapshotHeader
from stream_nb.labels.store import now_ms
from stream_nb.runtime.commands import Swap
from stream_nb.state.packet import Packet, unpack, validating

log = logging.getLogger(__name__)

_PIECE_SECONDS = 15  # A worker that must start again waits for the piece in flight first.
_UPLOAD = -1
"""In a tag, in place of an app's id, marks the model of a swap."""
_UPLOAD_KEPT_MS = 600_000


class Published(NamedTuple):
    """A snapshot that was read from Kafka."""

    state: Packet
    offset: int
    """That of its first record, or of an earlier upload that a swap may still need."""


def publish(app: App, state: Packet) -> None:
    """Write a snapshot, one piece at a time, so that commits keep their share of any quota."""
    header = state.header(SnapshotHeader)
    assert header.app is not None
    entries = [checkpoint.entry for checkpoint in header.checkpoints or ()]
    _write(app, state, [header.app, secrets.randbits(62), *entries])


def upload(app: App, swap: Swap, state: Packet) -> None:
    """Leave a model where the worker that makes a swap will find it."""
    _write(app, state, [_UPLOAD, swap.name])


def uploaded(app: App, swap: Swap) -> Packet:
    """Read the model that was left for a swap."""
    assembler = wire.Assembler()
    for fetched in _read_all(app):
        for key, value in zip(map(wire.read_key, fetched.keys), fetched.values, strict=True):
            if key.tag == [_UPLOAD, swap.name] and (data := assembler.add(key, value)):
                return unpack(data)
    raise DamagedError(f"it is no longer on {app.topic('snapshots')}, so give swap-model again")


def _write(app: App, state: Packet, tag: list[int]) -> None:
    with app.client.producer(None, timeout=_PIECE_SECONDS) as producer:
        for key, piece in wire.keyed(wire.cut(state), tag):
            producer.send(app.topic("snapshots"), 0, piece, key)
            producer.flush()


def _read_all(app: App) -> Iterator[Fetched]:
    [start] = app.admin.offsets(app.topic("snapshots"), 1, "start")
    [end] = app.admin.offsets(app.topic("snapshots"), 1, "end")
    return app.read_through("snapshots", 0, start, end)


def newest(app: App, app_id: int) -> Published | None:
    """Read the last snapshot that leads, is whole and passes its checksum."""
    topic = app.topic("snapshots")
    uploads: list[int] = []
    assemblers = defaultdict[int, wire.Assembler](wire.Assembler)
    first_offsets: dict[int, int] = {}
    furthest: list[int] = []
    leader = None
    for fetched in _read_all(app):
        columns = fetched.offsets, fetched.keys, fetched.values, fetched.timestamps
        for offset, key, value, timestamp in zip(*columns, strict=True):
            piece_key = wire.read_key(key)
            with validating():
                owner, snapshot_id, *entries = piece_key.tag or []
            if owner == _UPLOAD and timestamp > now_ms() - _UPLOAD_KEPT_MS:
                uploads.append(offset)
            if owner != app_id:  # Or the seed of a worker that lost the race to create the app.
                continue
            first_offsets.setdefault(snapshot_id, offset)
            pairs = list(zip_longest(entries, furthest, fillvalue=0))
            furthest = [max(pair) for pair in pairs]
            data = assemblers[snapshot_id].add(piece_key, value)
            if data and all(entry >= earlier for entry, earlier in pairs):
                try:
                    leader = Published(unpack(data), min([first_offsets[snapshot_id], *uploads]))
                except DamagedError as error:
                    log.warning("Passing over a snapshot on %s: %s.", topic, error)
    return leader


def trim_behind(app: App, app_id: int) -> None:
    """Read the newest snapshot back, and delete all that it makes needless."""
    if leader := newest(app, app_id):
        checkpoints = enumerate(leader.state.header(SnapshotHeader).checkpoints or ())
        app.admin.trim(app.topic("journal"), {p: at.journal for p, at in checkpoints if at.journal})
        app.admin.trim(app.topic("snapshots"), {0: leader.offset})
