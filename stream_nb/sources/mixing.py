"""Mix sources message by message, so that one file for each class teaches as well as any.

Each message gets a position between 0 and 1: how far into its source it lies. Sorting by position
spreads every source evenly over the whole, whatever its size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_nb.messages import Problems, Records
from stream_nb.sources.source import Source

_STRETCH_RECORDS = 500_000
_STRETCH_BYTES = 32 << 20

T = TypeVar("T")
_Stretch = tuple[Records, NDArray[np.float64]]


@dataclass(frozen=True)
class Mix:
    """Some records of each source. Decode each part whole, then `arrange` the results."""

    parts: list[tuple[Source, Records]]
    order: NDArray[np.intp]
    """Indices into the parts' records, laid end to end."""

    def arrange(self, columns: Sequence[Sequence[T]]) -> list[T]:
        """Merge one column for each part, with an entry for each record, into the mixed order."""
        if len(columns) == 1:  # Each source keeps its own order.
            return list(columns[0])
        return list(map(list(chain.from_iterable(columns)).__getitem__, self.order.tolist()))


def interleave(sources: Sequence[Source], seed: int = 0) -> Iterator[Mix]:
    """Mix sources in proportion to their sizes. Each keeps its own order."""
    if len(sources) == 1:
        for records in sources[0].batches:
            yield Mix([(sources[0], records)], np.arange(len(records.values)))
        return
    random = np.random.default_rng(seed)
    feeds = [_stretches(source, random) for source in sources]
    held = {i: stretch for i, feed in enumerate(feeds) if (stretch := next(feed, None))}
    while held:
        horizon = min(positions[-1] for _, positions in held.values())
        parts = []
        taken = []
        for i, (records, positions) in list(held.items()):
            count = int(np.searchsorted(positions, horizon, side="right"))
            if count:
                parts.append((sources[i], records.sliced(0, count)))
                taken.append(positions[:count])
            if count < len(positions):
                held[i] = records.sliced(count, len(positions)), positions[count:]
            elif stretch := next(feeds[i], None):
                held[i] = stretch
            else:
                del held[i]
        yield Mix(parts, np.argsort(np.concatenate(taken), kind="stable"))


def joined(batches: Sequence[Records], order: Sequence[int] | None = None) -> Records:
    """Batches of one source as one, in the given order."""
    values: list[bytes | None] = []
    offsets: list[int] = []
    labels: list[str | bytes | None] = []
    problems = Problems()
    for batch in batches:
        problems |= {len(values) + i: problem for i, problem in batch.problems.items()}
        values += batch.values
        offsets += batch.offsets
        labels += batch.labels or ()
    if order is not None:
        values = [values[i] for i in order]
        offsets = [offsets[i] for i in order]
        labels = labels and [labels[i] for i in order]
        problems = {new: problems[old] for new, old in enumerate(order) if old in problems}
    source = batches[0].source
    return Records(values, offsets, source=source, labels=labels or None, problems=problems)


def _stretches(source: Source, random: np.random.Generator) -> Iterator[_Stretch]:
    """The records read at each step of a source's progress, with their positions."""

    def positioned(end: float) -> _Stretch:
        steps = (np.arange(count) + random.random(count)) / count
        return joined(batches), begin + (end - begin) * steps

    batches: list[Records] = []
    begin = 0.0
    reached = None
    count = size = 0
    for batch in source.batches:
        progress = source.progress()
        if batches and (progress != reached or count > _STRETCH_RECORDS or size > _STRETCH_BYTES):
            # A long pipe tells no size: guess that half of the rest has come.
            end = (begin + 1) / 2 if reached is None else max(begin, reached)
            yield positioned(end)
            batches = []
            begin = end
            count = size = 0
        batch = replace(batch, values=list(batch.values), columns=None)  # A table's, as JSON
        batches.append(batch)
        reached = progress
        count += len(batch.values)
        size += sum(map(len, filter(None, batch.values)))
    if batches:
        yield positioned(1.0)
