"""Labels that come late: the recent messages of a partition, and what each is labelled as."""

from stream_nb.labels.ledger import LateLabel, Ledger
from stream_nb.labels.plan import Plan

__all__ = ["LateLabel", "Ledger", "Plan"]
