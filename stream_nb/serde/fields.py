"""Going away."""

from typing import Any

from stream_nb.serde.json import JsonDeserializer
from stream_nb.serde.paths import ABSENT
from stream_nb.serde.values import describe as describe


def columns(names: Any, values: Any, errors: Any, absent: Any = None) -> list[list[Any]]:
    read = JsonDeserializer().columns(values, names, errors)
    return [[absent if v is ABSENT else v for v in read[name]] for name in names]


def documents(values: Any, errors: Any) -> Any:
    return JsonDeserializer().documents(values, errors)
