"""What a running stream tells whoever watches it."""

from collections.abc import Collection

from stream_nb.jit.types import Indices
from stream_nb.messages import Rejection
from stream_nb.runtime.batch import Outcome
from stream_nb.runtime.engine import Engine


class Monitor:
    """The stream sets the attributes and calls the methods. A subclass makes use of them."""

    engine: Engine | None = None
    """Replaced whenever a worker starts again from its snapshot."""
    ready: bool = False
    """Whether the model is up to date and the input is being answered."""
    awaits_input: bool = False
    """Whether the stream cannot start until the first line of a pipe has come."""
    lag: int = 0
    """Records in this worker's partitions that it has not read yet."""
    waiting: int = 0
    """Late labels, in this worker's partitions, that wait for their message."""
    snapshot_at: float | None = None
    """When the last snapshot was written, in seconds since the epoch."""

    def processed(self, outcome: Outcome, seconds: float) -> None:
        """A batch has been answered and learned. Called on the hot path."""

    def rejected(self, rejections: list[Rejection]) -> None:
        """Error records are being written: those of a batch, or of labels that expired."""

    def erased(self, keys: Indices) -> None:
        """An operator has erased the messages with these keys in the label store."""

    def reassigned(self, stayed: Collection[int]) -> None:
        """Partitions have changed hands, and only these have stayed with this worker throughout."""

    def committed(self, seconds: float) -> None:
        """A commit has ended. May be called from another thread."""
