"""The one place where what an earlier release stored is brought up to today's format.

`packet.unpack` calls `upgrade`, so the rest of the program only ever meets today's headers. To
change a format, append a step to `_STEPS`, and add that release's files to tests/golden.

A step works on plain JSON and arrays, and spells out its own constants: the types and defaults of
the rest of the program will move on, and the step must not.
"""

from typing import Any

from numpy.typing import NDArray

Meta = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def _from_version_1(meta: Meta, arrays: Arrays) -> None:
    """Version 1 does not say what a packet holds, so its keys have to tell."""
    if meta.get("takes_dicts"):
        _upgrade_model_of_rows(meta, arrays)


def _upgrade_model_of_rows(meta: Meta, arrays: Arrays) -> None:
    """Version 2 says how names were hashed, and lets a tabular model weigh its rows."""
    meta["key_hashing"] = "6f0ae253e69db29b"
    if "moments" in arrays or "cells" in arrays:
        arrays["weights"] = arrays["learned"].astype("f8")
    if "cells" in arrays:
        arrays["counts"] = arrays["cells"][:, 2].astype("f8")
        arrays["cells"] = arrays["cells"][:, :2]


_STEPS = (_from_version_1,)
FORMAT_VERSION = len(_STEPS) + 1


def upgrade(version: int, meta: Meta, arrays: Arrays) -> None:
    """Rewrite, in place, the header and the arrays of a packet of that format version."""
    for step in _STEPS[version - 1 :]:
        step(meta, arrays)
