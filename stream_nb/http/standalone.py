"""The model behind `serve`, and the folder that makes its labels last."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_nb.errors import StateError
from stream_nb.http.learning import Receipts, Teach, locally
from stream_nb.local.app import LocalApp
from stream_nb.local.checkpoints import holds_state
from stream_nb.messages import Messages, Records
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import Engine, Monitor
from stream_nb.settings import Given
from stream_nb.state import snapshot
from stream_nb.state.packet import Packet, pack

log = logging.getLogger(__name__)

_ORIGIN = "origin"
"""A file in the state folder, with the checksum of the model that the folder started from."""


@contextmanager
def open_model(given: Given, seed: Packet | None, monitor: Monitor) -> Iterator[Teach]:
    """Give `monitor` its engine, and yield the way to teach it."""
    try:
        app = _open_app(given, seed, monitor)
    except OSError as error:
        teach = _read_only(given, seed, monitor, error)
    else:
        with app:
            log.info("Keeping labels in %s.", given["state"])
            app.engine.warm_up(Path(given["state"]))
            yield locally(app, PREDICT | LEARN)
        return
    yield teach


def _open_app(given: Given, seed: Packet | None, monitor: Monitor) -> LocalApp:
    folder, checksum = Path(given["state"]), bytes(pack(seed)[-1]).hex() if seed else ""
    origin, used = folder / _ORIGIN, holds_state(folder)
    if seed and used and not (origin.exists() and origin.read_text() == checksum):
        raise StateError(
            f"{folder} did not start from {given['model']} as that is now. To serve the new model, "
            f"move {folder} away or name another --state. To go on with the old one and the "
            f"labels that it has learned, pass --state {folder} without --model"
        )
    app = LocalApp(given, seed, monitor, durable=True)
    if not used:
        try:
            snapshot.write_atomically(origin, [checksum.encode()])
        except OSError:
            app.close()
            raise
    return app


def _read_only(given: Given, seed: Packet | None, monitor: Monitor, error: OSError) -> Teach:
    folder = given["state"]
    state = next(snapshot.SnapshotStore(Path(folder)).newest_first(), seed)
    if state is None:
        raise error
    problem = f"{folder} cannot be written ({error.strerror}). Start with a --state that can"
    source = given["model"] if state is seed else "its last snapshot"
    log.warning("%s. Until then, predictions come from %s, and /learn refuses.", problem, source)
    monitor.engine, monitor.ready = Engine(CountingModel.from_state(state, given), given), True

    def refuse(_messages: Messages, _records: Records) -> Receipts:
        raise StateError(problem)

    return refuse
