"""One app on a test cluster: its topics, its workers as processes, and what they committed."""

import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import accumulate, pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from stream_nb.models.counting.model import CountingModel
from stream_nb.settings import flag
from stream_nb.settings.config import user_settings
from stream_nb.state import snapshot
from tests.kafka.broker import TETHER, Cluster
from tests.kafka.truth import Truth
from tests.registry.server import record as avro_record

ROOT = Path(__file__).parents[2]
PATIENCE = 120
"""Seconds. Only a test that fails waits this long."""
FIELD_OPTIONS = ("--tenant-field", "user", "--feature-field", "sender")
KEEPS_TEXT = {"retention.bytes": 10**12}
"""The config of an input that cannot be relied on, so that its app has to keep each text."""
INPUT_CONFIG = KEEPS_TEXT if os.environ.get("STREAM_NB_TEST_KEEP_TEXT") else {}
CLASSES = ("ham", "spam", "phish")


class Record(NamedTuple):
    value: dict | bytes | None
    key: bytes | None = None
    partition: int = 0
    timestamp: int = 0
    """In milliseconds. 0 is now."""
    headers: list | None = None
    offset: int = -1


def stream(messages, partitions=1, seed=0, late=0.3, delay=None):
    """Generated messages. A share gets labels by id, early or late and on any partition, that
    may repeat, change or take back the one before. `delay` is their mean, in messages.

    No label comes before a labelled message, since which of the two wins depends on its partition.
    """
    chance, timed = random.Random(seed), []
    words = ["".join(letters) for letters in product("bdfgklmnprst", "aeiou", repeat=2)]
    odds = list(accumulate(1 / (rank + 5) for rank in range(len(words))))
    vocabulary = {label: words[7 * i :] + words[: 7 * i] for i, label in enumerate(CLASSES)}
    for i in range(messages):
        id, label = f"m{seed}-{i}", chance.choice(CLASSES)
        text = chance.choices(vocabulary[label], cum_weights=odds, k=chance.randint(3, 9))
        message = {"id": id, "text": " ".join(text)}
        is_labelled = chance.random() < 0.7
        timed.append((i, message | {"label": label} if is_labelled else message))
        for _ in range(chance.randint(1, 3) if chance.random() < late else 0):
            at = i + chance.expovariate(1 / (delay or messages / 10)) - 5
            at = max(at, i) if is_labelled else at
            timed.append((at, {"id": id, "label": chance.choice([label, *CLASSES, None])}))
    timed.sort(key=lambda pair: pair[0])
    start = int(time.time() * 1000) - len(timed)
    return [
        Record(value, value["id"].encode(), chance.randrange(partitions), start + i)
        for i, (_, value) in enumerate(timed)
    ]


def with_fields(records):
    """Give each message a tenant and a feature field, as `FIELD_OPTIONS` names them."""
    chance = random.Random(0)
    for record in records:
        if "text" in record.value:
            record.value["user"] = f"u{chance.randrange(20)}"
            record.value["sender"] = f"s{chance.randrange(50)}"
    return records


def last_wins(*arguments):
    """Drop each option that takes one value and is given again later, since a command would
    refuse the pair. An `--input` is dropped likewise."""
    settings = user_settings().values()
    single = {flag(one.name) for one in settings if not one.repeats and one.type is not bool}
    single.add("--input")
    kept, rest = [], [*map(str, arguments)]
    while rest:
        argument = rest.pop(0)
        if argument in single and argument in rest:
            del rest[0]
        else:
            kept.append(argument)
    return kept


