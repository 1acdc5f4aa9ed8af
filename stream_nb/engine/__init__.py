"""Records in; predictions and error records out. It knows nothing of Kafka, files or HTTP."""

from stream_nb.engine.engine import Engine, Outcome
from stream_nb.engine.monitor import Monitor

__all__ = ["Engine", "Monitor", "Outcome"]
