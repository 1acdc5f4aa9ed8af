"""The model behind `serve`, and the folder that makes its labels last."""

import errno
import logging
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from stream_nb.errors import StateError, StreamNBError
from stream_nb.http.learning import LearnBatch, Receipts, teach_locally
from stream_nb.local.app import LocalApp
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.counting.model import CountingModel
from stream_nb.replay import holds_state, read_model
from stream_nb.runtime import Monitor
from stream_nb.runtime.wiring import open_engine, with_saved_settings
from stream_nb.settings import Config
from stream_nb.state import snapshot
from stream_nb.state.files import write_atomically
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
_ORIGIN = "origin"
"""A file in the state folder, with the checksum of the model that the folder started from."""


class ServedModel:
    """Opens the state folder, and gives `monitor` its engine. `seed` is the model file's content.

    If the folder cannot be written, it predicts from what can be read, and keeps trying.
    """

    def __init__(self, config: Config, seed: Packet | None, monitor: Monitor) -> None:
        assert config.state.state
        self._config = config
        self._seed = seed
        self._monitor = monitor
        self._folder = Path(config.state.state)
        self._model_path = config.model_file.model
        self._checksum = snapshot.checksum(self._model_path) if self._model_path else ""
        self._is_new = not holds_state(self._folder)
        self._app: LocalApp | None = None
        self._problem = ""
        self._resources = ExitStack()
        self._opening = threading.Lock()
        self._closing = threading.Event()
        self._retrying = threading.Thread(target=self._retry, name="reopen")

    def __enter__(self) -> Self:
        self._refuse_another_seed()
        try:
            self._open()
        except OSError as error:
            self._predict_only(error)
            self._retrying.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._retrying.is_alive():
            self._retrying.join()
        self._resources.close()

    def teach(self, batch: LearnBatch) -> Receipts:
        """Predict and learn, and return once that is on disk."""
        with self._opening:  # The app says that it is ready a moment before it is ours.
            if not self._app:
                raise StateError(self._problem)
        return teach_locally(self._app, PREDICT | LEARN, batch)

    def _refuse_another_seed(self) -> None:
        folder = self._folder
        origin = folder / _ORIGIN
        if not self._seed or self._is_new:
            return
        if not origin.exists() or origin.read_text() != self._checksum:
            raise StateError(
                f"{folder} did not start from {self._model_path} as that is now. To serve the new "
                f"model, move {folder} away or name another --state. To go on with the old one "
                f"and the labels that it has learned, pass --state {folder} without --model"
            )

    def _open(self) -> None:
        with ExitStack() as resources:
            app = resources.enter_context(LocalApp(self._config, self._seed, self._monitor))
            if self._is_new:
                write_atomically(self._folder / _ORIGIN, [self._checksum.encode()])
            app.engine.warm_up(self._folder)
            self._resources.close()  # The engine that only predicted has been replaced.
            self._resources = resources.pop_all()
        self._app = app
        log.info("Keeping labels in %s.", self._folder)

    def _predict_only(self, error: OSError) -> None:
        state = self._seed if self._is_new else read_model(self._folder)
        if state is None:
            raise error
        remedy = "Mend that, or use another --state"
        self._problem = f"{self._folder} cannot be written ({error.strerror}). {remedy}"
        source = self._model_path if state is self._seed else "what it holds"
        log.warning(
            "%s. Until then, predictions come from %s, and /learn refuses.", self._problem, source
        )
        config = with_saved_settings(self._config, state)
        model = CountingModel.from_state(state, config.model)
        self._monitor.engine = self._resources.enter_context(open_engine(model, config))
        # A read-only folder may be meant so, but a full disk never is.
        self._monitor.ready = error.errno not in (errno.ENOSPC, errno.EDQUOT)

    def _retry(self) -> None:
        while not self._app and not self._closing.wait(RETRY_SECONDS):
            with self._opening, suppress(OSError, StreamNBError):
                self._open()
