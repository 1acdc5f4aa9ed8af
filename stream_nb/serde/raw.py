"""Records whose whole value is the text: plain text, and raw mail."""

from collections.abc import Mapping
from typing import Any

from stream_nb.messages import Problems
from stream_nb.serde.deserializer import Columns, Deserializer, Values
from stream_nb.serde.paths import ABSENT

TEXT = "text"


class RawDeserializer(Deserializer):
    """Gives each record one field, `text`, with its bytes."""

    is_raw = True

    def parse(self, value: bytes) -> Mapping[str, Any]:
        return {TEXT: value}

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        return {name: list(values) if name == TEXT else [ABSENT] * len(values) for name in names}
