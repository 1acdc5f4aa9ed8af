"""Labels that come late: the recent messages of a partition, and what each is labelled as.

plan.py      a batch's steps for the model, and what is written down afterwards
resolver.py  the steps that late labels and repeated ids add, by the rules in rules.py
store.py     what is kept, for how long, and the labels that wait
log.py       the files, whose blocks are laid out by blocks.py and found through index.py
"""

from stream_nb.labels.plan import FirstLabels, Plan
from stream_nb.labels.store import LabelStore, LateLabel

__all__ = ["FirstLabels", "LabelStore", "LateLabel", "Plan"]
