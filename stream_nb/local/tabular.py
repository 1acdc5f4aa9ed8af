"""Rows for the models that take features, which refuse a batch whole if one row is bad."""

from collections.abc import Callable
from typing import TypeVar

from stream_nb.errors import InputError
from stream_nb.messages import Messages
from stream_nb.sources.columns import listed

T = TypeVar("T")


def each_accepted(call: Callable[[list[int]], T], rows: list[int], messages: Messages) -> list[T]:
    """Call on runs of the rows, halving any that is refused until the bad rows are found."""

    def attempt(run: list[int]) -> list[T]:
        try:
            return [call(run)] if run else []
        except InputError as error:
            if len(run) > 1:
                return attempt(run[: len(run) // 2]) + attempt(run[len(run) // 2 :])
            messages.reject(run[0], str(error))
            return []

    return attempt([i for i in rows if messages.texts[i] is not None])


def match_names(messages: Messages, knows: Callable[[str], bool]) -> None:
    """Give features the letter case that a model knows, and reject a row with none that it does."""
    names = {name for row in messages.texts for name in row or ()}
    if all(map(knows, names)):
        return
    known = {name: next(filter(knows, _cases(name)), None) for name in names}
    for i, row in enumerate(messages.texts):
        if row and any(map(known.get, row)):
            fits = {name: known[name] for name in row if known[name] and known[name] not in row}
            messages.texts[i] = {fits.get(name, name): value for name, value in row.items()}
        elif row:
            messages.reject(i, f"the model knows none of these features: {listed(row)}")


def _cases(name: str) -> tuple[str, ...]:
    return name, name.lower(), name.capitalize(), name.title(), name.upper()
