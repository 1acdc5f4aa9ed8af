"""A worker: one session after another, until it is asked to stop or must not go on."""

import logging
import secrets
import threading
import time
from contextlib import closing

from stream_nb.errors import StateError
from stream_nb.kafka.clients import NameTaken, OutOfRange, Unavailable, connect
from stream_nb.kafka.session import Session
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.joining import Topology, join
from stream_nb.runtime import Monitor
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import ClusterSettings, Given, StateSettings
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0


def work(given: Given, seed: Packet | None, monitor: Monitor, stop: threading.Event) -> None:
    """`seed` starts a new app, and means nothing to one that exists."""
    client = connect(ClusterSettings.pick(given))
    with closing(StateFolder(StateSettings.pick(given), monitor)) as folder:
        reached, pause = False, _FIRST_PAUSE
        while not stop.is_set():
            started = time.monotonic()
            try:
                with client.admin() as admin:
                    admin.describe([given["input"]])
                    reached = True
                    app = App(given["app"], client, admin)
                    if (folder.path / "identity.json").exists() and not app.manifest():
                        raise _taken(folder)  # Before an app is created without its model.
                    layout = join(app, given, seed)
                    name = _name_in(folder, layout)
                    Session(layout, given, folder, monitor, stop).run(name)
            except NameTaken:
                raise StateError(
                    f"another worker has this one's name, so {folder.path} is probably a copy of "
                    "its folder. Give each worker its own --state; an empty one will do"
                ) from None
            except OSError as error:
                raise StateError(
                    f"cannot write in {folder.path}: {error}. Nothing is lost: make room there, "
                    "or use another --state"
                ) from None
            except (Unavailable, OutOfRange) as error:
                if not reached:
                    raise
                healthy = time.monotonic() - started > 30
                pause = _FIRST_PAUSE if healthy else min(2 * pause, _LONGEST_PAUSE)
                log.warning("Starting again from the last commit: %s", error)
            finally:
                monitor.ready = False
            stop.wait(pause)


def _name_in(folder: StateFolder, layout: Topology) -> str:
    """The worker's transactional id and static group id. Its folder keeps it across restarts."""
    app, app_id = layout.app.name, layout.manifest.id
    identity = folder.identity(
        {"app": app, "id": app_id, "worker": f"{app}-{secrets.token_hex(6)}"}
    )
    if identity.get("id") != app_id:
        raise _taken(folder)
    return str(identity["worker"])


def _taken(folder: StateFolder) -> StateError:
    app = folder.identity({}).get("app")
    owner = f"another app, {app}" if app else "a stream on files"
    return StateError(
        f"{folder.path} belongs to {owner}. Use an empty --state, and to start a new app "
        f"from that model, --model {folder.path}"
    )
