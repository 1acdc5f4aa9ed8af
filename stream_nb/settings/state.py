"""The settings of the state folder, and of the messages kept for late labels."""

from typing import Annotated

from stream_nb.errors import SettingsError
from stream_nb.settings.base import Amount, Positive, Settings, about


class StateSettings(Settings, frozen=True):
    """What a stream keeps on disk, and what it does with the messages that it keeps."""

    state: Annotated[str | None, about("The folder for snapshots and recent messages.", "DIR")] = (
        None
    )
    snapshot_every: Annotated[Positive, about("The time between snapshots.", "SECONDS")] = 60.0
    window_days: Annotated[
        Amount, about("How long a message can be labelled by id. 0 keeps no text.", "DAYS")
    ] = 7.0
    window_gb: Annotated[Positive, about("The most room that kept messages take.", "GB")] = 10.0
    keep_text: Annotated[
        bool, about("On Kafka, keep texts for late labels even if the input topic holds them.")
    ] = False
    autolearn: Annotated[
        bool, about("Learn each verdict that nobody disputes. Any real label replaces it.")
    ] = False

    def __post_init__(self) -> None:
        if self.autolearn and not self.window_days:
            raise SettingsError(
                "autolearn has to keep messages, so that a label can take a verdict back: "
                "set window_days above 0"
            )
