"""What the twin has counted, and how a lesson changes that."""

import math
from typing import NamedTuple

import numpy as np

from stream_nb.models.counting import lesson as packed
from stream_nb.models.counting.arrays import (
    FIELDS,
    FOLDED_PIECES,
    GROUPS,
    PLAIN,
    SIGNS,
    TENANT,
    WORDS,
)


class Lesson(NamedTuple):
    """How a message is counted. `flags` has names of the flags in `lesson.py`."""

    weight: float
    discount: float
    tenant_weight: float
    flags: frozenset

    @classmethod
    def of(cls, *flags, weight=0.0, plain=1.0, tenant_weight=0.0):
        """The lesson that is nearest to these amounts."""
        amounts = (weight, 1 - plain, tenant_weight)
        return cls(*(min(math.floor(64 * x + 0.5), 63) / 64 for x in amounts), frozenset(flags))

    def as_number(self):
        """What `learn_one` returns."""
        flags = sum(getattr(packed, flag) for flag in self.flags)
        return self.weight + self.discount / 64 + self.tenant_weight / 64**2 + flags / 64**4


COPY = Lesson.of("PRIVATE")


class Tally:
    """A plain and a weighted count for each feature and class."""

    def __init__(self):
        self.counts = {}
        self.totals = np.zeros((2, 0))

    def __contains__(self, feature):
        return feature in self.counts

    def __len__(self):
        return len(self.counts)

    def __getitem__(self, feature):
        return self.counts[feature] if feature in self else np.zeros_like(self.totals)

    def known(self, features):
        return [feature for feature in features if feature in self]

    def of(self, features):
        """The counts by feature, counter and class."""
        return np.array([self[feature] for feature in features]).reshape(-1, *self.totals.shape)

    def add(self, features, column, amounts):
        change = np.zeros_like(self.totals)
        change[:, column] = amounts
        for feature in features:
            self.counts[feature] = self[feature] + change
            self.totals += change
            if not self.counts[feature].any():
                del self.counts[feature]

    def add_class(self):
        self.totals = np.c_[self.totals, [0, 0]]
        self.counts = {feature: np.c_[counts, [0, 0]] for feature, counts in self.counts.items()}


class Counters:
    """A tally for each group. The features of TENANT are pairs of a tenant and a feature."""

    def __init__(self):
        self.groups = [Tally() for _ in range(GROUPS)]
        self.markers = Tally()
        self.signatures = Tally()
        self.messages = np.zeros(0)
        self.labels = np.zeros(0, int)
        self.verdicts = np.zeros(0, int)

    def add_class(self):
        for tally in (*self.groups, self.markers, self.signatures):
            tally.add_class()
        self.messages = np.append(self.messages, 0)
        self.labels = np.append(self.labels, 0)
        self.verdicts = np.append(self.verdicts, 0)

    def reports(self, message, column, tenant=None):
        """How often a tenant, or anyone, has reported a near-copy of the message as a class."""
        signatures = [(tenant, signature) for signature in message.signatures()]
        return self.signatures.of(signatures)[:, PLAIN, column].max()

    def count(self, message, column, lesson, sign):
        """Add a message or, with a `sign` of -1, subtract it."""
        shared = sign * np.array([1 - lesson.discount, lesson.weight])
        self.messages[column] += sign * (lesson != COPY)
        if "PRIVATE" not in lesson.flags:
            self.groups[WORDS].add(message.words, column, shared)
            if "WITHOUT_FIELDS" not in lesson.flags:
                self.groups[FIELDS].add(message.fields, column, shared)
            if "WITH_PIECES" in lesson.flags:
                self.groups[SIGNS].add(message.signs, column, shared)
                for group, pieces in enumerate(message.pieces(), FOLDED_PIECES):
                    self.groups[group].add(pieces, column, shared)

        tenant = message.tenant
        if "REPORTED" in lesson.flags:
            for owner in (None, tenant) if tenant else (None,):
                signatures = [(owner, signature) for signature in message.signatures()]
                self.signatures.add(signatures, column, [sign, 0])
        own = sign * np.array([1, lesson.tenant_weight])
        if tenant:
            self.markers.add([(tenant, "messages")], column, own)
        if "DISSENTS" in lesson.flags:
            self.markers.add([(tenant, "dissent")], column, own)
        if "WITH_TENANT" in lesson.flags:
            self.markers.add([(tenant, "leaning")], column, shared)
            copies = [(tenant, feature) for feature in message.fields + message.words]
            self.groups[TENANT].add(copies, column, own)
