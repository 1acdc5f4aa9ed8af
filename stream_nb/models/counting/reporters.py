"""Kernels that bound the say of one reporter: the user who gives a label, on anyone's message.

As for a tenant, markers in the table count its labels, and those that disputed the model. It has
no layer, so a label past its allowance teaches nobody.
"""

from stream_nb.jit.compiler import helper
from stream_nb.models.counting.arrays import FEATURE, PLAIN, ROW, Counters
from stream_nb.models.counting.cells import find_row
from stream_nb.models.counting.reading import REPORTER_MARKERS, salted
from stream_nb.models.counting.tenants import is_within_allowance

_MARKER_KEYS = LABEL_KEY, DISPUTE_KEY = (0x510E527FADE682D1, 0x1F83D9ABFB41BD6B)
"""Of the marker for all its labels, and of that for its disputes. They are a stored format."""


@helper
def may_dissent(t: Counters, reporter: int, column: int) -> bool:
    """Whether one more label of a reporter that disputes the model may teach it."""
    labels = _marked(t, salted(LABEL_KEY, reporter), column)
    disputes = _marked(t, salted(DISPUTE_KEY, reporter), column)
    return is_within_allowance(t, column, labels, disputes)


@helper
def read_markers(t: Counters, reporter: int) -> int:
    """Lay a reporter's markers out in place of the signatures, and return where they start."""
    start: int = t.message.shape[1] - REPORTER_MARKERS
    for marker in range(REPORTER_MARKERS):
        key = t.message[FEATURE, start + marker] = salted(_MARKER_KEYS[marker], reporter)
        t.message[ROW, start + marker] = find_row(t.slots, key)
    return start


@helper
def _marked(t: Counters, key: int, column: int) -> float:
    row = find_row(t.slots, key)
    return t.counts[row, PLAIN, column] if row >= 0 else 0.0
