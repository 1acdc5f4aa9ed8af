"""What a command learns of its settings from the model and the files that it is given."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_nb.errors import SettingsError
from stream_nb.settings import Config, resolve

if TYPE_CHECKING:
    from stream_nb.sources import Source
    from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


def stored_model(config: Config) -> "tuple[Packet, Config]":
    """Read the model that --model names, and take from it each setting that was not stated."""
    from stream_nb.models import loading
    from stream_nb.state import snapshot

    config = resolve(config)
    state = snapshot.load(str(config.model_file.model))
    stored = loading.stored_settings(state), loading.stored_decisions(state)
    return state, config.with_stored(*stored)


def text_model(config: Config) -> "tuple[Packet | None, Config]":
    """Do as `stored_model` does, if there is a --model, for a command that takes only text."""
    config = resolve(config)
    if not config.model_file.model:
        return None, config
    from stream_nb.models import loading

    state, config = stored_model(config)
    if loading.takes_rows(state):
        path = config.model_file.model
        raise SettingsError(f"{path} takes features, and this command takes text")
    return state, config


def for_sources(config: Config, sources: "Sequence[Source]") -> Config:
    """Log how the sources are being read, and turn `mail` on if they hold mail."""
    for source in sources:
        log.info("%s", source.description)
    if any(source.settings.holds_mail for source in sources):
        return config.stating(mail=True)
    return config
