"""The rules of late labels, as kernels that go through a batch's records in their order.

`match` finds the message that each label is for, and `relabel` what the label does to it.
`replay` applies the same rules to a message's history.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Indices, Structs
from stream_nb.messages import class_key
from stream_nb.models.counting.arrays import AUTOLEARN, LEARN, TRUSTED_LABEL, UNLEARN

UNDATED = 0
"""The timestamp of a record whose own is missing or cannot be right. Its arrival orders it."""
NEVER = -(2**62)
"""When a message was labelled that has had no real label."""

UNCOUNTED = -1.0
"""The receipt of a label that was learned before the model was swapped, and so is not in it."""

RECORD = np.dtype(
    [
        ("key", "i8"),  # Its row among the KEYs, as is the next.
        ("id_key", "i8"),  # For a tenant's message, the key of its id alone. Otherwise `key`.
        ("text", "i8"),  # A message's index among the batch's texts. -1 for a late label.
        ("after", "i8"),  # How many of those texts come before its label's steps.
        ("label", "i8"),  # Its index in the batch's labels, where 0 is None.
        ("timestamp", "i8"),
        ("reporter", "i8"),  # The hash of whoever gave the label, or 0.
        ("trusted", "i8"),
        ("restores", "i8"),  # If not 0, a retraction's LEARN action, which no rule can overrule.
        ("receipt", "f8"),  # What that counts by, if it has RESTORE.
        ("elsewhere", "i8"),  # Whether it came by another topic or partition than this batch.
        ("message", "i8"),  # Its row among the MESSAGEs. `match` sets it for a late label.
    ]
)
"""A message or a late label that has to be looked at."""

KEY = np.dtype(
    [
        ("message", "i8"),  # The row of the newest MESSAGE with this key, or -1.
        ("alias", "i8"),  # The KEY of a tenant's message that has this id and is newer, or -1.
        ("waiting", "i8"),  # The RECORD of the label that waits, or -1.
    ]
)

MESSAGE = np.dtype(
    [
        ("fingerprint", "u8"),
        ("text", "i8"),  # Its index among the texts that steps act on. -1 until it is recalled.
        ("answer", "i8"),  # The index of its latest answer in this batch, or -1.
        ("label", "i8"),
        ("autolearned", "i8"),  # Whether it was autolearned. If so, a `step` of it has the label.
        ("labelled_at", "i8"),
        ("reporter", "i8"),
        ("trusted", "i8"),
        ("assignment", "i8"),  # The ASSIGNMENT of this batch that gave it its label, or -1.
        ("receipt", "f8"),
        ("step", "i8"),  # The step of this batch that learns it, and has yet to weigh it, or -1.
        ("changed", "i8"),  # Whether it needs a note.
    ]
)
"""A message that was kept, or is in this batch, and what it is labelled as."""

ASSIGNMENT = np.dtype(
    [
        ("record", "i8"),
        ("answer", "i8"),  # The message's, at this point.
        ("is_first", "i8"),  # Whether it is the message's first real label. `relabel` sets it.
        ("step", "i8"),  # The step that learns it, or -1. `relabel` sets it.
    ]
)
"""A label that has met its message."""


def classes_of(labels: Sequence[Hashable]) -> Indices:
    """A number for each of some labels, which start with None. It is equal for those of a class."""
    numbers = defaultdict[str, int](itertools.count(1).__next__)
    return np.array([0, *(numbers[class_key(label)] for label in labels[1:])])


@helper
def is_outdated(timestamp: int, standing: int, patience: int) -> bool:
    """Whether a label was made before the one that stands, though it has come after it.

    No label is delayed for longer than `patience`, so a wider gap is a wrong clock's doing.
    """
    return timestamp != UNDATED and timestamp < standing <= timestamp + patience


RESTORES_VERDICT = LEARN | AUTOLEARN
"""The `restores` of a RECORD that stands for a verdict which was autolearned."""
OVERRULED, CONFIRMS, REPLACES = range(3)


@helper
def effect_of(label: Any, message: Any, classes: Indices, patience: int) -> int:
    """What a RECORD's label does to that of a MESSAGE. `classes` is equal for labels of one class.

    Between a trusted label and an ordinary one, no clock counts.
    """
    if label.trusted != message.trusted:
        return REPLACES if label.trusted else OVERRULED
    if is_outdated(label.timestamp, message.labelled_at, patience):
        return OVERRULED
    is_same = classes[label.label] == classes[message.label] and not message.autolearned
    is_missing = message.label > 0 and message.receipt == UNCOUNTED and label.receipt != UNCOUNTED
    return CONFIRMS if is_same and not is_missing else REPLACES


@helper
def _take_over(message: Any, label: Any) -> None:
    """Give a MESSAGE a RECORD's label. Taking a label back leaves nothing to trust."""
    message.label = label.label
    message.autolearned = label.restores & AUTOLEARN != 0
    message.receipt = label.receipt
    message.reporter = label.reporter
    message.trusted = label.trusted and label.label > 0


