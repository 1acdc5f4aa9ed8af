"""Records in; predictions and error records out. It knows nothing of Kafka, files or HTTP."""

from stream_nb.engine.batch import Batch, Outcome
from stream_nb.engine.engine import Engine
from stream_nb.engine.lane import Lane
from stream_nb.engine.monitor import Monitor

__all__ = ["Batch", "Engine", "Lane", "Monitor", "Outcome"]
