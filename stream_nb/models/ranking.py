"""Adding up and ranking the terms of many explanations at once. A *term* is one named amount.

With NumPy and orjson in place of these kernels, and of those that spell and write the terms,
`run --explain` on short texts loses 46% of its speed.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Floats, Indices


class Terms(NamedTuple):
    """The terms of a batch, in parallel arrays. All but `joined` need them in message order."""

    messages: Indices
    keys: Indices
    """Terms of one message that have the same key are one term."""
    names: Indices
    """A row of spans for each: see text/spelling.py."""
    amounts: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Put several lists of terms together, in the order of their messages."""
        if len(parts) == 1:
            return parts[0]
        terms = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return terms.at(terms.messages.argsort(kind="stable"))

    def at(self, places: Indices) -> Self:
        """Return the terms at these places."""
        columns: Iterable[Any] = (column.take(places, axis=0) for column in self)
        return type(self)(*columns)

    def sums(self, messages: int) -> Floats:
        """Add up the amounts of each of so many messages."""
        return np.bincount(self.messages, self.amounts, messages).astype(np.float64, copy=False)

    def bounds(self, messages: int) -> Indices:
        """Return where each message's terms start, and where the last one's end."""
        return self.messages.searchsorted(np.arange(messages + 1))

    def merged(self, messages: int) -> Self:
        """Add each term to the first of its message that has its key."""
        bounds = self.bounds(messages)
        longest = int(np.diff(bounds).max(initial=0))
        slots = np.empty(max(4 * longest, 2), np.int64)
        firsts = np.empty(len(self.keys), np.int64)
        amounts = self.amounts.copy()
        count = _merge(self.keys, amounts, bounds, slots, firsts)
        return self._replace(amounts=amounts).at(firsts[:count])

    def strongest(self, messages: int, limit: int) -> tuple[Self, Floats]:
        """Return each message's `limit` strongest terms, in order, and the sum of its others."""
        bounds = self.bounds(messages)
        heap = np.empty(np.diff(bounds).max(initial=0), np.int64)
        chosen = np.empty(len(self.keys), np.int64)
        rests = np.zeros(messages)
        count = _choose(self.amounts, bounds, limit, heap, chosen, rests)
        return self.at(chosen[:count]), rests


@kernel
def _merge(keys: Indices, amounts: Floats, bounds: Indices, slots: Indices, firsts: Indices) -> int:
    """List the first term of each key in `firsts`, and return how many there are."""
    count = 0
    for message in range(len(bounds) - 1):
        size = 2
        while size < 2 * (bounds[message + 1] - bounds[message]):
            size *= 2
        for slot in range(size):
            slots[slot] = -1
        for term in range(bounds[message], bounds[message + 1]):
            slot = keys[term] & (size - 1)
            while slots[slot] >= 0 and keys[slots[slot]] != keys[term]:
                slot = (slot + 1) & (size - 1)
            if slots[slot] >= 0:
                amounts[slots[slot]] += amounts[term]
            else:
                slots[slot] = firsts[count] = term
                count += 1
    return count


@kernel
def _choose(
    amounts: Floats, bounds: Indices, limit: int, heap: Indices, chosen: Indices, rests: Floats
) -> int:
    """Take the strongest terms off a heap, into `chosen`, and return how many there are."""
    count = 0
    for message in range(len(bounds) - 1):
        size = bounds[message + 1] - bounds[message]
        for node in range(size):
            heap[node] = bounds[message] + node
        for node in range(size // 2 - 1, -1, -1):
            _sink(amounts, heap, size, node)
        for _ in range(min(limit, size)):
            chosen[count] = heap[0]
            count += 1
            size -= 1
            heap[0] = heap[size]
            _sink(amounts, heap, size, 0)
        for node in range(size):
            rests[message] += amounts[heap[node]]
    return count


@helper
def _sink(amounts: Floats, heap: Indices, size: int, node: int) -> None:
    term = heap[node]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += _outranks(amounts, heap[min(child + 1, size - 1)], heap[child])
        if _outranks(amounts, term, heap[child]):
            break
        heap[node] = heap[child]
        node = child
    heap[node] = term


@helper
def _outranks(amounts: Floats, term: int, other: int) -> bool:
    """Of two that are as strong, the earlier comes first."""
    strength = abs(amounts[np.uint64(term)])
    other_strength = abs(amounts[np.uint64(other)])
    return bool((strength > other_strength) | ((strength == other_strength) & (term < other)))
