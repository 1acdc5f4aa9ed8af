"""An operator's commands to a stream, which are the same on Kafka and in a state folder.

What a command would do is worked out on a `Replica`, so the stream need not be running. The command
is then left where the stream finds it, and each stream task carries it out on its own label store.
It does so in parts, each of which commits like a batch. Doing a part twice changes nothing.
"""

import logging
from collections.abc import Callable

import msgspec
import numpy as np

from stream_nb.errors import DamagedError, InputError, SettingsError
from stream_nb.jit.types import Structs
from stream_nb.labels import LabelStore, LateLabel, erasure, retraction, rules
from stream_nb.labels.blocks import ERASED, Draft
from stream_nb.labels.erasure import Blanking, Erasure
from stream_nb.labels.retraction import Retraction
from stream_nb.models.counting.arrays import LEARN
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime.task import StreamTask
from stream_nb.state.packet import Packet
from stream_nb.watchdog import excused

log = logging.getLogger(__name__)


class Swap(msgspec.Struct, frozen=True, tag="swap"):
    """Go on with another model, which has been left beside the command under a random `name`."""

    name: int


Command = Retraction | Erasure | Blanking | Swap

_MESSAGES_AT_ONCE = 10_000
"""Even if each has to be fetched by itself, so many take less than a transaction's time."""


def count_affected(store: LabelStore, command: Retraction | Erasure) -> int:
    """How many labels a command would take back from a store, or how many messages erase."""
    if isinstance(command, Retraction):
        return retraction.count_matches(store, command)
    return len(erasure.keys_to_erase(store, command))


def carry_on(task: StreamTask, command: Command, load: Callable[[Swap], Packet]) -> Command | None:
    """Carry out the next part of a command, once all earlier work is committed.

    Returns what is left to do after this part has been committed too. `load` gets a swap's model.
    """
    if isinstance(command, Swap):
        with excused():
            _swap(task, command, load)
        return None
    if task.store is None:
        return None
    with excused():  # The whole window has to be read.
        if isinstance(command, Retraction):
            return _retract(task, task.store, command)
        if isinstance(command, Erasure):
            return _erase(task, task.store, command)
        erasure.blank_erased(task.store)
        return None


def _swap(task: StreamTask, swap: Swap, load: Callable[[Swap], Packet]) -> None:
    if task.store and task.store.last_swap() == swap.name:
        return
    engine = task.engine
    try:
        successor = successor_of(engine.model, load(swap))
    except (DamagedError, InputError, SettingsError) as error:
        log.error("The model was not swapped: %s", error)
        return
    with engine.lock:
        engine.model.swap_for(successor)
    task.swaps += 1
    if task.store:
        task.store.note_swap(swap.name)
    log.info("Swapped the model.")


def successor_of(model: CountingModel, state: Packet) -> CountingModel:
    """Read a model that is to replace `model`, under its settings. Raise if it cannot do that."""
    successor = CountingModel.from_state(state, model.settings)
    model.rules.admit(successor.classes, ())
    return successor


def _retract(task: StreamTask, store: LabelStore, command: Retraction) -> Command | None:
    store.release(retraction.waiting_matches(store, command))
    undoing = retraction.undoing(store, command, _MESSAGES_AT_ONCE)
    if undoing is None:
        return None
    _put_back(task, store, undoing.labels, undoing.restored)
    store.write([undoing.notes])
    log.info("Retracted %d labels.", len(undoing.notes.entries))
    return command if len(np.unique(undoing.notes.entries["key"])) == _MESSAGES_AT_ONCE else None


def _erase(task: StreamTask, store: LabelStore, command: Erasure) -> Command:
    keys = erasure.keys_to_erase(store, command)[:_MESSAGES_AT_ONCE]
    if len(keys):
        unlabelled = np.zeros(len(keys), rules.RECORD)
        unlabelled["restores"] = LEARN
        _put_back(task, store, [LateLabel.bare(key, None) for key in keys.tolist()], unlabelled)
        store.write([Draft.of_notes(ERASED, keys)])
        task.monitor.erased(keys)
        log.info("Erased %d messages.", len(keys))
    return command if len(keys) == _MESSAGES_AT_ONCE else Blanking()


def _put_back(task: StreamTask, store: LabelStore, labels: list[LateLabel], how: Structs) -> None:
    if failures := task.engine.grant(labels, store, how).rejections:
        log.warning(
            "Warning: %d messages stay learned as they were. Of the first: %s.",
            len(failures),
            failures[0].error,
        )
