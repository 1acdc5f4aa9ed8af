"""Which labels can become classes, and their fixed priors."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from stream_nb.errors import InputError
from stream_nb.messages import MAX_CLASSES, ClassNames, class_key
from stream_nb.models.counting.arrays import ESTABLISHED

THIN_CLASSES = 4
"""A model always has room for so many thin classes, and for two more for each established one."""
YOUNG_SHARE = 0.05
"""While thin classes have this share of all labels, the stream is still showing its classes."""
SMALL_BYTES = 16 << 20
"""Counters of this size cost too little to guard."""


class ClassRules:
    """What the settings say of classes: their priors, and the only labels that are taken."""

    def __init__(self, priors: Mapping[str, float], allowed: Sequence[str] = ()) -> None:
        self._priors = {class_key(name): prior for name, prior in priors.items()}
        self._spare = max(1 - math.fsum(priors.values()), 0.0)
        self.allowed = {class_key(name): name for name in allowed}
        """The labels that the `classes` setting names, by their keys. Empty if any is taken."""

    def refusal(self, label: Hashable, classes: int) -> str | None:
        """Why a label cannot be added to so many classes."""
        if label is None or label != label:
            return f"{label} is not a label"
        if not self.allows(label):
            names = [*self.allowed.values()]
            listed = ", ".join(names[:10]) + ", …" * (len(names) > 10)
            return f"label {label!r} is not among --classes: {listed}"
        if classes >= MAX_CLASSES:
            return f"label {label!r} is one class too many: the limit is {MAX_CLASSES}"
        if self._spare < 1e-9 and class_key(label) not in self._priors:
            return f"label {label!r} has no prior: name it in priors, or leave it a share"
        return None

    def allows(self, label: Hashable) -> bool:
        """Whether the `classes` setting lets a label in."""
        return not self.allowed or class_key(label) in self.allowed

    def admit(self, labels: Iterable[Hashable], known: Collection[Hashable]) -> int:
        """Raise unless all the labels can be learned. Returns how many are new."""
        new = [label for label in dict.fromkeys(labels) if label not in known]
        for others, label in enumerate(new):
            if refusal := self.refusal(label, len(known) + others):
                raise InputError(refusal)
        return len(new)

    def priors(self, classes: Sequence[Hashable]) -> list[float]:
        """Classes that are not named share what is left."""
        if not self._priors:
            return [1 / len(classes) for _ in classes]
        named = [self._priors.get(class_key(label)) for label in classes]
        share = self._spare / max(named.count(None), 1)
        return [share if prior is None else prior for prior in named]


class ClassAdmission:
    """Takes one batch's labels in order, and says which of them cannot be learned.

    Beside the `rules`, it guards a model against a flood of labels that are no classes, such as
    ids. Every class takes a column of the whole table, so a flood would push the tokens out. It
    shows as classes that do not recur, in a stream whose other classes have long been known.

    `counts` are the model's labels by class. `widening` says of a number of classes how many bytes
    the counters would take, and whether tokens would be evicted.
    """

    def __init__(
        self,
        rules: ClassRules,
        counts: Mapping[Hashable, int],
        widening: Callable[[int], tuple[int, bool]],
    ) -> None:
        self._rules = rules
        self._counts_before = counts
        self._widening = widening

    @cached_property
    def _counts(self) -> Counter[Hashable]:
        return Counter({class_key(label): n for label, n in self._counts_before.items()})

    def is_new(self, label: Hashable) -> bool:
        """Whether a label could be refused. If none of a batch is, none needs to be asked about."""
        return class_key(label) not in self._counts or not self._rules.allows(label)

    def forbids(self, label: Hashable) -> str | None:
        """Why the settings would never let a label in. It is not counted."""
        return self._rules.refusal(label, 0) if self.is_new(label) else None

    def __call__(self, label: Hashable, messages: int = 1) -> str | None:
        """Say why so many messages of a label cannot be learned, or else count them."""
        if self.is_new(label):
            refusal = self._rules.refusal(label, len(self._counts))
            if refusal or (messages < ESTABLISHED and (refusal := self._flood(label))):
                return refusal
        self._counts[class_key(label)] += messages
        return None

    def _flood(self, label: Hashable) -> str | None:
        thin = [count for count in self._counts.values() if count < ESTABLISHED]
        if self._rules.allowed or not thin or sum(thin) >= YOUNG_SHARE * self._counts.total():
            return None
        size, evicts = self._widening(len(self._counts) + 1)
        has_room = len(thin) < THIN_CLASSES + 2 * (len(self._counts) - len(thin))
        if not evicts and (has_room or size <= SMALL_BYTES):
            return None
        return (
            f"label {label!r} would be one more new class, while {len(thin)} of the latest have "
            f"under {ESTABLISHED} messages: mend the labels or, if they are right, name them all "
            "with --classes"
        )


def renamed_classes(
    classes: Sequence[Hashable], new_names: Mapping[Hashable, Hashable]
) -> list[Hashable]:
    """Return each class's label after a renaming. Those that are joined get equal labels."""
    names = ClassNames([label for label in classes if label not in new_names])
    return [names.add(new_names.get(label, label)) for label in classes]
