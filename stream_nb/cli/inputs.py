"""What a command learns of its settings from the model and the files that it is given."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_nb.errors import SettingsError
from stream_nb.settings import DecisionSettings, Given

if TYPE_CHECKING:
    from stream_nb.sources import Source
    from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


def stored_model(given: Given) -> "tuple[Packet, Given]":
    """The model that --model names, and `given` on top of the decision settings saved with it."""
    from stream_nb.state import snapshot
    from stream_nb.state.packet import validating

    state = snapshot.load(given["model"])
    with validating():
        saved = dict(state.meta.get("keywords", {}))
    decisions = {
        name: saved[name] for name in DecisionSettings.__struct_fields__ if saved.get(name)
    }
    return state, {**decisions, **given}


def text_model(given: Given) -> "tuple[Packet | None, Given]":
    """As `stored_model`, if there is a --model, for the commands that take only text."""
    if not given.get("model"):
        return None, given
    state, given = stored_model(given)
    if state.meta.get("takes_dicts"):
        raise SettingsError(f"{given['model']} takes features, and this command takes text")
    return state, given


def for_sources(given: Given, sources: "Sequence[Source]") -> Given:
    """Say how the sources are being read, and turn `mail` on if they are mail."""
    from stream_nb.sources import with_mail

    for source in sources:
        log.info("%s", source.description)
    return with_mail(given, sources)
