"""Erasing messages from the label store: first a note says so, and then their texts are blanked.

Texts are blanked only once that note has been committed, since a crash may have to use them again.
"""

import msgspec
import numpy as np

from stream_nb.jit.types import Indices
from stream_nb.labels import blocks
from stream_nb.labels.keys import id_keys, keys_of_tenant, with_tenants
from stream_nb.labels.store import LabelStore


class Erasure(msgspec.Struct, frozen=True, tag="erase"):
    """Which messages to erase: those that late labels for `ids` would reach, or else a tenant's."""

    ids: tuple[str, ...] = ()
    tenant: str | None = None


class Blanking(msgspec.Struct, frozen=True, tag="blank"):
    """The second half of every erasure."""


def keys_to_erase(store: LabelStore, erasure: Erasure) -> Indices:
    """The keys, ascending, of the kept messages that an erasure names."""
    if erasure.ids:
        named = with_tenants(id_keys(erasure.ids), [erasure.tenant] * len(erasure.ids))
    else:
        runs = (keys_of_tenant(entries, str(erasure.tenant)) for _, _, entries in store.scan())
        named = np.concatenate([np.zeros(0, np.int64), *runs])
    standing = store.standing(np.unique(named))
    rows = standing.keys.searchsorted(named)
    rows = np.unique(np.where(standing.aliases[rows] >= 0, standing.aliases[rows], rows))
    keys: Indices = standing.keys[rows[standing.messages["kind"][rows] != blocks.ABSENT]]
    return keys


def blank_erased(store: LabelStore) -> None:
    """Overwrite the texts and signs that were kept for a key before that key was last erased."""
    erased_at: dict[int, int] = {}
    for places, _, entries in store.scan():
        is_note = entries["kind"] == blocks.ERASED
        erased_at.update(
            zip(entries["key"][is_note].tolist(), places[is_note].tolist(), strict=True)
        )
    keys = np.fromiter(erased_at, np.int64)
    for places, _, entries in store.scan() if erased_at else ():
        are_signs = entries["kind"] == blocks.SIGNS
        owners = np.where(are_signs, entries["timestamp"], entries["key"])
        is_named = (are_signs | np.isin(entries["kind"], blocks.TEXT_KINDS)) & np.isin(owners, keys)
        notes = np.fromiter(map(erased_at.get, owners[is_named].tolist()), np.int64)
        store.blank(places[is_named][places[is_named] < notes])
