"""What someone meant who typed a feature field into a form, where everything is a string."""

from collections.abc import Sequence

import msgspec
import numpy as np

from stream_nb.messages import Document, Scalar
from stream_nb.models.counting import cells
from stream_nb.runtime import Engine
from stream_nb.text.feature_fields import field_features

# A model knows a number only by its range, and one of these falls in each range of any usual size.
_NUMBERS = [0.0, *(m * 2.0**power for m in (1, 1.5, -1, -1.5) for power in range(-32, 64))]


def as_learned(engine: Engine, name: str, typed: str) -> Scalar | list[Scalar]:
    """Read a list as JSON, and digits as a number only if the model has learned numbers there.

    So a sender of 12345 stays a name, and a count of 12 becomes a number. It waits for the engine.
    """
    try:
        value = msgspec.json.decode(typed, type=int | float | list[Scalar])
    except msgspec.DecodeError:
        return typed
    if isinstance(value, list):
        return value
    is_a_name = abs(value) >= 2**64 or _knows_any(engine, name, [typed])
    return value if not is_a_name and _knows_any(engine, name, _NUMBERS) else typed


def _knows_any(engine: Engine, name: str, values: Sequence[Scalar]) -> bool:
    features = field_features(Document("", tuple((name, value) for value in values)))
    keys = np.fromiter(features, np.uint64).view(np.int64)
    counts = np.zeros(len(keys))
    with engine.lock:
        cells.sum_by_key(engine.model.table.arrays, keys, counts)
    return bool(counts.any())
