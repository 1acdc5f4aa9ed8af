"""Rows for the models that take features, which refuse a batch whole if one row is bad."""

from collections.abc import Callable
from typing import TypeVar

from stream_nb.errors import InputError
from stream_nb.messages import Messages

T = TypeVar("T")


def each_accepted(call: Callable[[list[int]], T], rows: list[int], messages: Messages) -> list[T]:
    """Call on runs of the rows, halving any that is refused until the bad rows are found."""
    for i in messages.late:
        messages.reject(i, "the models that take features take no late labels")

    def attempt(run: list[int]) -> list[T]:
        try:
            return [call(run)] if run else []
        except InputError as error:
            if len(run) > 1:
                return attempt(run[: len(run) // 2]) + attempt(run[len(run) // 2 :])
            messages.reject(run[0], str(error))
            return []

    return attempt([i for i in rows if messages.texts[i] is not None])
