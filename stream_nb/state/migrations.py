"""The one place where what an earlier release stored is brought up to today's format.

`packet.unpack` calls `upgrade`, so the rest of the program only ever meets today's headers. To
change a format, append a step to `_STEPS`, and add that release's files to tests/golden.

A step works on plain JSON and arrays, and spells out its own constants: the types and defaults of
the rest of the program will move on, and the step must not.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Meta = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def _from_version_1(meta: Meta, arrays: Arrays) -> None:
    """Version 1 does not say what a packet holds, so its keys have to tell."""
    if meta.get("takes_dicts"):
        _upgrade_model_of_rows(meta, arrays)
    if "blend" in meta:
        _upgrade_counting_model(meta, arrays)
    if "changes" in meta:
        _upgrade_changes(meta, arrays)


def _upgrade_counting_model(meta: Meta, arrays: Arrays) -> None:
    """Version 2 tags each token with its group, and counts the verdicts learned on trust."""
    meta["settings"]["recipe"] = meta.pop("features_version", 1)
    meta["blend"] = _upgraded_blend(meta["blend"])
    arrays["tags"] = np.zeros(len(arrays["keys"]), "i1")
    arrays["autolearned"] = np.zeros(len(meta["classes"]), "i8")


def _upgrade_changes(meta: Meta, arrays: Arrays) -> None:
    """The same, for a journal entry."""
    for i, (classes, learned, messages, clock, blend) in enumerate(meta["changes"]):
        autolearned = [0] * len(classes)
        meta["changes"][i] = classes, learned, messages, autolearned, clock, _upgraded_blend(blend)
        arrays[f"tags{i}"] = np.zeros(len(arrays[f"keys{i}"]), "i1")


def _upgraded_blend(numbers: list[float]) -> dict[str, list[float]]:
    """Version 1 has only the first stage, as one list. The later stages start afresh.

    So do the gains' sums of squares, since the views that the gains multiply have changed.
    """
    blend = {"gain": numbers[:3] + [0.0] * 19, "gain_squares": [0.0] * 22, "surprise": [0.0, 0.0]}
    for i, name in enumerate(("usual_size", "steps", "labels", "mixed", "returns"), 6):
        blend[name] = [numbers[i]]
    for i, name in enumerate(("bias", "bias_squares", "slope", "slope_squares"), 11):
        blend[name] = [number for first in numbers[i::5] for number in (first, 0.0)]
    return blend | {"run": numbers[15::5]}


def _upgrade_model_of_rows(meta: Meta, arrays: Arrays) -> None:
    """Version 2 says how names were hashed, and lets a tabular model weigh its rows."""
    meta["key_hashing"] = "6f0ae253e69db29b"
    if "moments" in arrays or "cells" in arrays:
        arrays["weights"] = arrays["learned"].astype("f8")
    if "cells" in arrays:
        arrays["counts"] = arrays["cells"][:, 2].astype("f8")
        arrays["cells"] = arrays["cells"][:, :2]


def _from_version_2(meta: Meta, arrays: Arrays) -> None:
    """Version 3 has another blend."""
    if "blend" in meta:
        _upgrade_second_blend(meta["blend"])
    for change in meta.get("changes", ()):
        if blend := change[5]:
            _upgrade_second_blend(blend)


def _upgrade_second_blend(blend: dict[str, list[float]]) -> None:
    """Each group has lost its second view.

    The margin of a passage starts high, since it has not been fitted to this stream.
    """
    classes = len(blend["run"])
    _make_up_for_lost_views(blend["gain"], max(classes, 2))
    for name in ("gain", "gain_squares"):
        numbers = blend[name] + [0.0] * (29 - len(blend[name]))
        blend[name] = [n for i, n in enumerate(numbers) if i not in (1, 6, 10, 14, 19, 24)]
    del blend["surprise"]
    blend |= {"usual_share": [-1.0], "margin": [10.0], "tenant": [0.0], "turns": [0.0]}
    blend |= {"noise": [0.0] * classes, "latest": [0.0]}
    blend |= {"earlier": [0.0] * 55, "class_earlier": [0.0] * 10 * classes}


def _make_up_for_lost_views(gains: list[float], classes: int) -> None:
    """Change the gains of version 2, so that the views of version 3 give nearly the same verdicts.

    The words' weighted Bayes view is gone. With two classes the vote is most like it, and with
    many the plain view is. Votes have also lost a limit that weakened them among many classes.
    The factors are fitted to the verdicts of earlier releases.
    """
    plain, weighted, vote = range(3)
    votes_of_pieces = 7, 11, 15
    gains[vote] += 10 * gains[weighted] * (2 / classes) ** 2
    gains[plain] += gains[weighted] * (1 - 2 / classes)
    for view in (vote, *votes_of_pieces):
        gains[view] *= min(math.sqrt(24 / classes), 1.0)


_STEPS = (_from_version_1, _from_version_2)
FORMAT_VERSION = len(_STEPS) + 1


def upgrade(version: int, meta: Meta, arrays: Arrays) -> None:
    """Rewrite, in place, the header and the arrays of a packet of that format version."""
    for step in _STEPS[version - 1 :]:
        step(meta, arrays)


def upgrade_manifest(manifest: Meta) -> None:
    """Rewrite, in place, the JSON that an app on Kafka was created with."""
    if manifest["version"] == 1:
        manifest["model"]["recipe"] = 1
