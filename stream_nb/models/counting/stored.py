"""A counting model's state, as a packet and as a digest, and which settings it can go on under."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
import xxhash

from stream_nb.errors import SettingsError, StateError
from stream_nb.jit.types import Hashes
from stream_nb.messages import class_key
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import ADAPTIVE, COMPLEMENT, GRAIN, MULTINOMIAL, WORDS
from stream_nb.models.counting.changes import MAX_COUNT, Blend, Label
from stream_nb.models.counting.table import Subclass, Table
from stream_nb.settings import ModelSettings
from stream_nb.settings.model import RECIPE
from stream_nb.state.packet import Packet, in_range, require, validating

_FEATURE_SETTINGS = (
    "variant",
    "ngrams",
    "stop_words",
    "mail",
    "embedding_digest",
    "embedding_field",
)
"""The settings that decide which features a text has."""
_BY_CLASS = ("learned", "autolearned", "messages")


class _Settings(msgspec.Struct):
    """What the header of any model has."""

    settings: dict[str, Any]


class _Header(_Settings):
    classes: list[Label]
    clock: Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]
    blend: Blend
    takes_dicts: bool = False
    """Whether its inputs were rows of counts, which may be fractions, or larger than a text's."""
    subclasses: tuple[Subclass, ...] = ()
    """The columns that follow those of `classes`."""


def to_packet(table: Table, classes: Sequence[Hashable], settings: ModelSettings) -> Packet:
    """A copy of a model's state."""
    rows = np.flatnonzero(table.live())
    if len(rows) == table.head["rows"]:
        keys, tags, counts = table.keys.copy(), table.tags, table.counts.copy()
    else:
        keys, tags, counts = table.keys[rows], table.tags[rows], table.counts.take(rows, axis=0)
    arrays = {"keys": keys, "tags": changes.narrow_tags(tags), "counts": counts}
    arrays |= {name: table.classes[name].copy() for name in _BY_CLASS}
    arrays["totals"] = table.classes["totals"][:, WORDS].copy()
    header = _Header(settings.as_dict(), [], int(table.head["clock"]), changes.read_blend(table))
    header.subclasses = table.subclasses
    packet = Packet.of(header, arrays)
    packet.meta["classes"] = list(classes)  # As they are: a pickle can keep any label.
    return packet


def settings_of(state: Packet, wanted: ModelSettings | None = None) -> ModelSettings:
    """A stored model's settings or, if its counts can go on under them, those that are `wanted`."""
    with validating():
        settings = ModelSettings.pick(state.header(_Settings).settings)
    if settings.recipe > RECIPE:
        raise StateError("this model's features are those of a newer stream-nb: upgrade it")
    if wanted is None:
        return settings
    refuse_other_features(settings, wanted)
    return msgspec.structs.replace(wanted, recipe=settings.recipe)


def differences(stored: ModelSettings, wanted: ModelSettings) -> dict[str, str]:
    """The settings that a user can state and that differ, each with a sentence that says how.

    An embedding is known by its weights, whatever it is called.
    """
    there, here = (
        msgspec.structs.asdict(settings) | {"ngrams": settings.longest_ngram}
        for settings in (stored, wanted)
    )
    how = {
        name: f"{name} is {there[name]!r} there, and {here[name]!r} here"
        for name in there
        if there[name] != here[name] and name not in ("recipe", "embedding")
    }
    if "embedding_digest" in how:
        names = f"{stored.embedding!r} there, and {wanted.embedding!r} here"
        how["embedding_digest"] = f"the embedding has other weights: it is {names}"
    return how


def refuse_other_features(stored: ModelSettings, wanted: ModelSettings) -> None:
    """Raise if the two would hash the same text differently."""
    how = [
        words for name, words in differences(stored, wanted).items() if name in _FEATURE_SETTINGS
    ]
    if how:
        raise SettingsError(f"the stored model counts other features: {'; '.join(how)}")


def fill(table: Table, state: Packet) -> tuple[Hashable, ...]:
    """Check a stored state, load it into an empty table, and return its classes."""
    header = state.header(_Header)
    arrays = state.arrays
    with validating():
        classes = tuple(header.classes)
        keys = arrays["keys"]
        counts = arrays["counts"]
        require(keys.dtype == np.int64 and keys.ndim == 1 and keys.all())
        columns = changes.count_columns(classes, header.subclasses)
        require(counts.shape == (len(keys), table.planes, columns))
        require(table.head["variant"] == ADAPTIVE or not header.subclasses)
        require(all(arrays[name].shape == (columns,) for name in _BY_CLASS))
        any_amounts = header.takes_dicts and table.head["variant"] in (MULTINOMIAL, COMPLEMENT)
        most = 1e150 if any_amounts else MAX_COUNT
        require(in_range(counts, 0, most) and in_range(arrays["messages"], 1 / GRAIN, MAX_COUNT))
        require(in_range([arrays["learned"], arrays["autolearned"]], 0, MAX_COUNT))
        table.fill(keys, changes.read_tags(arrays["tags"], keys), counts)
        table.set_subclasses(header.subclasses)
        for name in _BY_CLASS:
            table.classes[name] = arrays[name]
        require((table.classes["learned"] + table.classes["autolearned"]).all())
        if any_amounts:  # Fractional totals depend on their order.
            table.classes["totals"][:, WORDS] = arrays["totals"]
        require(table.head["vocabulary"] == len(keys))
        require(in_range(table.classes["totals"], -most, most))
    table.head["clock"] = header.clock
    changes.write_blend(table, header.blend, np.arange(columns))
    return classes


def digest(table: Table, classes: Sequence[Hashable]) -> str:
    """Each counter is hashed with its token, and the hashes are summed, so order plays no part."""
    keys = table.keys.view(np.uint64)
    by_class = table.pooled(table.counts)
    learned = table.pooled(table.classes["learned"]).tolist()
    on_trust = table.pooled(table.classes["autolearned"]).tolist()
    parts = []
    for column, label in enumerate(classes):
        sums = []
        for counts in by_class[:, :, column].T:
            used = np.flatnonzero(counts)
            sums.append(int(_mix(keys[used] ^ _mix(counts[used].view(np.uint64))).sum()))
        if autolearned := on_trust[column]:
            sums.append(autolearned)
        parts.append((class_key(label), learned[column], sums))
    return xxhash.xxh3_128_hexdigest(ascii(sorted(parts)).encode())


def _mix(bits: Hashes) -> Hashes:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))
