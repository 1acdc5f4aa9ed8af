"""Which of a batch's labels may become classes."""

from typing import Any

from stream_nb.messages import class_key
from stream_nb.models.counting.model import CountingModel


class ClassAdmission:
    """Admits a batch's new classes one by one, or says why not."""

    def __init__(self, model: CountingModel) -> None:
        self._rules = model.rules
        self._known = {*map(class_key, model.classes)}

    def is_new(self, label: Any) -> bool:
        """Whether a label names no class yet."""
        return class_key(label) not in self._known

    def __call__(self, label: Any) -> str | None:
        reason = self._rules.refusal(label, len(self._known)) if self.is_new(label) else None
        if reason is None:
            self._known.add(class_key(label))
        return reason
