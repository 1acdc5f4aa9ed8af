"""Which column each class gets when classes are joined. subclasses.py says why some keep theirs."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.jit.types import Hashes
from stream_nb.models.counting import lesson
from stream_nb.models.counting.arrays import ADAPTIVE, ESTABLISHED, PLAIN
from stream_nb.models.counting.table import Subclass, Table
from stream_nb.text.tokens import Tokens


class Plan(NamedTuple):
    """Where a table's columns go in a new table."""

    columns: list[int]
    """For each old column, the new one that its counters are added to."""
    blend_columns: list[int]
    """For each old column, the new one that takes its part of the blend, or -1."""
    subclasses: list[Subclass]
    """The new columns that follow the classes."""


def plan(table: Table, classes: Sequence[Hashable], labels: Sequence[Hashable]) -> Plan:
    """Lay out a table in which each of `classes` has the label at its place in `labels`.

    The textbook variants just add counters, as does `adaptive` for a thin class, such as a slip.
    """
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    parents = [places[label] for label in labels]
    parents += [parents[subclass.parent] for subclass in table.subclasses]
    names = [*map(str, classes), *(subclass.name for subclass in table.subclasses)]
    is_thin = table.classes["learned"] < ESTABLISHED
    keeps_columns = table.head["variant"] == ADAPTIVE and len(places) > 1

    def claim_to_lead(old: int) -> tuple[bool, bool, bool, str]:
        """By name, so that two models which are joined alike can be merged column by column."""
        is_subclass = old >= len(classes)
        return is_thin[old], is_subclass, is_subclass or labels[old] != classes[old], names[old]

    columns = list(parents)
    subclasses: dict[Subclass, int] = {}
    leaders: dict[int, int] = {}
    for old in sorted(range(len(parents)), key=claim_to_lead):
        if parents[old] in leaders and keeps_columns and not is_thin[old]:
            subclass = Subclass(parents[old], names[old])
            columns[old] = subclasses.setdefault(subclass, len(places) + len(subclasses))
        leaders.setdefault(columns[old], old)
    blend_columns = [new if leaders[new] == old else -1 for old, new in enumerate(columns)]
    return Plan(columns, blend_columns, list(subclasses))


def column_that_learned(table: Table, column: int, message: Tokens, receipt: float) -> int:
    """Return the column of a class that counted a message, for which `learn_one` gave `receipt`.

    It is the class's own, unless a subclass has more of the message: then that learned it, before
    the two were joined.
    """
    columns = table.columns_of(column)
    if len(columns) == 1 or int(receipt * lesson.UNIT) & lesson.PRIVATE:
        return column
    rows = np.isin(table.keys, counted_hashes(message).view(np.int64))
    held = np.count_nonzero(table.counts[rows, PLAIN][:, columns], axis=0)
    return columns[int(held.argmax())]


def counted_hashes(message: Tokens) -> Hashes:
    """Return the hashes of one message that learning it counts."""
    return message.hashes[: message.counted[0] if len(message.counted) else message.bounds[1]]
