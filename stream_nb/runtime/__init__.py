"""Records in; predictions and error records out. It knows nothing of Kafka, files or HTTP."""

from stream_nb.runtime.batch import Batch, Outcome
from stream_nb.runtime.engine import Engine
from stream_nb.runtime.monitor import Monitor
from stream_nb.runtime.pipeline import BatchPipeline

__all__ = ["Batch", "BatchPipeline", "Engine", "Monitor", "Outcome"]
