"""The steps that a counting model is asked to take, and the scores that it gives back."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from stream_nb.jit.types import Floats, Structs
from stream_nb.models.counting.arrays import PREDICT, STEP


class Scores(NamedTuple):
    """The predictions of consecutive steps that saw the same classes, a row for each step."""

    first: int
    classes: tuple[Hashable, ...]
    proba: Floats


def make_steps(labels: Sequence[Hashable], action: int) -> tuple[Structs, list[Any]]:
    """A step for each message, and the distinct labels, which start with None.

    A message labelled None is not learned.
    """
    places = defaultdict[Hashable, int](count(1).__next__, {None: 0})
    steps = np.zeros(len(labels), STEP)
    steps["message"] = np.arange(len(labels))
    steps["undoes"] = -1
    steps["label"] = np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))
    steps["action"] = np.where(steps["label"] > 0, action, action & PREDICT)
    return steps, list(places)
