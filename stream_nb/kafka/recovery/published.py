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
from stream_nb.state.packet import Packet, unpack

log = logging.getLogger(__name__)

_PATIENCE = 15  # Seconds for each piece. A worker that must start again waits for this first.


class Published(NamedTuple):
    state: Packet
    offset: int


def publish(app: App, app_id: int, state: Packet, entries: list[int]) -> None:
    tag = [app_id, secrets.randbits(62), *entries]
    with app.client.writer(None, timeout=_PATIENCE) as writer:
        wire.send(writer, app.topic("snapshots"), 0, wire.cut(state), tag)
        writer.flush()


def newest(app: App, app_id: int) -> Published | None:
    """The last snapshot that leads, is whole and passes its checksum."""
    topic = app.topic("snapshots")
    start, end = (app.admin.offsets(topic, 1, edge)[0] for edge in ("start", "end"))
    assemblers = defaultdict[int, wire.Assembler](wire.Assembler)
    first_offsets: dict[int, int] = {}
    furthest: list[int] = []
    found = None
    for fetched in app.read_through("snapshots", 0, start, end):
        for offset, key, value in zip(fetched.offsets, fetched.keys, fetched.values, strict=True):
            piece = wire.read_key(key)
            tag = piece.tag
            if tag[0] != app_id:  # The seed of a worker that lost the race to create the app.
                continue
            first_offsets.setdefault(tag[1], offset)
            pairs = list(zip_longest(tag[2:], furthest, fillvalue=0))
            furthest = [max(pair) for pair in pairs]
            data = assemblers[tag[1]].add(piece, value)
            if data and all(own >= others for own, others in pairs):
                try:
                    found = Published(unpack(data), first_offsets[tag[1]])
                except DamagedError as error:
                    log.debug("Passing over a snapshot on %s: %s", topic, error)
    return found


def trim_behind(app: App, app_id: int) -> None:
    """Read the newest snapshot back, and delete all that it makes needless."""
    if found := newest(app, app_id):
        for role in ("journal", "relay"):
            offsets = enumerate(bookmark[role] for bookmark in found.state.meta["bookmarks"])
            if before := {partition: offset for partition, offset in offsets if offset}:
                app.admin.trim(app.topic(role), before)
        app.admin.trim(app.topic("snapshots"), {0: found.offset})
