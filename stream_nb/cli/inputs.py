"""What a command learns of its settings from the files that it is given."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_nb.processes import start_mail_readers
from stream_nb.settings import Config

if TYPE_CHECKING:
    from stream_nb.sources import Source

log = logging.getLogger(__name__)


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
