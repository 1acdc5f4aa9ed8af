"""A worker: the process that answers some of an app's partitions, and learns from all of them."""

from stream_nb.kafka.worker.supervisor import work

__all__ = ["work"]
