"""A message that the dashboard has shown, as a label has to name it."""

from typing import Annotated, Self

import msgspec

from stream_nb.http.intake import parse_body
from stream_nb.messages import Author


class Shown(msgspec.Struct, frozen=True):
    """It holds no text. The page keeps it, so that an Undo outlasts a restart of the server."""

    id: str | int
    tenant: str | None
    partition: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    fingerprint: Annotated[int, msgspec.Meta(ge=0)]
    """That of the whole message. The label store refuses the label if the id now names another."""
    time: float
    """When it stood as it was shown."""
    label: tuple[str, Author] | None = None
    """The label that it had then, and who gave that."""

    @property
    def identity(self) -> tuple[int, str, int]:
        """What is equal wherever and whenever one message is shown."""
        return self.partition, str(self.id), self.fingerprint

    def encode(self) -> str:
        """Write it as a string, since JavaScript would round its integers."""
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> Self:
        """Read what `encode` wrote, or raise a Refusal."""
        return parse_body(text.encode(), cls)
