"""Changing a state folder while no stream runs in it."""

from contextlib import closing
from pathlib import Path

from stream_nb.errors import SettingsError, StateError
from stream_nb.local.checkpoints import Checkpoints, refuse_kafka_folder
from stream_nb.replay import holds_state
from stream_nb.runtime import Monitor
from stream_nb.runtime.folder import StateFolder
from stream_nb.settings import Config


def forget_tenant(config: Config, tenant: str) -> int:
    """Start a tenant's own layer afresh, and return how many tokens it had.

    The kept messages are not opened, so that none expires by a window other than the stream's.
    """
    if not holds_state(Path(str(config.state.state))):
        raise StateError(f"{config.state.state} is not a state folder that a stream has used")
    with closing(StateFolder(config.state, Monitor())) as folder:
        refuse_kafka_folder(folder.path)
        checkpoints = Checkpoints(folder, sinks=[])
        state = checkpoints.restore(config, seed=None)
        if not state.model.settings.tenant_field:
            raise SettingsError(f"{folder.path} has no tenants: it has no --tenant-field")
        checkpoints.resume(state)
        tokens = state.model.forget_tenant(tenant)
        state.progress.replayable = False
        checkpoints.commit(state, state.model.take_changes(), sync=True)
        checkpoints.snapshot(state)()
    return tokens
