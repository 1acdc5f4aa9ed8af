"""The estimators' locks, which `os.fork` waits for.

A forked child has only the thread that forked. A model that another thread was changing would be
half changed there, and locked for ever. So a fork takes every lock, and both sides release them.
"""

import os
import threading
import weakref

_PATIENCE_SECONDS = 0.5
"""The seconds that a fork waits for one lock while it holds others."""

_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_registry_lock = threading.RLock()
_held_for_fork: "list[threading.RLock]" = []


def new_lock() -> "threading.RLock":
    """Return a reentrant lock that no other thread holds when the process forks."""
    lock = threading.RLock()
    with _registry_lock:
        _locks.add(lock)
    return lock


def _take_all() -> None:
    """Take every lock before a fork.

    A thread that holds one lock may be waiting for another, so after a long wait this starts over.
    """
    while True:
        _registry_lock.acquire()
        _held_for_fork.append(_registry_lock)
        for lock in list(_locks):
            if not lock.acquire(timeout=_PATIENCE_SECONDS):
                break
            _held_for_fork.append(lock)
        else:
            return
        _release_all()
        with lock:  # Wait for the slow call to end, while nothing else is held.
            pass


def _release_all() -> None:
    held = _held_for_fork[::-1]  # The registry's lock guards the list, so it is released last.
    _held_for_fork.clear()
    for lock in held:
        lock.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