class Brokers(Cluster):
    """Brokers that a test may kill, and one more node as their controller.

    A killed node that is its own controller comes back still leading, and is fenced a moment
    later. Kafka then finds no leader for the markers of the transactions it is ending, and drops
    them. So here a broker is always fenced before it comes back.
    """

    def __init__(self, count=1, **options):
        self.brokers = range(count)
        super().__init__(count + 1, **options)

    def address(self, listener):
        return ",".join(super().address(listener).split(",")[:-1])

    def crash(self, *brokers):
        def fencings():
            log = self.log(len(self.brokers))
            return [
                len(re.findall(rf"brokerId={n}, brokerEpoch=\d+, fenced=1", log)) for n in brokers
            ]

        before, deadline = fencings(), time.monotonic() + PATIENCE
        self.kill(*brokers)
        while not all(np.greater(fencings(), before)):
            assert time.monotonic() < deadline, "the controller did not fence the brokers"
            time.sleep(0.1)

    def _config(self, node):
        config, controller = super()._config(node), len(self.brokers)
        for name in config:
            if name.endswith("replication.factor"):
                config[name] = len(self.brokers)
            elif name.endswith(("min.isr", "min.insync.replicas")):
                config[name] = len(self.brokers) // 2 + 1
        for name in ("listeners", "advertised.listeners"):
            urls = config[name].split(",")
            config[name] = ",".join(u for u in urls if ("CONTROLLER" in u) == (node == controller))
        return config | {
            "process.roles": "controller" if node == controller else "broker",
            "controller.quorum.voters": config["controller.quorum.voters"].split(",")[-1],
        }


class Worker:
    def __init__(self, command, state, log, source=ROOT):
        self.state, self._log = state, log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                ["sh", "-c", TETHER, "sh", *command],
                cwd=source,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        """The exit status."""
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(PATIENCE)
        raise AssertionError(f"the worker did not leave:\n{self.log}")

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log

    def kill(self):
        with self.process:
            self.process.kill()

    def snapshot(self):
        """The newest one in its folder, if any."""
        return next(snapshot.SnapshotStore(self.state).newest_first(), None)


