import os
import struct
import time

import numpy as np
import orjson
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import DamagedError, InputError, StateError
from stream_nb.state import files, snapshot
from stream_nb.state.packet import Packet, pack, unpack

STRIDED = np.arange(12.0).reshape(3, 4)[:, ::2]
PACKET = Packet(
    {"n": 1}, {"strided": STRIDED, "odd": np.uint8([1, 2, 3]), "none": np.zeros((0, 2))}
)
PACKED = b"".join(pack(PACKET))


def sealed(header, body=b"", version=1):
    data = struct.pack("<4sIQ", b"SNB\0", version, len(header)) + header + body
    return data + xxhash.xxh3_64_digest(data)


def test_a_packet_comes_back_as_it_went():
    meta, arrays = unpack(PACKED)
    assert meta == {"n": 1}
    assert all(np.array_equal(arrays[name], array) for name, array in PACKET.arrays.items())


def test_every_flipped_byte_and_every_cut_is_noticed():
    for at in range(len(PACKED)):
        for damaged in (PACKED[:at], PACKED[:at] + bytes([PACKED[at] ^ 1]) + PACKED[at + 1 :]):
            with pytest.raises(DamagedError):
                unpack(damaged)


@pytest.mark.parametrize(
    "layout",
    [["<f8", [2**40]], ["<f8", [-1]], ["O", [1]], ["<f8", [2**62, 4]], ["(", [1]], ["<f8", []], 3],
)
def test_false_sizes_and_types_are_refused_without_allocating(layout):
    with pytest.raises(DamagedError):
        unpack(sealed(orjson.dumps({"meta": {}, "arrays": {"a": layout}}), bytes(16)))


@given(st.binary(max_size=60))
def test_any_header_is_refused(header):
    with pytest.raises(DamagedError):
        unpack(sealed(header))


def test_a_newer_format_is_not_taken_for_damage():
    with pytest.raises(StateError, match="version 99 needs a newer stream-nb"):
        unpack(sealed(b"{}", version=99))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def pieces():
        yield b"half"
        raise OSError("disk full")

    snapshot.save(tmp_path / "m", PACKET)
    with pytest.raises(OSError, match="disk full"):
        files.write_atomically(tmp_path / "m", pieces())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [PACKED]


def test_a_damaged_snapshot_falls_back_to_the_one_before(tmp_path):
    shelf = snapshot.SnapshotStore(tmp_path)
    for n in (1, 2):
        shelf.add(Packet({"n": n}, {}))
    assert snapshot.load(tmp_path).meta == {"n": 2}
    shelf.paths()[0].write_bytes(b"")
    assert snapshot.load(tmp_path).meta == {"n": 1}
    shelf.paths()[1].unlink()
    with pytest.raises(InputError, match="no snapshot that can be read"):
        snapshot.load(tmp_path)


def test_the_last_three_are_kept_and_one_a_day_for_a_week(tmp_path, monkeypatch):
    shelf, midnight = snapshot.SnapshotStore(tmp_path), 20_000 * 86_400
    for n in range(12 * 5):
        now = midnight + n // 5 * 86_400 + n
        monkeypatch.setattr(time, "time", lambda now=now: now)
        monkeypatch.setattr(os, "fsync", lambda handle, now=now: os.utime(handle, (now, now)))
        shelf.add(Packet({"n": n}, {}))
    kept = [state.meta["n"] for state in shelf.newest_first()]
    assert kept == [59, 58, 57, 55, 50, 45, 40, 35, 30, 25, 20]
