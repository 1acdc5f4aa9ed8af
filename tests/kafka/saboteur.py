"""Run the command line with faults in it: `python -m tests.kafka.saboteur FAULTS run ...`.

FAULTS is a comma-separated list such as `kill after commit 3`: an action, `before` or `after`, a
step, and which call of that step. Without a number it is the first call after SIGUSR1. A fault such
as `transaction.timeout.ms=60000` misconfigures the producer, and `next recipe` plays a later
version. Batches are small, so that a short stream makes many transactions.
"""

import itertools
import os
import pkgutil
import signal
import sys
import threading
import time
from contextlib import suppress

from stream_nb.cli import main
from stream_nb.kafka.clients import Unavailable
from stream_nb.kafka.worker import partition, poll_sizer, session
from stream_nb.runtime import Engine
from stream_nb.state import snapshot

BATCH = 50
PRODUCERS = {"librdkafka": "RdProducer", "kafka-python": "PyProducer"}
STEPS = {
    "join": "stream_nb.kafka.worker.session:Session.run",
    "takeover": "stream_nb.kafka.topology.app:App.check_no_handover",
    "poll": "stream_nb.kafka.worker.turn:Turn.take",
    "learn": "stream_nb.kafka.worker.turn:Turn.finish",
    "seal": "stream_nb.kafka.worker.partition:Partition.seal",
    "begin": "{producer}.begin",
    "journal": "{producer}.send",
    "answers": "{producer}.send_many",
    "offsets": "{producer}.send_offsets",
    "commit": "{producer}.commit",
    "acknowledge": "stream_nb.kafka.transaction:Transaction.acknowledge",
    "wait": "stream_nb.kafka.recovery.partition_recovery:PartitionRecovery._keep_alive",
    "restore": "stream_nb.labels.store:LabelStore.restore",
    "resume": "stream_nb.kafka.recovery.partition_recovery:PartitionRecovery._resume",
    "half-snapshot": "__main__:Halves.written",
    "snapshot": "stream_nb.state.snapshot:SnapshotStore.add",
    "publish": "stream_nb.kafka.recovery.published:publish",
    "trim": "stream_nb.kafka.recovery.published:trim_behind",
}


class Halves:
    """Stands in for the packing of a snapshot, to give a step in the middle of its file."""

    def __init__(self, pack):
        self._pack = pack

    def __call__(self, state):
        data = b"".join(self._pack(state))
        yield data[: len(data) // 2]
        if "classes" in state.meta:
            self.written()
        yield data[len(data) // 2 :]

    def written(self):
        pass


class Saboteur:
    def __init__(self, client):
        self._client = client
        self._package = f"stream_nb.kafka.clients.{client.replace('-', '_')}"
        self._producer = f"{self._package}:{PRODUCERS[client]}"
        self._armed, self._released = threading.Event(), threading.Event()
        signal.signal(signal.SIGUSR1, lambda *_: self._armed.set())
        signal.signal(signal.SIGUSR2, lambda *_: self._released.set())

    def misconfigure(self, fault):
        name, value = fault.split("=")
        name = name.replace(".", "_") if self._client == "kafka-python" else name
        link = pkgutil.resolve_name(f"{self._package}.link:Link")
        original = link.open
        link.open = lambda own, kind, config: original(
            own, kind, config | {name: int(value)} if "acks" in config else config
        )

    def plant(self, fault):
        action, when, step, *number = fault.split()
        path = STEPS[step].format(producer=self._producer)
        name = path.replace(":", ".").rpartition(".")[2]
        owner = pkgutil.resolve_name(path[: -len(name) - 1])
        original, calls = getattr(owner, name), itertools.count(1)

        def wrapper(*args, **options):
            if step == "journal" and not threading.current_thread().name.startswith("commit"):
                return original(*args, **options)
            counts = number or self._armed.is_set()
            due = counts and next(calls) == int(number[0] if number else 1)
            result = original(*args, **options) if when == "after" else None
            if due:
                if when == "after" and step in ("journal", "answers", "offsets"):
                    with suppress(Unavailable):
                        args[0].flush()  # The worst case: the broker has it all.
                print(f"Sabotage: {fault}", file=sys.stderr, flush=True)
                getattr(self, action)()
            return result if when == "after" else original(*args, **options)

        setattr(owner, name, wrapper)

    def kill(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def freeze(self):
        """The whole process, until SIGCONT."""
        signal.raise_signal(signal.SIGSTOP)

    def stall(self):
        """This thread, until SIGUSR2."""
        while not self._released.wait(0.05):
            pass

    def linger(self):
        """This thread, for long enough that the others do all they can without it."""
        time.sleep(1)

    def fail(self):
        raise Unavailable("sabotaged")

    def note(self):
        pass


def run():
    faults, *arguments = sys.argv[1:]
    Engine.batch_limit = BATCH
    session._LARGE_BYTES = BATCH * poll_sizer._WRITTEN_BYTES
    session.TEND_SECONDS = 0.05
    # A transaction has two polls or more, which go through the pipeline's thread.
    poll_sizer._POLL_BYTES = BATCH // 2 * (poll_sizer._WRITTEN_BYTES + poll_sizer._OBJECT_BYTES)
    snapshot.pack = Halves(snapshot.pack)
    saboteur = Saboteur(arguments[arguments.index("--client") + 1])
    for fault in filter(None, faults.split(",")):
        if fault == "next recipe":
            partition.RECIPE += 1
        else:
            (saboteur.misconfigure if "=" in fault else saboteur.plant)(fault)
    main(arguments)


if __name__ == "__main__":
    run()
