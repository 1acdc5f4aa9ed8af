"""Reading records with kafka-python, alone or as a member of a group."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from stream_nb.kafka.clients.base import (
    SEEKING_FETCH_BYTES,
    AssignedConsumer,
    Consumer,
    Fetched,
    Generation,
    GroupConsumer,
    LazyHeaders,
    Membership,
    NameTaken,
    Offsets,
    OutOfRange,
    Place,
)
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, Code, close_quietly, failure, ms
from stream_nb.kafka.clients.kafka_python.header_names import accept_any_header_name
from stream_nb.kafka.clients.kafka_python.link import Link, check_topic_name

_ASSIGNORS = {"range": RangePartitionAssignor, "roundrobin": RoundRobinPartitionAssignor}


def _committed_offset(at: Any) -> tuple[int, str]:
    """An offset and its metadata, less the NUL with which confluent-kafka ends what it commits."""
    return at.offset, (at.metadata or "").rstrip("\0")


class _PyConsumer(Consumer):
    """What the two kinds of consumer share: polling, and turning records into columns."""

    def __init__(self, link: Link, extra: dict[str, Any]) -> None:
        config = {
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            # A partition that starts or seeks waits behind the fetch in flight.
            "fetch_max_wait_ms": 100,
            "fetch_max_bytes": 16 << 20,
            "max_partition_fetch_bytes": 4 << 20,
            "request_timeout_ms": 10_000,
            "retry_backoff_ms": 50,
        }
        self._link = link
        self._consumer = link.open(KafkaConsumer, config | extra)
        accept_any_header_name(self._consumer)

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        self._link.check()
        if forbidden := self._link.network.cluster.unauthorized_topics:
            raise failure(Code.TOPIC_DENIED, f"topic {', '.join(forbidden)}")
        with self._link.translating("reading"):
            try:
                polled = self._consumer.poll(max(timeout, 0) * 1000, limit)
            except errors.OffsetOutOfRangeError as error:
                raise OutOfRange(*next(iter(error.args[0]))) from None
            except errors.LogTruncationError as error:
                raise OutOfRange(*next(iter(error.divergent_offsets))) from None
        return [self._columns(place, records) for place, records in polled.items()]

    def position(self, topic: str, partition: int) -> int:
        # Fault: the public method may ask a broker, and raises errors that are meant for poll.
        return int(self._consumer._subscription.position(TopicPartition(topic, partition)).offset)

    def close(self) -> None:
        close_quietly(lambda: self._consumer.close(autocommit=False))

    def _columns(self, place: TopicPartition, records: list[Any]) -> Fetched:
        return Fetched(
            place.topic,
            place.partition,
            offsets=[record.offset for record in records],
            keys=[record.key for record in records],
            values=[record.value for record in records],
            timestamps=[record.timestamp for record in records],
            headers=LazyHeaders(records, lambda record: record.headers or None),
        )


class PyAssignedConsumer(_PyConsumer, AssignedConsumer):
    """A consumer that is told which partitions to read."""

    def __init__(self, link: Link, seeks: bool) -> None:
        little_ahead = {"fetch_max_wait_ms": 1, "max_partition_fetch_bytes": SEEKING_FETCH_BYTES}
        super().__init__(link, little_ahead if seeks else {})

    def follow(self, topic: str, partition: int, offset: int) -> None:
        check_topic_name(topic)
        place = TopicPartition(topic, partition)
        self._consumer.assign(self._consumer.assignment() | {place})
        self._consumer.seek(place, offset)

    def drop(self, topic: str, partition: int) -> None:
        self._consumer.assign(self._consumer.assignment() - {TopicPartition(topic, partition)})


class PyGroupConsumer(_PyConsumer, GroupConsumer):
    """A group's member. The library is given all its partitions, paused until each is resumed."""

    def __init__(self, link: Link, terms: Membership) -> None:
        for topic in terms.topics:
            check_topic_name(topic)
        config = {
            "group_id": terms.group,
            "group_instance_id": terms.name,
            "partition_assignment_strategy": [_ASSIGNORS[name] for name in terms.assignors],
            "session_timeout_ms": ms(terms.session_timeout),
            "heartbeat_interval_ms": ms(min(terms.session_timeout / 4, 0.5)),
            "max_poll_interval_ms": ms(terms.poll_interval),
        }
        super().__init__(link, config)
        self._name = terms.name
        self._subject = ", ".join(terms.topics)
        self._serial = 0
        self._generation: Generation | None = None
        self._joining: Any = None
        self._coordinator = self._consumer._coordinator
        self._coordinator.poll = self._stay_joined
        self._consumer.subscribe(list(terms.topics))

    def generation(self) -> Generation | None:
        return self._generation if self._coordinator.stable() else None

    def resume(self, topic: str, partition: int, offset: int) -> None:
        place = TopicPartition(topic, partition)
        self._consumer.seek(place, offset)
        self._consumer.resume(place)

    def rebalance(self) -> None:
        # Fault: the library has no way for a static member to leave, or to ask for a rebalance.
        self._coordinator.is_dynamic_member = lambda: True
        try:
            with self._link.translating("leaving the group"):
                self._coordinator.maybe_leave_group(timeout_ms=ms(ANSWER_SECONDS))
        finally:
            del self._coordinator.is_dynamic_member

    def committed(self, places: Iterable[Place]) -> Offsets | None:
        wanted = [TopicPartition(*place) for place in places]
        # Fault: the library would return the late answer to an earlier call, however old. Its
        # public method also waits for each partition in turn, while the member does not poll.
        self._coordinator._offset_fetch_futures.clear()
        with self._link.translating(f"offsets of {self._subject}"):
            try:
                offsets = self._coordinator.fetch_committed_offsets(wanted, 1000)
            except errors.KafkaTimeoutError:
                return None
        return {tuple(place): _committed_offset(at) for place, at in offsets.items()}

    def _stay_joined(self, timeout_ms: float) -> bool:
        """Keep the member in its group, as the first step of a poll. Says whether to fetch.

        Fault: the library's own step discards a join that ends between two polls, and joins again.
        Here a join runs to its end on the I/O thread, however short the polls are.
        """
        network = self._link.network
        coordinator = self._coordinator
        if network.is_name_taken:
            raise NameTaken(self._name)
        if self._joining is None and coordinator.need_rejoin():
            self._generation = None
            self._joining = network.call_soon(self._join)
        if self._joining is not None:
            with suppress(errors.KafkaError):
                network.run(network.wait_for, self._joining, timeout_ms)
            if not self._joining.is_done:
                return False
            self._finish_joining()
        coordinator.poll_heartbeat()
        return not coordinator.coordinator_unknown() or bool(
            coordinator.ensure_coordinator_ready(timeout_ms)
        )

    async def _join(self) -> Any:
        # Fault: a leader that does not know the topic's partitions yet assigns none.
        with suppress(errors.RetriableError):
            await self._link.network.cluster.request_update()
        await self._coordinator.ensure_active_group_async()
        # Fault: only the group's leader watches for new partitions, and a leader that has restarted
        # does not know that it leads. With this, every member watches.
        self._coordinator._assignment_snapshot = self._coordinator._metadata_snapshot
        return self._consumer.group_metadata()

    def _finish_joining(self) -> None:
        joined = self._joining
        self._joining = None
        if joined.exception:
            raise joined.exception
        assigned = self._consumer.assignment()
        for place in assigned:
            self._consumer.pause(place)
            self._consumer.seek(place, 0)  # Without a position, poll would look for one.
        self._serial += 1
        places = tuple(sorted(map(tuple, assigned)))
        self._generation = Generation(places, self._serial, joined.value)
