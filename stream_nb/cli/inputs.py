"""What a command learns of its settings from the model and the files that it is given."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_nb.errors import SettingsError
from stream_nb.processes import start_mail_readers
from stream_nb.settings import Config

if TYPE_CHECKING:
    from stream_nb.sources import Source
    from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


def text_model(config: Config) -> "tuple[Packet | None, Config]":
    """Read any --model that starts a stream, and take from it each setting that was not stated."""
    if not config.model_file.model:
        return None, config
    from stream_nb.models import loading
    from stream_nb.runtime.wiring import with_saved_settings
    from stream_nb.state import snapshot

    state = snapshot.load(config.model_file.model)
    if loading.takes_rows(state):
        path = config.model_file.model
        raise SettingsError(f"{path} takes features, and this command takes text")
    return state, with_saved_settings(config, state)


def for_sources(config: Config, sources: "Sequence[Source]") -> Config:
    """Log how the sources are being read, and get ready for mail if they hold that.

    A new model remembers the columns of the first source that has a text, or else of the first.
    """
    from stream_nb.sources import with_mail

    for source in sources:
        log.info("%s", source.description)
    config = with_mail(config, sources)
    first = next((source for source in sources if "text" in source.columns), sources[0])
    config = config.with_columns(first.columns)
    if config.model.mail:
        start_mail_readers()
    return config
