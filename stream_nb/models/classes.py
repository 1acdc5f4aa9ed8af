"""Which labels can become classes, and their fixed priors."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence

from stream_nb.errors import InputError
from stream_nb.messages import MAX_CLASSES, class_key


class ClassRules:
    def __init__(self, priors: dict[str, float]) -> None:
        self._priors = {class_key(name): prior for name, prior in priors.items()}
        self._spare = max(1 - math.fsum(priors.values()), 0.0)

    def refusal(self, label: Hashable, classes: int) -> str | None:
        """Why a label cannot be added to so many classes."""
        if label is None or label != label:
            return f"{label} is not a label"
        if classes >= MAX_CLASSES:
            return f"label {label!r} is one class too many: the limit is {MAX_CLASSES}"
        if self._spare < 1e-9 and class_key(label) not in self._priors:
            return f"label {label!r} has no prior: name it in priors, or leave it a share"
        return None

    def admit(self, labels: Iterable[Hashable], known: Collection[Hashable]) -> int:
        """Raise unless all the labels can be learned. Returns how many are new."""
        new = [label for label in dict.fromkeys(labels) if label not in known]
        for others, label in enumerate(new):
            if refusal := self.refusal(label, len(known) + others):
                raise InputError(refusal)
        return len(new)

    def priors(self, classes: Sequence[Hashable]) -> list[float]:
        """Classes that are not named share what is left."""
        named = [self._priors.get(class_key(label)) for label in classes]
        share = self._spare / max(named.count(None), 1)
        return [share if prior is None else prior for prior in named]
