"""An input that can be read again, so that the label store need not keep its texts."""

from typing import Protocol

import numpy as np

from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import bodies
from stream_nb.messages import Content, Records


class InputLog(Protocol):
    """The input that a label store's messages come from, by offset."""

    def will_hold(self, records: Records) -> bool:
        """Whether these records, once decoded, can be read again until they leave the window."""

    def read(self, offsets: Indices, positions: Indices) -> list[Content | None]:
        """The message at each offset, or None. `positions` say where the store has each one."""


def read_again(log: InputLog, locations: Structs, positions: Indices) -> list[Content | None]:
    """Read located messages from their input. One that is gone, or has changed, is None."""
    contents = log.read(locations["offset"], positions)
    found = bodies.draft_of(["" if content is None else content for content in contents])
    for i in np.flatnonzero(bodies.fingerprints(found) != locations["fingerprint"]).tolist():
        contents[i] = None
    return contents
