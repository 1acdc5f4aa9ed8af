"""Names that lead into a document: `payload.body`, `parts.0.text` and `parts.*.text`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


class Absent:
    """The type of ABSENT."""

    def __bool__(self) -> bool:
        return False


ABSENT = Absent()
"""The value of a field that a record does not have. None is that of a field which is null."""
EVERY_ITEM = "*"


class Items(list[Any]):
    """All the values that a name with `*` leads to. There is at least one, and none is null."""


def top_level_keys(names: Sequence[str]) -> list[str]:
    """List the keys of a document that these names can lead to or through."""
    return list(dict.fromkeys(key for name in names for key in (name, name.partition(".")[0])))


def columns(documents: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, list[Any]]:
    """Pick the named fields out of whole documents."""

    def top_level(key: str) -> list[Any]:
        return [document.get(key, ABSENT) for document in documents]

    return {name: column(name, top_level) for name in names}


def column(name: str, top_level: Callable[[str], list[Any]]) -> list[Any]:
    """Follow a name in each record of a batch, given a way to get the column of a top-level key.

    A key that is spelled like the whole name, dots and all, comes before a nested one.
    """
    first, *steps = name.split(".")
    if not steps:
        return top_level(name)
    nested = top_level(first)
    if EVERY_ITEM in steps:
        nested = [_gather(value, steps) or ABSENT for value in nested]
    else:
        for step in steps:
            nested = [
                value.get(step, ABSENT) if type(value) is dict else _step(value, step)
                for value in nested
            ]
    pairs = zip(top_level(name), nested, strict=True)
    return [inner if flat is ABSENT else flat for flat, inner in pairs]


def _step(value: object, step: str) -> Any:
    if isinstance(value, dict):
        return value.get(step, ABSENT)
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return value[int(step)]
    return ABSENT


def _gather(start: object, steps: list[str]) -> Items:
    reached = [start]
    for step in steps:
        if step == EVERY_ITEM:
            reached = [item for value in reached if isinstance(value, list) for item in value]
        else:
            reached = [_step(value, step) for value in reached]
    return Items(value for value in reached if value is not ABSENT and value is not None)
