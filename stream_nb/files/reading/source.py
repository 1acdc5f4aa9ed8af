"""An opened input: what it was taken to hold, and its records."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Self

from stream_nb.messages import Records
from stream_nb.settings import InputSettings


@dataclass
class Source:
    name: str
    settings: InputSettings
    """How its values decode: the resolved format and field names."""
    description: str
    """What was taken as text and label."""
    records: Iterator[Records]
    progress: Callable[[], float | None] = lambda: None
    """The share of bytes read, or None for a pipe."""
    resources: ExitStack = field(default_factory=ExitStack)

    def batches(self) -> Iterator[Records]:
        """The records, once."""
        return self.records

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()
