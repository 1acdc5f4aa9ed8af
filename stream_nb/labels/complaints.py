"""The hint that a stream which hears only complaints would gain from --autolearn."""

import logging

import numpy as np

from stream_nb.labels.verdicts import FirstLabels

log = logging.getLogger(__name__)

LABELS_AT_A_TIME = 30
_NEARLY_ALL = 0.9


class ComplaintsNotice:
    """Says so, once, when nearly all of a run of first labels came late and disputed a verdict."""

    def __init__(self, *, autolearns: bool) -> None:
        self._is_done = autolearns
        self._labels = 0
        self._complaints = 0

    def count(self, labels: FirstLabels) -> None:
        """Take note of a batch's first labels."""
        if self._is_done:
            return
        self._labels += len(labels.wrong)
        self._complaints += int(np.count_nonzero(labels.wrong & labels.late))
        if self._labels < LABELS_AT_A_TIME:
            return
        if self._complaints >= _NEARLY_ALL * self._labels:
            log.warning(
                "Hint: %d of the last %d labels disputed a verdict. If only mistakes are reported, "
                "--autolearn also learns the verdicts that nobody disputes, and errs less.",
                self._complaints,
                self._labels,
            )
            self._is_done = True
        self._labels = 0
        self._complaints = 0
