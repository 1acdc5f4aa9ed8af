"""Labels that come late: the recent messages of a partition, and what each is labelled as."""

from stream_nb.labels.plan import Plan
from stream_nb.labels.store import LabelStore, LateLabel

__all__ = ["LabelStore", "LateLabel", "Plan"]
