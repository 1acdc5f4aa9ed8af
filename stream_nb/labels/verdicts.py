"""A kept message's verdict, by which its first label tells whether the model was right."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_nb.jit.types import Indices
from stream_nb.messages import MAX_CLASSES, class_key

_MOST_SHORT = 0xFFFF


class Complaint(NamedTuple):
    """A first label that disputes its message's verdict."""

    id: str
    label: str
    content: Any
    """The message as the model has read it."""


class FirstLabels(NamedTuple):
    """The messages that had a verdict, and have just got their first real label: an item each."""

    verdicts: NDArray[np.object_] = np.zeros(0, object)
    """The class that it was said to be. None if the model no longer has that class."""
    wrong: NDArray[np.bool_] = np.zeros(0, bool)
    """Whether the label names another class."""
    late: NDArray[np.bool_] = np.zeros(0, bool)
    """Whether the label came in a record of its own, or with the message sent again."""
    complaints: Callable[[], Iterator[Complaint]] = lambda: iter(())
    """Yields the wrong ones. Each takes time, so take only as many as are needed."""


@lru_cache(maxsize=4 * MAX_CLASSES, typed=True)
def verdict_hash(label: Hashable) -> int:
    """Return the number that stands for a verdict in the label store.

    Its low 16 bits are all that blocks before version 3 have kept of it.
    """
    key = class_key(label).encode()
    short = xxhash.xxh32_intdigest(key) % _MOST_SHORT + 1
    return (xxhash.xxh3_64_intdigest(key) >> 18 | 1 << 46) << 16 | short


def differ(said: Indices, truths: Indices) -> NDArray[np.bool_]:
    """Compare kept verdicts with the hashes of their labels."""
    wrong: NDArray[np.bool_] = (said != truths) & (said != truths & _MOST_SHORT)
    return wrong


def names_of(said: Indices, classes: Sequence[Hashable]) -> NDArray[np.object_]:
    """Return the class that each kept verdict stands for, or None."""
    names = {verdict_hash(label): str(label) for label in classes}
    names |= {number & _MOST_SHORT: name for number, name in names.items()}
    distinct, places = np.unique(said, return_inverse=True)
    found: NDArray[np.object_] = np.array([*map(names.get, distinct.tolist())], object)[places]
    return found
