"""The `--model` that a stream or a round of `pick` starts from, which is called its seed."""

from stream_nb.errors import SettingsError
from stream_nb.models import loading
from stream_nb.replay import read_model
from stream_nb.runtime.wiring import with_saved_settings
from stream_nb.settings import Config
from stream_nb.state.packet import Packet


def read_seed(config: Config) -> tuple[Packet | None, Config]:
    """Read the seed, if there is one, and take from it each setting that was not stated."""
    if not (path := config.model_file.model):
        return None, config
    seed = read_model(path)
    if loading.takes_rows(seed):
        raise SettingsError(f"{path} takes features, not text")
    return seed, with_saved_settings(config, seed)
