"""`Stream`: what `stream-nb run` does, for a program that brings the records itself."""

import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

from stream_nb.errors import SettingsError
from stream_nb.local import objects
from stream_nb.local.app import LocalApp
from stream_nb.local.feeding import feed
from stream_nb.local.objects import Record, Result
from stream_nb.local.seeding import read_seed
from stream_nb.local.sinks import LogSink
from stream_nb.settings import (
    Config,
    DecisionSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StateSettings,
    resolve,
)
from stream_nb.settings.config import user_settings
from stream_nb.settings.records import RECORD_FORMATS

_GROUPS = (
    StateSettings,
    ModelFileSettings,
    InputSettings,
    OutputSettings,
    ModelSettings,
    DecisionSettings,
)
_FOR_FILES_OR_KAFKA = {
    "encoding",
    "id_from_key",
    "id_header",
    "keep_text",
    "label_header",
    "source_header",
}
_TAKEN = {"errors"}.union(*(group.__struct_fields__ for group in _GROUPS)) - _FOR_FILES_OR_KAFKA


class Stream:
    """Answers and learns the records of any queue, and keeps its position with what it learned.

    Threads may share it, and their batches take turns. Close it, or use it in a `with` block.

    Parameters
    ----------
    state
        The state folder, which is made if need be. One stream at a time can have it open.
    **settings
        The settings of `stream-nb run`, such as `autolearn=True` or `model="spam.snb"`, but for
        those of its input, its output, Kafka and HTTP.

    Examples
    --------
    >>> import tempfile, stream_nb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with stream_nb.Stream(folder) as stream:
    ...         results = stream.process([{"id": "m1", "text": "win a prize"}], position=1)
    ...     with stream_nb.Stream(folder) as stream:
    ...         stream.position, stream.process([{"id": "m1", "label": "spam"}], position=2)
    (1, [{'id': 'm1', 'status': 'learned'}])
    """

    def __init__(self, state: str | os.PathLike[str], **settings: Any) -> None:
        if not state:
            raise SettingsError("Stream needs the name of a state folder")
        seed, config = read_seed(_config(state=Path(state).absolute(), **settings))
        self._app = LocalApp(config, seed, errors=None if config.stream.errors else LogSink())

    @property
    def position(self) -> Any:
        """The last position that is on disk, or None if no batch has had one."""
        written = self._app.committed_position()
        return None if written is None else json.loads(written)

    def process(self, batch: Iterable[Record], position: Any = None) -> list[Result]:
        """Answer and learn a batch. When it returns, that is on disk, together with the position.

        If it raises, all of the batch was kept or none of it, and `position` says which. The
        stream goes on from there.

        Parameters
        ----------
        batch
            Messages and late labels, each as a dict or as the bytes of a record.
        position
            Any JSON value that tells you where to read on. None leaves the last one.

        Returns
        -------
        A dict for each record. It has an `id` and a `status`, and for a message its answer.
        For a record that cannot be used, it has only an `error` and its `reason`.
        """
        written = None if position is None else objects.position_as_json(position)
        records = objects.as_records(objects.as_list(batch), self._app.task.decoder)
        return self._app.transact(partial(feed, records, written))

    def close(self) -> None:
        """Take a snapshot, and release the folder. A second call does nothing."""
        self._app.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _config(**settings: Any) -> Config:
    for name, value in settings.items():
        if name in user_settings() and name not in _TAKEN:
            raise SettingsError(f"Stream has no setting {name}: your program moves the records")
        if isinstance(value, os.PathLike):
            settings[name] = os.fspath(value)
    config = resolve(settings, where="Stream")
    if config.input.format not in (None, "jsonl", *RECORD_FORMATS):
        raise SettingsError(f"the format of a record is one of {', '.join(RECORD_FORMATS)}")
    return config
