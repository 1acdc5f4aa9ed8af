"""Reading records with librdkafka, alone or as a member of a group."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.base import (
    SEEKING_FETCH_BYTES,
    AssignedConsumer,
    Consumer,
    Fetched,
    Generation,
    GroupConsumer,
    Headers,
    LazyHeaders,
    Membership,
    NameTaken,
    Offsets,
    OutOfRange,
    Place,
)
from stream_nb.kafka.clients.failures import Code, close_quietly, ms, refusal
from stream_nb.kafka.clients.librdkafka.link import Link


class _RdConsumer(Consumer):
    """What the two kinds of consumer share: polling, and turning records into columns."""

    def __init__(self, link: Link, extra: dict[str, Any]) -> None:
        config = {
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "error",
            "check.crcs": True,
            # A partition that starts or seeks waits behind the fetch in flight.
            "fetch.wait.max.ms": 100,
            "fetch.error.backoff.ms": 100,
            "fetch.queue.backoff.ms": 5,
            "fetch.max.bytes": 16 << 20,
            "max.partition.fetch.bytes": 4 << 20,
            "queued.max.messages.kbytes": 32 << 10,
            "queued.min.messages": 150_000,
        }
        self._link = link
        self._consumer = link.open(confluent_kafka.Consumer, config | extra)
        self._starts: dict[Place, int] = {}
        # Errors come among records, which are returned first. A seek clears its partition's.
        self._errors: dict[Place | None, StreamNBError] = {}

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        self._check()
        with self._link.translating("reading"):
            # consume() waits until it has all that it was asked for, so only one is waited for.
            messages = self._consumer.consume(limit, 0)
            if not messages and timeout > 0:
                messages = self._consumer.consume(1, timeout)
                if messages and limit > 1:
                    messages += self._consumer.consume(limit - 1, 0)
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not self._note_error(message)]
        fetched = [self._columns(place, run) for place, run in self._by_partition(messages).items()]
        if not fetched:
            self._check()
        return fetched

    def position(self, topic: str, partition: int) -> int:
        with self._link.translating(f"topic {topic}"):
            [place] = self._consumer.position([TopicPartition(topic, partition)])
        return int(place.offset) if place.offset >= 0 else self._starts[topic, partition]

    def close(self) -> None:
        close_quietly(self._consumer.close)

    def _check(self) -> None:
        self._link.check()
        for error in self._errors.values():
            raise error

    def _started(self, place: Place, offset: int) -> None:
        self._starts[place] = offset
        self._errors.pop(place, None)
        # This call queues behind the one that resets the library's position, and so waits for it.
        self._consumer.assignment()

    def _note_error(self, message: Any) -> bool:
        """Whether a message is an error, which is then kept to be raised after the records."""
        if not (error := message.error()):
            return False
        place = message.topic(), message.partition()
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._errors[place] = OutOfRange(*place)
        elif problem := self._problem(error, f"topic {place[0]}" if place[0] else "reading"):
            self._errors[None] = problem
        return True

    def _problem(self, error: KafkaError, subject: str) -> StreamNBError | None:
        """The error to raise for one that came among the records, unless it is harmless."""
        return self._link.failure(error, subject)

    def _by_partition(self, messages: list[Any]) -> dict[Place, list[Any]]:
        """Records by partition, less those of an assignment that ended during the poll."""
        if not messages or not self._starts:
            return {}
        if len(self._starts) == 1:
            return dict.fromkeys(self._starts, messages)
        runs: dict[Any, list[Any]] = defaultdict(list)
        for topic, of_topic in groupby(messages, Message.topic):
            for partition, run in groupby(of_topic, Message.partition):
                runs[topic, partition] += run
        return runs

    def _columns(self, place: Place, run: list[Any]) -> Fetched:
        span = range(run[0].offset(), run[-1].offset() + 1)
        return Fetched(
            *place,
            offsets=span if len(span) == len(run) else [message.offset() for message in run],
            keys=list(map(Message.key, run)),
            values=list(map(Message.value, run)),
            timestamps=list(map(itemgetter(1), map(Message.timestamp, run))),
            headers=LazyHeaders(run, _headers),
        )


def _headers(message: Any) -> Headers | None:
    try:
        return message.headers() or None
    except (SystemError, UnicodeDecodeError):  # One name that is not UTF-8 hides them all.
        message.set_headers([])  # The library keeps its half-built list, which crashes if read.
        return None


class RdAssignedConsumer(_RdConsumer, AssignedConsumer):
    """A consumer that is told which partitions to read. It names a group, but never joins it."""

    def __init__(self, link: Link, group: str, seeks: bool) -> None:
        little_ahead = {
            "fetch.wait.max.ms": 1,
            "max.partition.fetch.bytes": SEEKING_FETCH_BYTES,
            "queued.min.messages": 4096,
            "fetch.queue.backoff.ms": 1,
        }
        super().__init__(link, {"group.id": group} | (little_ahead if seeks else {}))
        self._checked: set[str] = set()

    def follow(self, topic: str, partition: int, offset: int) -> None:
        if topic not in self._checked:
            self._check_permission(topic)
        # seek() fails on a partition that has not begun to fetch. Assigning it again never does.
        self.drop(topic, partition)
        with self._link.translating(f"topic {topic}"):
            self._consumer.incremental_assign([TopicPartition(topic, partition, offset)])
            self._started((topic, partition), offset)

    def drop(self, topic: str, partition: int) -> None:
        if self._starts.pop((topic, partition), None) is not None:
            self._errors.pop((topic, partition), None)
            with self._link.translating(f"topic {topic}"):
                self._consumer.incremental_unassign([TopicPartition(topic, partition)])

    def _check_permission(self, topic: str) -> None:
        """The library would wait in silence for a topic that it may not even see."""
        with suppress(KafkaException):
            error = self._consumer.list_topics(topic, 1.0).topics[topic].error
            if error and (refused := refusal(error.code(), f"topic {topic}: {error.str()}")):
                raise refused
            self._checked.add(topic)

    def _problem(self, error: KafkaError, subject: str) -> StreamNBError | None:
        return None if error.code() == Code.GROUP_DENIED else super()._problem(error, subject)


class RdGroupConsumer(_RdConsumer, GroupConsumer):
    """Of the partitions that the group assigns, the library is given only the resumed ones."""

    def __init__(self, link: Link, terms: Membership) -> None:
        config = {
            "group.id": terms.group,
            "group.instance.id": terms.name,
            "group.protocol": "classic",
            "partition.assignment.strategy": ",".join(terms.assignors),
            "session.timeout.ms": ms(terms.session_timeout),
            "heartbeat.interval.ms": ms(min(terms.session_timeout / 4, 0.5)),
            "max.poll.interval.ms": ms(terms.poll_interval),
        }
        super().__init__(link, config)
        self._name = terms.name
        self._topics = list(terms.topics)
        self._subject = ", ".join(terms.topics)
        self._subscribed = False
        self._was_stable = False
        self._serial = 0
        self._generation: Generation | None = None

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        if not self._subscribed:
            with self._link.translating(f"topic {self._subject}"):
                self._consumer.subscribe(self._topics, self._on_assign, self._on_revoke)
            self._subscribed = True
        self._was_stable = self._generation is not None
        return super().poll(limit, timeout)

    def generation(self) -> Generation | None:
        return self._generation

    def resume(self, topic: str, partition: int, offset: int) -> None:
        # The eager protocol can only replace a whole assignment.
        self._starts = {place: self.position(*place) for place in self._starts}
        starts = self._starts | {(topic, partition): offset}
        with self._link.translating(f"topic {topic}"):
            self._consumer.assign([TopicPartition(*place, at) for place, at in starts.items()])
            self._started((topic, partition), offset)

    def rebalance(self) -> None:
        with self._link.translating("leaving the group"):
            self._consumer.unsubscribe()
        self._on_revoke()
        self._subscribed = False

    def committed(self, places: Iterable[Place]) -> Offsets | None:
        if not (wanted := [TopicPartition(*place) for place in places]):
            return {}
        try:
            found = self._consumer.committed(wanted, 1.0)
            errors = [at.error for at in found if at.error]
        except KafkaException as error:
            errors = [error.args[0]]
        if not errors:
            known = (at for at in found if at.offset >= 0)
            return {(at.topic, at.partition): (at.offset, at.metadata or "") for at in known}
        if errors[0].code() in (KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT):
            if not self._subscribed:
                super().poll(1, 0)  # Only a poll tells that the group is forbidden.
            return None
        raise self._link.failure(errors[0], f"offsets of {self._subject}")

    def close(self) -> None:
        # The library's close() can hold the GIL for ever if an assignment is waiting. A static
        # member does not leave its group anyway, so the handle is only dropped.
        close_quietly(lambda: delattr(self, "_consumer"))

    def _on_assign(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        self._serial += 1
        places = tuple(sorted((at.topic, at.partition) for at in assigned))
        self._generation = Generation(places, self._serial, consumer.consumer_group_metadata())
        consumer.assign([])

    def _on_revoke(self, *_: object) -> None:
        self._generation = None
        for place in self._starts:
            self._errors.pop(place, None)
        self._starts = {}

    def _problem(self, error: KafkaError, subject: str) -> StreamNBError | None:
        if error.code() == KafkaError._MAX_POLL_EXCEEDED:
            return None  # The partitions are revoked, and the library joins again.
        # A fatal error keeps its cause only in words. When its session times out, the library
        # forgets its member id but goes on sending heartbeats, and so fences itself.
        fenced = KafkaError(Code.FENCED_INSTANCE).str() in error.str()
        if fenced and self._was_stable and self._consumer.memberid():
            return NameTaken(self._name)
        return super()._problem(error, subject)
