"""Telling a caller what became of each record of a batch that was learned on local disk."""

from stream_nb.errors import Problem
from stream_nb.messages import Records
from stream_nb.runtime import Outcome


def statuses(outcome: Outcome) -> list[str]:
    """Say what became of each record. For one that has a problem, it means nothing."""
    labels = outcome.messages.labels
    said = ["learned" if label else "unlabelled" for label in labels]
    for index in outcome.messages.late:
        said[index] = "learned" if labels[index] else "unlearned"
    for index in outcome.waiting:
        said[index] = "waiting"
    return said


def problems(records: Records, outcome: Outcome) -> dict[int, Problem]:
    """Say why records could not be used, by their index.

    A label that had been waiting may be refused too. It can have the offset of one of these
    records, but not its bytes as well.
    """
    found = dict(outcome.messages.errors)
    late = {records.offsets[i]: i for i in outcome.messages.late} if outcome.rejections else {}
    for rejection in outcome.rejections:
        index = late.get(rejection.offset)
        if index is not None and (records.values[index] or b"").startswith(rejection.value):
            found.setdefault(index, Problem(rejection.reason, rejection.error))
    return found
