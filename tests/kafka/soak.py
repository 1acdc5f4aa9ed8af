"""A long stream through three workers and many random faults: `python -m tests.kafka.soak`."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.kafka.harness import FIELD_OPTIONS, ROOT, App, Brokers, Record, stream, with_fields
from tests.registry.server import Registry

PARTITIONS, SESSION_SECONDS = 6, 3
ODDS = {"kill -9": 36, "lost disk": 20, "SIGTERM": 20, "SIGSTOP": 20, "broker restart": 4}
ODDS |= {"poison": 10}
POISONS = (b"poison:crash", b"poison:abort", b"poison:panic")
"""Records at which tests/injected makes a worker die."""


class Storm:
    """Three workers, and what may happen to them. One that leaves of itself fails the soak,
    unless a poison record is about."""

    def __init__(self, cluster, app, chance):
        self._cluster, self._app, self._chance = cluster, app, chance
        self.workers = {state: app.start(state) for state in "abc"}
        self.poisons = 0
        self._frozen_until = {}

    def strike(self, fault):
        if fault == "poison":
            self._poison()
            return
        if fault == "broker restart":
            self.thaw_all()
            for worker in self.workers.values():  # One that has never reached a broker gives up.
                self._app.wait_for_log(worker, "Answering")
            self._cluster.crash(0)
            self._cluster.start(0)
            return
        awake = self._app.wait(lambda: self.thaw() or self._awake(), "a worker to wake")
        state = self._chance.choice(awake)
        worker = self.workers[state]
        assert worker.running, worker.log
        if fault == "SIGSTOP":
            worker.signal(signal.SIGSTOP)
            self._frozen_until[state] = time.monotonic() + SESSION_SECONDS + 2
            return
        if fault == "SIGTERM":
            self._app.wait_for_log(worker, "Answering")
            worker.stop()
        worker.kill()
        if fault == "lost disk" and worker.state.exists():
            shutil.rmtree(worker.state)
        self.workers[state] = self._app.start(state)

    def thaw(self):
        for state, until in list(self._frozen_until.items()):
            if time.monotonic() > until:
                self.workers[state].signal(signal.SIGCONT)
                del self._frozen_until[state]

    def thaw_all(self):
        self._app.wait(lambda: self.thaw() or not self._frozen_until, "all to wake")

    def wait_for_commit(self):
        """So that faults strike an app that is at work, and not only one that is starting."""
        before = self._app.committed()
        self._app.wait(
            lambda: self.thaw() or self._app.committed() != before,
            "a commit",
            self.workers.values(),
        )

    def _poison(self):
        """Send a poison record, and restart each worker that it kills until it is set aside."""

        def is_set_aside():
            self.thaw()
            for state, worker in self.workers.items():
                if not worker.running:
                    assert "in strike" in worker.log, worker.log
                    worker.kill()
                    self.workers[state] = self._app.start(state)
            return sum(error["reason"] == "poison" for error in self._app.errors()) == self.poisons

        self.poisons += 1
        self._app.send(
            [Record(self._chance.choice(POISONS), None, self._chance.randrange(PARTITIONS))]
        )
        self._app.wait(is_set_aside, "the poison record to be set aside")

    def _awake(self):
        return sorted(self.workers.keys() - self._frozen_until.keys())


@click.command()
@click.option("--client", type=click.Choice(["librdkafka", "kafka-python"]), required=True)
@click.option("--messages", default=1_000_000, show_default=True)
@click.option("--faults", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Fixes the stream and the faults.")
@click.option("--all-features", is_flag=True, help="Avro, tenants, feature fields and autolearn.")
@click.option("--keep-text", is_flag=True, help="The window keeps texts, not where they are.")
def soak(client, messages, faults, seed, all_features, keep_text):
    """Fails unless every message has one answer and all workers count the final labels."""
    subprocess.run([sys.executable, "-m", "stream_nb", "compile", "--quiet"], check=True)
    started, chance = time.monotonic(), random.Random(seed)
    records = stream(messages, PARTITIONS, seed, late=0.1)
    schedule = chance.choices([*ODDS], [*ODDS.values()], k=faults)
    os.environ["PYTHONPATH"] = str(ROOT / "tests/injected")
    options = ("--session-timeout", SESSION_SECONDS, "--snapshot-every", 3)
    options += ("--keep-text",) * keep_text
    with (
        TemporaryDirectory(prefix="stream-nb-soak-") as folder,
        Brokers(jvm=["-Xmx768m"]) as cluster,
        App(cluster, client, "soak", Path(folder), PARTITIONS, options) as app,
        Registry() if all_features else nullcontext() as registry,
    ):
        if registry:
            records = with_fields(records)
            app.options += (*FIELD_OPTIONS, "--autolearn")
            app.use_avro(registry)
        storm, sent = Storm(cluster, app, chance), 0
        for done, fault in enumerate(schedule, 1):
            share = records[sent : (sent := len(records) * done // faults)]
            app.send(share)
            if done % 2:
                storm.wait_for_commit()
            time.sleep(chance.uniform(0, 0.3))
            storm.strike(fault)
            seconds, read = time.monotonic() - started, sum(app.committed())
            click.echo(f"{seconds:4.0f} s  {done}: {fault}, {read:,} of {sent:,} read", err=True)
        storm.thaw_all()
        app.check(*storm.workers.values())
        app.check_digests(*storm.workers.values())
        answers, found = len(app.read(app.output)), app.inspect()
    click.echo(
        f"{client}: {answers:,} answers for {messages:,} messages, none lost or doubled, "
        f"and {len(records) - messages:,} labels by id\n"
        f"{storm.poisons} poison records, each with one error record\n"
        f"faults: {dict(Counter(schedule))}\n"
        f"all three workers: {found['class_counts']}, digest {found['digest']}\n"
        f"{time.monotonic() - started:.0f} seconds"
    )


if __name__ == "__main__":
    soak()
