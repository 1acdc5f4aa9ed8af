"""The rules of late labels, as two kernels that go through a batch's records in their order.

`match` finds the message that each label is for, and `relabel` what the label does to it.
"""

import numpy as np

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.types import Indices, Structs
from stream_nb.models.counting.arrays import AUTOLEARN, LEARN, UNLEARN

UNDATED = 0
"""The timestamp of a record whose own is missing or cannot be right. Its arrival orders it."""
NEVER = -(2**62)
"""When a message was labelled that has had no real label."""

RECORD = np.dtype(
    [
        ("key", "i8"),  # Its row among the KEYs, as is the next.
        ("id_key", "i8"),  # For a tenant's message, the key of its id alone. Otherwise `key`.
        ("text", "i8"),  # A message's index among the batch's texts. -1 for a late label.
        ("after", "i8"),  # How many of those texts come before its label's steps.
        ("label", "i8"),  # Its index in the batch's labels, where 0 is None.
        ("timestamp", "i8"),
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
        ("on_trust", "i8"),  # Whether it was autolearned. If so, a `step` of it has the label.
        ("labelled_at", "i8"),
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
    ]
)
"""A label that has met its message."""


@helper
def is_outdated(timestamp: int, standing: int, patience: int) -> bool:
    """Whether a label was made before the one that stands, though it has come after it.

    No label is delayed for longer than `patience`, so a wider gap is a wrong clock's doing.
    """
    return timestamp != UNDATED and timestamp < standing <= timestamp + patience


@kernel
def match(
    records: Structs, keys: Structs, messages: Structs, patience: int, assignments: Structs
) -> int:
    """List each label as it meets its message, and leave the others waiting. Returns how many."""
    count = 0
    for i, record in enumerate(records):
        key = keys[record.key]
        if record.text < 0:
            record.message = keys[key.alias].message if key.alias >= 0 else key.message
            if record.message >= 0:
                count = _assign(records, i, messages, assignments, count)
            elif key.waiting < 0 or not is_outdated(
                record.timestamp, records[key.waiting].timestamp, patience
            ):
                key.waiting = i
            continue

        fingerprint = messages[record.message].fingerprint
        if key.message >= 0 and messages[key.message].fingerprint == fingerprint:
            record.message = key.message  # It is being sent again, so its label is a relabel.
            messages[key.message].answer = record.text
            messages[key.message].changed = True
            if record.label > 0:
                count = _assign(records, i, messages, assignments, count)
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
def _beats_own_label(waiting: Structs, message: Structs, patience: int) -> bool:
    """Whether a label that waited replaces the one that its message has brought along.

    One that came by another way has merely overtaken its message, whatever their clocks say.
    """
    is_newer = is_outdated(message["timestamp"], waiting["timestamp"], patience)  # type: ignore[arg-type]
    return bool(message["label"] == 0 or waiting["elsewhere"] or is_newer)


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
    for assignment in assignments:
        record = records[assignment.record]
        message = messages[record.message]
        if is_outdated(record.timestamp, message.labelled_at, patience):
            continue
        assignment.is_first = record.label > 0 and message.labelled_at == NEVER
        message.labelled_at = record.timestamp
        message.changed = True
        if classes[record.label] == classes[message.label] and not message.on_trust:
            continue
        if message.text < 0:
            message.text = next_text
            next_text += 1
        if message.on_trust or message.label > 0:
            _write_step(steps[count], message, UNLEARN | (AUTOLEARN if message.on_trust else 0))
            afters[count] = record.after
            count += 1
        message.label = record.label
        message.on_trust = False
        message.receipt = 0.0
        message.step = -1
        if record.label > 0:
            _write_step(steps[count], message, LEARN)
            afters[count] = record.after
            message.step = texts + count
            count += 1
    return count


@helper
def _write_step(step: Structs, message: Structs, action: int) -> None:
    step["message"] = message["text"]
    step["action"] = action
    step["label"] = message["label"]
    step["undoes"] = message["step"]
    step["receipt"] = message["receipt"]
