"""Limits on what records unpack to, which can be thousands of times their size."""

from stream_nb.errors import Problem, Reason

MAX_VALUES = 500_000
"""The most values that a parser may build of one record, counting each list and each object."""
VALUE_BYTES = 200
"""About the most memory that one value takes, apart from its text."""
TOO_MANY_VALUES = Problem(
    Reason.TOO_LARGE, f"the record unpacks to more than the limit of {MAX_VALUES:,} values"
)
MAX_PART_BYTES = 3 << 20
"""The most bytes of records that are read at once, since JSON can unpack to 50 times its size."""
_MAX_UNPACKED_BYTES = 140 << 20  # Any one record within the limits takes less.


class BatchTooLarge(Exception):
    """Records unpack to too much together, and have to be read in smaller parts."""


class MemoryBudget:
    """Adds up the memory that a batch unpacks to, for formats whose size does not tell."""

    def __init__(self) -> None:
        self._left = _MAX_UNPACKED_BYTES

    def spend(self, values: int, text_bytes: int = 0) -> None:
        """Count some values, and raise BatchTooLarge if there is no room for them."""
        self._left -= values * VALUE_BYTES + text_bytes
        if self._left < 0:
            raise BatchTooLarge
