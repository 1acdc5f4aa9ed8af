"""The dashboard's `show` and `retract`. They go the way of the commands of those names."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from stream_nb.errors import StreamNBError
from stream_nb.http.guard import Refusal
from stream_nb.http.shown import Shown
from stream_nb.http.unsure import KEPT_CHARACTERS
from stream_nb.kafka.clients import connect
from stream_nb.kafka.operations import commanding as kafka
from stream_nb.kafka.topology.app import App
from stream_nb.labels.keys import id_keys, with_tenants
from stream_nb.labels.retraction import Retraction
from stream_nb.local import commanding as local
from stream_nb.local.inbox import Inbox
from stream_nb.messages import Author
from stream_nb.runtime.replica import Replica
from stream_nb.settings import Config

log = logging.getLogger(__name__)


class Commander:
    """Looks at the stream's window, and gives it commands.

    Each look opens a replica, which costs as much as the model and the window are large. So only
    one is open at a time, and the routes that lead here need the token that can teach.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._folder = Path(config.state.state or "")
        self._looking = threading.Lock()

    @property
    def obstacle(self) -> str | None:
        """Why this stream has no window to look at, if it has none."""
        if not self._config.state.window_days:
            return "no message is kept, since --window-days is 0"
        if not (self._config.cluster.bootstrap or self._config.state.state):
            return "looking into the window needs a --state"
        return None

    def show(self, id: str, tenant: str | None) -> dict[str, Any]:
        """Return what `show --json` prints and, as `message`, how a label can name it."""
        started = time.time()
        key = with_tenants(id_keys([id]), [tenant]).item()
        with self._replica() as replica:
            kept = replica.show(id, tenant)
            fingerprint = replica.stores[kept.partition].fingerprint(key) if kept else None
        if kept is None or fingerprint is None:
            raise Refusal(404, "the window has no message with that id")
        label = None
        if kept.label is not None and not kept.autolearned:
            label = kept.label, Author(kept.reporter, kept.trusted)
        kept.text = kept.text and kept.text[:KEPT_CHARACTERS]
        message = Shown(id, tenant, kept.partition, fingerprint, started, label)
        return msgspec.structs.asdict(kept) | {"message": message.encode()}

    def count(self, retraction: Retraction) -> int:
        """How many labels a retraction would take back."""
        with self._replica() as replica:
            return replica.count_affected(retraction)

    def give(self, retraction: Retraction) -> None:
        """Leave a retraction where the stream finds it. It survives a crash from then on."""
        with self._refusing_failures():
            if self._config.cluster.bootstrap:
                with self._app() as app:
                    kafka.give(app, retraction)
            else:
                Inbox(self._folder).add(retraction)

    @contextmanager
    def _replica(self) -> Iterator[Replica]:
        if not self._looking.acquire(blocking=False):
            raise Refusal(503, "the window is being read for another request: try again")
        try:
            with self._refusing_failures():
                if self._config.cluster.bootstrap:
                    with self._app() as app, kafka.open_replica(app) as replica:
                        yield replica
                else:
                    with local.open_replica(self._folder) as replica:
                        yield replica
        finally:
            self._looking.release()

    @contextmanager
    def _app(self) -> Iterator[App]:
        with App.open(connect(self._config.cluster), str(self._config.app.app)) as app:
            yield app

    @contextmanager
    def _refusing_failures(self) -> Iterator[None]:
        if self.obstacle:
            raise Refusal(409, self.obstacle)
        try:
            yield
        except (StreamNBError, OSError) as error:
            log.error("The window could not be reached: %s", error)
            raise Refusal(503, f"the window cannot be reached: {error}") from None
