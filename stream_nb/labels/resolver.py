"""Ids that are met again, one by one: late labels, relabels, and labels that were waiting."""

from collections.abc import Callable
from typing import Any

from stream_nb.jit.types import Floats
from stream_nb.labels.blocks import Entry
from stream_nb.labels.store import NEVER, UNMATCHED, LabelState, LabelStore, LateLabel
from stream_nb.messages import Rejection, class_key
from stream_nb.models.counting.arrays import LEARN, UNLEARN

ClassAdmission = Callable[[str], str | None]
"""Says why a label cannot be learned, or else counts it as a class."""


class LabelResolver:
    """Works out the steps to slot in among those of a batch's `texts`, and adds to its `labels`.

    `found` is always what `LabelStore.find` said of the id, and `after` how many texts come first.
    """

    def __init__(
        self, ledger: LabelStore, gate: ClassAdmission, texts: list[Any], labels: list[Any]
    ) -> None:
        self._ledger, self._gate, self._texts, self._labels = ledger, gate, texts, labels
        self._places = {label: place for place, label in enumerate(labels)}
        self._cases: dict[int, LabelState] = {}
        self.steps: list[tuple[int, int, int, int, float]] = []
        self.steps_after: list[int] = []
        self.recalled: list[Any] = []
        """Earlier texts that a label calls for. Steps number them after `texts`."""
        self.judged: list[tuple[int, int, str]] = []
        """First labels: the message, the verdict that the ledger has for it, and the label."""
        self.rejections: list[Rejection] = []

    def take_message(
        self, found: list[int], after: int, key: int, label: str | None, timestamp: int
    ) -> None:
        """The text is the last of those that come first."""
        case, text, window = self._case(key, found), self._texts[after - 1], self._ledger.window
        waiting = case.waiting
        if case.text != text or timestamp - case.timestamp > window:
            case = self._cases[key] = LabelState(text)
        case.message, case.timestamp = after - 1, timestamp
        if waiting and timestamp - waiting.timestamp > window:
            self.rejections.append(waiting.rejection(UNMATCHED))
        elif waiting and (label is None or waiting.timestamp > timestamp):
            self._apply(case, after, waiting)
        if label is not None:
            self._relabel(case, after, label, timestamp)

    def take_label(self, found: list[int], after: int, late: LateLabel) -> None:
        case = self._case(late.key, found)
        if case.text is not None and late.timestamp - case.timestamp <= self._ledger.window:
            self._apply(case, after, late)
        elif not case.waiting or late.timestamp >= case.waiting.timestamp:
            self._cases[late.key] = LabelState(waiting=late)

    def is_waiting(self, key: int) -> bool:
        return self._cases[key].waiting is not None

    def notes(self, weights: Floats) -> list[Entry]:
        """Where each id stands, given the weights of all the steps once they have been taken."""
        for case in self._cases.values():
            if case.step >= 0:
                case.weight = weights.item(case.step)
        return [case.note(key) for key, case in self._cases.items()]

    def _case(self, key: int, found: list[int]) -> LabelState:
        return self._cases.get(key) or self._cases.setdefault(key, self._ledger.case(*found))

    def _apply(self, case: LabelState, after: int, late: LateLabel) -> None:
        if late.label is not None and (refusal := self._gate(late.label)):
            self.rejections.append(late.rejection(refusal))
        else:
            self._relabel(case, after, late.label, late.timestamp)

    def _relabel(self, case: LabelState, after: int, label: str | None, timestamp: int) -> None:
        if timestamp < case.labelled_at:
            return
        if label is not None and case.labelled_at == NEVER:
            self.judged.append((case.message, case.said, label))
        case.labelled_at = timestamp
        if label and case.label and class_key(label) == class_key(case.label):
            return
        if case.label is not None:
            self._add_step(case, after, UNLEARN, case.label)
        case.label, case.step, case.weight = label, -1, 0.0
        if label is not None:
            case.step = self._add_step(case, after, LEARN, label)

    def _add_step(self, case: LabelState, after: int, action: int, label: str) -> int:
        """Returns the place that the step will have among all the steps."""
        if case.message < 0:
            case.message = len(self._texts) + len(self.recalled)
            self.recalled.append(case.text)
        place = self._places.setdefault(label, len(self._labels))
        if place == len(self._labels):
            self._labels.append(label)
        self.steps.append((case.message, action, place, case.step, case.weight))
        self.steps_after.append(after)
        return after + len(self.steps) - 1
