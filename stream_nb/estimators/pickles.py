"""What an estimator's pickle holds. Pickles are a stored format: tests/golden has each release's.

A pickle names only `stream_nb.unpickle`, and holds a model file's bytes. One from the first two
releases names the estimator's module and that of `Packet`, and holds a packet with no version.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from stream_nb.estimators import inputs
from stream_nb.state import migrations
from stream_nb.state.packet import Packet, pack, unpack

Attributes = dict[str, Any]
Pickled = dict[str, Any] | tuple[Attributes, Packet]


def maker_of(kind: type) -> tuple[Callable[..., Any], tuple[str | type]]:
    """Return the public function that makes a blank estimator of a class, and its arguments."""
    package = import_module("stream_nb")
    is_public = getattr(package, kind.__name__, None) is kind
    return package.unpickle, (kind.__name__ if is_public else kind,)


def to_pickled(attributes: Mapping[str, Any], state: Packet) -> Pickled:
    """Return the plain values that stand for an estimator with these attributes and this model.

    A label may be anything that can be pickled, so the labels go beside the file.
    """
    classes = state.meta["classes"]
    names = [
        inputs.plain(label) if inputs.is_storable(label) else ascii(label) for label in classes
    ]
    model_file = b"".join(pack(Packet(state.meta | {"classes": names}, state.arrays)))
    return {"attributes": attributes, "classes": classes, "model_file": model_file}


def from_pickled(pickled: Pickled) -> tuple[Attributes, Packet]:
    """Return the attributes and the model of any release's pickle, in today's format."""
    if isinstance(pickled, tuple):
        return _from_unversioned(*pickled)
    state = unpack(pickled["model_file"])
    state.meta["classes"] = pickled["classes"]
    return pickled["attributes"], state


def _from_unversioned(attributes: Attributes, state: Packet) -> tuple[Attributes, Packet]:
    version = 2 if attributes.pop("_keywords", None) else 1
    if version == 1 and "mail" not in attributes:  # Only its files said that a model takes rows.
        state.meta["takes_dicts"] = True
    migrations.upgrade(version, *state)
    if isinstance(attributes.get("stop_words"), str):  # These releases took it as one word.
        attributes["stop_words"] = [attributes["stop_words"]]
    return attributes, state
