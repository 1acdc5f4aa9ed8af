"""Records as they arrive, and the messages that they decode to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

MAX_RECORD_BYTES = 32 << 20
MAX_ID_LENGTH = 1024
MAX_LABEL_LENGTH = 256
MAX_CLASSES = 1000


def class_key(label: object) -> str:
    """What two labels share if, outside Python, they name the same class."""
    return str(label).strip().casefold()


@dataclass(slots=True)
class Records:
    """A run of raw records from one partition, file or request, as parallel columns."""

    values: Sequence[bytes | None]
    """None is a tombstone."""
    offsets: Sequence[int]
    """Kafka offsets, or line numbers from 1."""
    partition: int = 0
    source: str = "0"
    """A message without an id is called `source:offset`."""
    timestamps: Sequence[int] | None = None
    """In milliseconds. None means now."""
    labels: Sequence[str | bytes | None] | None = None
    """Labels that came beside the values: in a header, or as a folder's name."""
    problems: dict[int, str] = field(default_factory=dict)
    """Why the reader could not use a record, by its index."""
