"""Records in; answers and error records out. It knows nothing of Kafka, files or HTTP."""

from stream_nb.runtime.batch import Batch, Outcome
from stream_nb.runtime.engine import Engine
from stream_nb.runtime.monitor import Monitor
from stream_nb.runtime.pipeline import BatchPipeline
from stream_nb.runtime.task import Checkpoint, StreamTask

__all__ = ["Batch", "BatchPipeline", "Checkpoint", "Engine", "Monitor", "Outcome", "StreamTask"]
