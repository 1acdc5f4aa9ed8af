"""Labels that come late: the recent messages of a partition, and what each is labelled as.

From the top down: `plan` lists a batch's steps for the model. `resolver` adds those of late labels
and repeated ids, by the `rules`. `store` keeps messages and waiting labels for a window, in a `log`
of `segment` files, which hold `blocks` and have an `index` each. A message's text is in its
entry, or else in the `input_log`. A `retraction` and an `erasure` go by the whole `history`.
"""

from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.plan import Plan
from stream_nb.labels.store import LabelStore
from stream_nb.labels.verdicts import FirstLabels

__all__ = ["FirstLabels", "LabelStore", "LateLabel", "Plan"]