class App:
    """Use it in a `with`, which ends its workers. `options` go to every worker's `run`."""

    def __init__(self, cluster, client, name, folder, partitions=1, options=(), input_config=None):
        self.name, self.client, self.folder, self.options = name, client, folder, options
        self.bootstrap, self.input, self.output = cluster.bootstrap, f"{name}-in", f"{name}-out"
        self.login = ["--app", name]
        """The options by which a command names the app and, if need be, logs in."""
        self.more_inputs = []
        self.workers = []
        self._config = {"bootstrap.servers": cluster.address("INTERNAL"), "log_level": 0}
        self._config |= {"reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self._config)
        self._producer = Producer(self._config | {"enable.idempotence": True})
        self._onlooker = Consumer(
            self._config | {"group.id": name, "isolation.level": "read_uncommitted"}
        )
        self._read, self._ends = defaultdict(list), {}
        self._write_avro, self._as_json = None, {}
        self.create(self.input, partitions, input_config or INPUT_CONFIG)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        """A fixture is not told of a failure, but then some worker is usually still running."""
        self._onlooker.close()
        running = [worker for worker in self.workers if worker.running]
        for worker in running:
            worker.signal(signal.SIGABRT)  # It writes out where its threads are.
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(1)
        for worker in self.workers:
            worker.kill()
            if failure or running:
                print(f"--- {worker.state.name}: {worker.process.returncode}\n{worker.log[-6000:]}")

    def create(self, topic, partitions=1, config=None):
        request = NewTopic(topic, partitions, config=config or {})
        self.admin.create_topics([request])[topic].result(PATIENCE)
        self.wait(lambda: self.partitions(topic) == partitions, f"the topic {topic}")

    def grow(self, partitions):
        """Add partitions to the input."""
        growing = self.admin.create_partitions([NewPartitions(self.input, partitions)])
        growing[self.input].result(PATIENCE)
        self.wait(lambda: self.partitions(self.input) == partitions, "the added partitions")
        self._producer.list_topics(self.input, PATIENCE)

    def partitions(self, topic):
        """0 if the topic does not exist."""
        found = self.admin.list_topics(timeout=PATIENCE).topics.get(topic)
        return len(found.partitions) if found else 0

    def use_avro(self, registry):
        """From now on, send messages and late labels in Avro, each with a schema of its own."""
        fields = {"id": "string", "label": ["null", "string"]}
        extra = dict.fromkeys(["text", "user", "sender"], "string")
        message = registry.avro(self.input, avro_record("Message", **fields, **extra))
        label = registry.avro(f"{self.input}-labels", avro_record("Label", **fields))
        self._write_avro = lambda value: (message if "text" in value else label)(value)
        self.options = (*self.options, "--schema-registry", registry.url)

    def _encode(self, document):
        as_json = orjson.dumps(document)
        if not self._write_avro:
            return as_json
        self._as_json[value := self._write_avro(document)] = as_json
        return value

    def send(self, records, topic=None):
        """Each is a Record, or only its value."""
        outcomes = {}
        for record in records:
            own = record if isinstance(record, Record) else Record(record)
            self._producer.produce(
                topic or self.input,
                self._encode(own.value) if isinstance(own.value, dict) else own.value,
                own.key,
                own.partition,
                outcomes.__setitem__,
                timestamp=own.timestamp,
                headers=own.headers,
            )
            if len(self._producer) > 50_000:
                self._producer.flush(PATIENCE)
        assert not self._producer.flush(PATIENCE)
        assert set(outcomes) <= {None}

    def start(self, state="a", *options, launcher=("stream_nb",), source=ROOT):
        """Start a worker on the state folder of that name. Later options override earlier ones.

        `source` is the folder whose code it runs.
        """
        arguments = last_wins(
            *("--state", self.folder / state),
            *("--bootstrap", self.bootstrap, "--client", self.client, "--app", self.name),
            *("--input", self.input, "--output", self.output),
            *("--session-timeout", 4, "--snapshot-every", 1, *self.options, *options),
        )
        arguments += [word for topic in self.more_inputs for word in ("--input", topic)]
        command = [sys.executable, "-X", "faulthandler", "-m", *launcher, "run", *arguments]
        log = self.folder / f"{self.name}-{len(self.workers)}.log"
        self.workers.append(Worker([*map(str, command)], self.folder / state, log, source))
        return self.workers[-1]

    def sabotaged(self, faults, state="a", *options):
        """Start a worker with faults in it, as the saboteur takes them."""
        return self.start(state, *options, launcher=("tests.kafka.saboteur", faults))

    @contextmanager
    def load(self, records, per_second=400):
        """Keep sending records in the background. Those not sent by the end are left out."""
        done, step = threading.Event(), per_second // 20

        def feed():
            for start in range(0, len(records), step):
                self.send(records[start : start + step])
                if done.wait(0.05):
                    return

        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed)
            try:
                yield
            finally:
                done.set()
            feeding.result()

    def run(self, state="a", *options):
        """Run a worker until all is answered and learned."""
        worker = self.start(state, "--until-end", *options)
        assert worker.wait() == 0, worker.log
        return worker

    def wait(self, condition, what="a condition", alive=()):
        """Returns the condition's value. Fails at once if a worker that must be `alive` is not."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert all(worker.running for worker in alive), f"a worker left before {what}"
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(0.1)
        return value

    def wait_for_log(self, worker, words, times=1):
        self.wait(lambda: worker.log.count(words) >= times, repr(words), [worker])

    def wait_for_progress(self, *alive):
        """Until every partition has committed something more."""
        before = self.committed()
        self.wait(
            lambda: all(now > then for now, then in zip(self.committed(), before, strict=True)),
            "progress on every partition",
            alive,
        )

    def committed(self):
        """The group's offset in each partition of the input."""

        def ask():
            with suppress(KafkaException):
                places = [TopicPartition(self.input, p) for p in range(self.partitions(self.input))]
                found = self._onlooker.committed(places, 2)
                if not any(place.error for place in found):
                    return [max(place.offset, 0) for place in found]
            return None

        return self.wait(ask, "the group's offsets")

    def read(self, topic):
        """The committed records so far, as far as no open transaction hides them."""
        with suppress(KafkaException):  # A broker is away, and the next call goes on from here.
            for partition in range(self.partitions(topic)):
                self._read_on(topic, partition)
        return self._read[topic]

    def answers(self):
        return [orjson.loads(record.value) for record in self.read(self.output)]

    def errors(self):
        return [orjson.loads(record.value) for record in self.read(f"{self.name}-errors")]

    def inspect(self, state=None):
        """What `stream-nb inspect` says of a state folder, or of the app on the cluster."""
        cluster = ["--bootstrap", self.bootstrap, "--client", self.client, "--app", self.name]
        what = [self.folder / state] if state else cluster
        command = [sys.executable, "-m", "stream_nb", "inspect", "--json", *what]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return orjson.loads(done.stdout)

    def truth(self, feedback=None, relayed=(), name=None):
        """What must come of the input so far, in this app or in another `name` on the same input.

        `relayed` are labels that were sent straight to the app, after all the others.
        """
        last = [Record(orjson.dumps(label), timestamp=2**62) for label in relayed]
        sent = [
            r._replace(value=self._as_json.get(r.value, r.value)) for r in self.read(self.input)
        ]
        labels = [*(self.read(feedback) if feedback else []), *last]
        if ("--window-days", 0) in pairwise(self.options):
            return Truth(sent, labels)
        return Truth(sent, labels, lambda: self.read(f"{name or self.name}-recent"))

    def check(self, *workers, feedback=None, relayed=()):
        """Let the workers finish, stop them, and hold what they did against the input.

        Each message and unusable record must have one answer, and each worker's counters must be
        a count of the final labels. Ids must be distinct, and labels must be in their window.
        """
        truth = self.truth(feedback, relayed)
        running = [worker for worker in workers if worker.running]
        topics = (self.output, f"{self.name}-errors")
        self.wait(
            lambda: sum(len(self.read(topic)) for topic in topics) >= len(truth.positions),
            "all the answers",
            running,
        )
        self._check_answers(truth)
        for worker in running:
            self._wait_for_counters(truth, worker)
        for worker in running:
            worker.signal(signal.SIGTERM)
        for worker in workers:
            assert worker.wait() == 0, worker.log
            mismatch = truth.mismatch(worker.snapshot())
            assert not mismatch, f"in {worker.state}, {mismatch}"
        self._check_answers(truth)

    def check_digests(self, *workers):
        """Equal digests cover the pieces, markers and signatures too, which `check` leaves out."""
        digests = {CountingModel.from_state(worker.snapshot()).digest() for worker in workers}
        assert digests == {self.inspect()["digest"]}

    def _wait_for_counters(self, truth, worker):
        try:
            self.wait(lambda: not truth.mismatch(worker.snapshot()), "the counters", [worker])
        except AssertionError as error:
            error.add_note(f"In {worker.state}, {truth.mismatch(worker.snapshot())}")
            raise

    def _check_answers(self, truth):
        found = Counter((one["partition"], one["offset"]) for one in self.answers() + self.errors())
        doubled = [position for position, times in found.items() if times > 1]
        assert not doubled, f"{len(doubled)} answered twice, such as {doubled[0]}"
        wrong = found.keys() ^ truth.positions
        assert not wrong, f"{len(wrong)} answers are missing or uncalled for, such as {min(wrong)}"

    def _read_on(self, topic, partition):
        place = topic, partition
        ask = {TopicPartition(*place): OffsetSpec.latest()}
        [found] = self.admin.list_offsets(
            ask, isolation_level=IsolationLevel.READ_COMMITTED
        ).values()
        start, end = self._ends.get(place, OFFSET_BEGINNING), found.result().offset
        if max(start, 0) >= end:
            return
        config = {"group.id": "harness", "enable.auto.commit": False, "enable.partition.eof": True}
        config |= {"fetch.wait.max.ms": 5, "fetch.queue.backoff.ms": 5}
        with closing(Consumer(self._config | config)) as consumer:
            consumer.assign([TopicPartition(*place, start)])
            while self._ends.get(place, 0) < end:
                if (one := consumer.poll(PATIENCE)) is None:
                    raise AssertionError(f"{topic} cannot be read")
                if one.error() and one.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(one.error())
                self._ends[place] = one.offset() + (not one.error())
                if not one.error():
                    own = (one.key(), partition, one.timestamp()[1], one.headers(), one.offset())
                    self._read[topic].append(Record(one.value(), *own))