@kernel
def replay(records: Structs, classes: Indices, patience: int, messages: Structs) -> None:
    """Give the labels of `records` to their messages, and take no steps.

    Each MESSAGE's `assignment` becomes the index of the record whose label stands.
    """
    for i, record in enumerate(records):
        message = messages[record.message]
        effect = effect_of(record, message, classes, patience)
        if effect != OVERRULED:
            message.labelled_at = record.timestamp
        if effect == REPLACES:
            _take_over(message, record)
            message.assignment = i


@kernel
def match(
    records: Structs, keys: Structs, messages: Structs, patience: int, assignments: Structs
) -> int:
    """List each label as it meets its message, and leave the others waiting. Returns how many."""
    count = 0
    for i, record in enumerate(records):
        key = keys[record.key]
        if record.text < 0:
            follows_alias = key.alias >= 0 and not record.restores
            record.message = keys[key.alias].message if follows_alias else key.message
            if record.message >= 0:
                count = _assign(records, i, messages, assignments, count)
            elif key.waiting < 0 or _beats_waiting_label(record, records[key.waiting], patience):
                key.waiting = i
            continue

        fingerprint = messages[record.message].fingerprint
        if key.message >= 0 and messages[key.message].fingerprint == fingerprint:
            record.message = key.message  # It is being sent again, so its label is a relabel.
            messages[key.message].answer = record.text
            messages[key.message].changed = True
            if record.label > 0:
                count = _assign(records, i, messages, assignments, count)
        elif record.label > 0 and (record.reporter or record.trusted):
            count = _assign(records, i, messages, assignments, count)  # So that it gets a note.
        key.message = record.message
        id_key = keys[record.id_key]
        id_key.alias = record.key if record.id_key != record.key else -1

        older = min(key.waiting, id_key.waiting)
        newer = max(key.waiting, id_key.waiting)
        key.waiting = id_key.waiting = -1
        for waiting in (older if older < newer else -1, newer):
            if waiting >= 0 and _beats_own_label(records[waiting], record, patience):
                records[waiting].message = record.message
                records[waiting].after = record.after
                count = _assign(records, waiting, messages, assignments, count)
    return count


@helper
def _beats_waiting_label(label: Any, waiting: Any, patience: int) -> bool:
    if label.trusted != (waiting.trusted and waiting.label > 0):
        return bool(label.trusted)
    return not is_outdated(label.timestamp, waiting.timestamp, patience)


@helper
def _beats_own_label(waiting: Structs, message: Structs, patience: int) -> bool:
    """Whether a label that waited replaces the one that its message has brought along.

    One that came by another way has merely overtaken its message, whatever their clocks say.
    """
    is_more_trusted = waiting["trusted"] > message["trusted"]
    is_newer = is_outdated(message["timestamp"], waiting["timestamp"], patience)  # type: ignore[arg-type]
    return bool(message["label"] == 0 or waiting["elsewhere"] or is_newer or is_more_trusted)


@helper
def _assign(records: Structs, i: int, messages: Structs, assignments: Structs, count: int) -> int:
    assignments[count].record = i
    assignments[count].answer = messages[records[i].message].answer
    return count + 1


@kernel
def relabel(
    assignments: Structs,
    records: Structs,
    messages: Structs,
    classes: Indices,
    patience: int,
    texts: int,
    steps: Structs,
    afters: Indices,
) -> int:
    """Write the steps that take old labels back and learn new ones. Returns how many.

    `classes` is equal for the labels that name one class. The batch has `texts` texts, each with a
    step of its own. The new steps, and the messages to be recalled, are numbered after those.
    """
    count = 0
    next_text = texts
    for number, assignment in enumerate(assignments):
        record = records[assignment.record]
        message = messages[record.message]
        assignment.step = -1
        message.changed = True
        if record.text >= 0 and record.text == message.step:  # The message's own step learns it.
            record.timestamp = UNDATED  # Any late label was made after it.
            _take_over(message, record)
            message.assignment = number
            assignment.step = message.step
            continue
        effect = REPLACES if record.restores else effect_of(record, message, classes, patience)
        if effect == OVERRULED:
            continue
        is_unlabelled = message.labelled_at == NEVER and not record.restores
        assignment.is_first = record.label > 0 and is_unlabelled
        message.labelled_at = record.timestamp
        if effect == CONFIRMS:
            continue
        unlearns = (message.autolearned or message.label > 0) and message.receipt != UNCOUNTED
        learns = record.label > 0 and record.receipt != UNCOUNTED
        if message.text < 0 and (unlearns or learns):
            message.text = next_text
            next_text += 1
        if unlearns:
            _write_step(steps[count], message, UNLEARN | (AUTOLEARN if message.autolearned else 0))
            afters[count] = record.after
            count += 1
        _take_over(message, record)
        message.assignment = number
        message.step = -1
        if learns:
            action = LEARN | record.restores | (TRUSTED_LABEL if record.trusted else 0)
            _write_step(steps[count], message, action)
            afters[count] = record.after
            assignment.step = message.step = texts + count
            count += 1
    return count


@helper
def _write_step(step: Structs, message: Structs, action: int) -> None:
    step["message"] = message["text"]
    step["action"] = action
    step["label"] = message["label"]
    step["reporter"] = message["reporter"]
    step["undoes"] = message["step"]
    step["receipt"] = message["receipt"]
