"""A counting model's state, as a packet and as a digest."""

from collections.abc import Hashable, Sequence

import numpy as np
import xxhash

from stream_nb.errors import SettingsError, StateError
from stream_nb.jit.types import Hashes
from stream_nb.messages import class_key
from stream_nb.models.counting.arrays import COMPLEMENT, GRAIN, MULTINOMIAL
from stream_nb.models.counting.changes import MAX_COUNT, read_blend, write_blend
from stream_nb.models.counting.table import Table
from stream_nb.settings import Given, ModelSettings
from stream_nb.state.packet import Packet, in_range, require, validating
from stream_nb.text import FEATURES_VERSION

_FEATURE_SETTINGS = ("variant", "ngrams", "stop_words", "mail")


def to_packet(table: Table, classes: Sequence[Hashable], settings: ModelSettings) -> Packet:
    keys, counts = table.keys, table.counts
    if table.head["rows"] == table.head["vocabulary"]:
        keys, counts = keys.copy(), counts.copy()
    else:
        rows = np.flatnonzero(table.live())
        keys, counts = keys.take(rows), counts.take(rows, axis=0)
    meta = {
        "settings": settings.as_given(),
        "features_version": FEATURES_VERSION,
        "classes": list(classes),
        "clock": int(table.head["clock"]),
        "blend": read_blend(table),
    }
    by_class = {name: table.classes[name].copy() for name in ("learned", "messages", "totals")}
    return Packet(meta, {"keys": keys, "counts": counts, **by_class})


def settings_of(state: Packet, given: Given) -> ModelSettings:
    """A stored model's settings, with those that are `given` in their place."""
    with validating():
        settings = ModelSettings.pick(state.meta["settings"])
    refuse_other_features(settings, given)
    return ModelSettings.pick({**settings.as_given(), **given})


def differences(settings: ModelSettings, given: Given) -> dict[str, str]:
    """The settings among `given` that differ, each with a sentence that says how."""
    other = ModelSettings.pick({**settings.as_given(), **given})
    ours, theirs = (own.as_given() | {"ngrams": own.longest_ngram} for own in (settings, other))
    return {
        name: f"{name} is {ours[name]!r} there, and {theirs[name]!r} here"
        for name in ours
        if ours[name] != theirs[name]
    }


def refuse_other_features(settings: ModelSettings, given: Given) -> None:
    found = [how for name, how in differences(settings, given).items() if name in _FEATURE_SETTINGS]
    if found:
        raise SettingsError(f"the stored model counts other features: {'; '.join(found)}")


def fill(table: Table, state: Packet) -> tuple[Hashable, ...]:
    """Check a stored state, load it into an empty table, and return its classes."""
    meta, arrays = state
    if meta.get("features_version", FEATURES_VERSION) != FEATURES_VERSION:
        raise StateError("this model's features are those of a newer stream-nb: upgrade it")
    with validating():
        classes = tuple(meta["classes"])
        keys, counts = arrays["keys"], arrays["counts"]
        require(
            keys.dtype == np.int64 and counts.shape == (*keys.shape, table.planes, len(classes))
        )
        require(len({*classes}) == len(classes) == len(arrays["learned"]))
        any_amounts = meta.get("takes_dicts") and table.head["variant"] in (MULTINOMIAL, COMPLEMENT)
        most = 1e150 if any_amounts else MAX_COUNT
        require(in_range(counts, 0, most) and keys.all())
        require(in_range(arrays["learned"], 1, MAX_COUNT))
        require(in_range(arrays["messages"], 1 / GRAIN, MAX_COUNT))
        table.fill(keys, counts)
        for name in ("learned", "messages"):
            table.classes[name] = arrays[name]
        if any_amounts:  # Fractional totals depend on their order.
            table.classes["totals"] = arrays["totals"]
        require(table.head["vocabulary"] == len(keys))
        require(in_range(table.classes["totals"], -most, most) and 0 <= meta["clock"] <= MAX_COUNT)
        table.head["clock"] = meta["clock"]
        write_blend(table, meta["blend"], np.arange(len(classes)))
    return classes


def digest(table: Table, classes: Sequence[Hashable]) -> str:
    """Each counter is hashed with its token, and the hashes are summed, so order plays no part."""
    keys, parts = table.keys.view(np.uint64), []
    for column, label in enumerate(classes):
        sums = []
        for counts in table.counts[:, :, column].T:
            used = np.flatnonzero(counts)
            sums.append(int(_mix(keys[used] ^ _mix(counts[used].view(np.uint64))).sum()))
        parts.append((class_key(label), int(table.classes["learned"][column]), sums))
    return xxhash.xxh3_128_hexdigest(ascii(sorted(parts)).encode())


def _mix(bits: Hashes) -> Hashes:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))
