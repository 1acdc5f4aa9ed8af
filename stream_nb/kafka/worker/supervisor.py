"""A worker's life: one session after another, until it is asked to stop or must not go on."""

import logging
import secrets
import threading
import time
from contextlib import closing

from stream_nb.errors import StateError
from stream_nb.kafka.clients import LoginRefused, NameTaken, OutOfRange, Unavailable, connect
from stream_nb.kafka.topology.app import App, Topology
from stream_nb.kafka.worker.joining import join
from stream_nb.kafka.worker.poll_sizer import BatchBudget
from stream_nb.kafka.worker.session import Session, transaction_timeout
from stream_nb.runtime import Monitor
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import Config
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 3.0
_HEALTHY_SECONDS = 30  # After a session this long, the pauses begin afresh.
_LOGIN_SECONDS = 30  # How long a login that has worked may be refused, while it is being renewed.


def work(config: Config, seed: Packet | None, monitor: Monitor, stop: threading.Event) -> None:
    """Run a worker until `stop` is set.

    `seed` is the model that the app begins with, and `config` must have its saved settings.
    """
    client = connect(config.cluster)
    budget = BatchBudget(transaction_timeout(config.app))
    has_reached_cluster = False
    refused_since: float | None = None
    topology: Topology | None = None
    pause = _FIRST_PAUSE
    with closing(StateFolder(config.state, monitor)) as folder:
        while not stop.is_set():
            started = time.monotonic()
            try:
                with App.open(client, str(config.app.app)) as app:
                    app.admin.describe(config.stream.input)
                    if not has_reached_cluster:
                        app.admin.check_coordinators()
                    has_reached_cluster = True
                    refused_since = None
                    if (folder.path / "identity.json").exists() and not app.manifest():
                        raise _not_ours(folder, app)  # Before an app is created without its model.
                    if topology:
                        app.check_no_handover(topology.manifest, app.existing_manifest())
                    topology, joined = join(app, config, seed)
                    name = _worker_name(folder, topology)
                    Session(name, topology, joined, folder, monitor, budget, stop).run()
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
            except LoginRefused as error:
                refused_since = refused_since or time.monotonic()
                if not has_reached_cluster or time.monotonic() - refused_since > _LOGIN_SECONDS:
                    raise
                client = connect(config.cluster)  # This reads the credentials again.
                pause = min(2 * pause, _LONGEST_PAUSE)
                log.warning("Starting again from the last commit, with a new login: %s", error)
            except (Unavailable, OutOfRange) as error:
                if not has_reached_cluster:
                    raise
                was_healthy = time.monotonic() - started > _HEALTHY_SECONDS
                pause = _FIRST_PAUSE if was_healthy else min(2 * pause, _LONGEST_PAUSE)
                budget.failed()
                log.warning("Starting again from the last commit: %s", error)
            finally:
                monitor.ready = False
            stop.wait(pause)


def _worker_name(folder: StateFolder, topology: Topology) -> str:
    """The worker's transactional id and static group id. Its folder keeps it across restarts."""
    app = topology.app
    new_name = f"{app.name}-{secrets.token_hex(6)}"
    identity = folder.identity({"app": app.name, "id": topology.manifest.id, "worker": new_name})
    if identity.get("id") != topology.manifest.id:
        raise _not_ours(folder, app)
    return str(identity["worker"])


def _not_ours(folder: StateFolder, app: App) -> StateError:
    name = folder.identity({}).get("app")
    owner = f"another app, {name}" if name else "a stream on files"
    if name == app.name:
        owner += ", which was deleted or is on another cluster"
    return StateError(
        f"{folder.path} belongs to {owner}. Use an empty --state, and to start a new app "
        f"from that model, --model {folder.path}"
    )
