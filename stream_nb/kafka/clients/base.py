"""What a worker needs of a Kafka client. No call waits for ever or raises a library's error."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple, Self

from stream_nb.errors import StateError, StreamNBError

MAX_VALUE_BYTES = 1_000_000
"""The most that a producer is sure to take in one record: key, value and headers together."""

SEEKING_FETCH_BYTES = 64 << 10
"""What a consumer that seeks often asks for at a time. A broker always sends one whole batch."""

Headers = list[tuple[str, bytes | None]]
Edge = Literal["start", "end", "stable"]
Place = tuple[str, int]
"""A topic, and one of its partitions."""
Offsets = Mapping[Place, tuple[int, str]]
"""For each place, the next offset to read and its metadata."""


class Unavailable(StreamNBError):
    """A failure that new clients may not meet. If a commit raises it, its result is unknown."""


class Fenced(Unavailable):
    """The broker timed the transaction out, or another producer has this one's name."""


class OutOfRange(StateError):
    """The next offset to read is not in the log."""

    def __init__(self, topic: str, partition: int) -> None:
        super().__init__(f"the offset to read is no longer in partition {partition} of {topic}")
        self.topic = topic
        self.partition = partition


class NameTaken(StateError):
    """Another member has joined the group under this one's name.

    Only the poll of a member in good standing raises it. A producer, or a member that is joining
    again, may be fenced by its own other self, and raises Unavailable.
    """

    def __init__(self, name: str) -> None:
        super().__init__(
            f"another worker has joined under the name {name}: "
            "give each worker a --state folder of its own, and never a copy of another's"
        )


class Refused(StateError):
    """The cluster will say no again: to the credentials, a certificate, an action or a size."""


class LoginRefused(Refused):
    """The credentials were refused. Newer ones may not be, if these have only expired."""


class TopicRefused(Refused):
    """The cluster will not create a topic with these settings, though it may with others."""


@dataclass(frozen=True, slots=True)
class Member:
    """One member of a consumer group, as the broker describes it."""

    name: str
    """Its static name, or else the id that the broker gave it."""
    host: str
    places: tuple[Place, ...]


@dataclass(frozen=True, slots=True)
class Topic:
    """A topic that exists."""

    id: str
    """Differs once the topic has been deleted and created again."""
    partitions: int


@dataclass(slots=True)
class LazyHeaders(Sequence[Headers | None]):
    """A column of headers that reads a record's only when asked, since most are never needed."""

    records: Sequence[Any]
    read: Callable[[Any], Headers | None]

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Headers | None]:
        return map(self.read, self.records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyHeaders(self.records[index], self.read)
        return self.read(self.records[index])


@dataclass(slots=True)
class Fetched:
    """One poll's records from one partition, as parallel columns. Never empty."""

    topic: str
    partition: int
    offsets: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    timestamps: Sequence[int]
    headers: Sequence[Headers | None] = ()

    def runs(self, kinds: Iterable[Any]) -> Iterator[tuple[Any, "Fetched"]]:
        """Cut the records where their kind changes, and yield each run after its kind."""
        start = 0
        for kind, run in groupby(kinds):
            stop = start + len(list(run))
            yield kind, self.part(slice(start, stop))
            start = stop

    def part(self, chosen: slice) -> "Fetched":
        """Some of the records."""
        return Fetched(
            self.topic,
            self.partition,
            self.offsets[chosen],
            self.keys[chosen],
            self.values[chosen],
            self.timestamps[chosen],
            self.headers[chosen],
        )


@dataclass(frozen=True, slots=True)
class Generation:
    """A member's standing in its group, which the broker checks when offsets are sent."""

    places: tuple[Place, ...]
    serial: int
    """Changes at every new assignment, even of the same partitions."""
    metadata: Any


class Membership(NamedTuple):
    """The terms on which a member joins its group."""

    group: str
    name: str
    topics: Sequence[str]
    session_timeout: float
    poll_interval: float

    @property
    def assignors(self) -> list[str]:
        """The ways of sharing partitions that the member accepts, the one it prefers first.

        `range` would give the first member a partition of every topic. It stays on offer, since a
        group needs one way that all its members accept, and some may still read a single topic.
        """
        return ["roundrobin", "range"] if len(self.topics) > 1 else ["range"]


@dataclass(slots=True)
class Receipt:
    """Where a record was written."""

    offset: int = -1
    """Set once the producer has flushed."""


class Connection(ABC):
    """One of a library's clients. Use it in a `with`, which closes it."""

    @abstractmethod
    def close(self) -> None:
        """Let go, within a few seconds. Never raises, flushes or commits."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Admin(Connection):
    """Looks at and changes topics and groups."""

    @abstractmethod
    def describe(self, topics: Iterable[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""

    @abstractmethod
    def create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        """Create a topic unless it exists, with the default replication. Returns once usable."""

    @abstractmethod
    def grow(self, topic: str, partitions: int) -> None:
        """See that a topic has at least this many partitions. Returns once they are usable."""

    @abstractmethod
    def trim(self, topic: str, before: dict[int, int]) -> None:
        """Delete each partition's records before an offset."""

    @abstractmethod
    def offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        """Each partition's first offset, high watermark (`end`) or last stable offset."""

    @abstractmethod
    def delete(self, topics: Iterable[str]) -> None:
        """Delete those of the topics that exist. Returns once they are gone."""

    @abstractmethod
    def members(self, group: str) -> list[Member]:
        """A group's members. A static one that has stopped stays until its session times out."""

    @abstractmethod
    def delete_group(self, group: str) -> None:
        """Delete a group with its offsets, if it exists. Refused while it has members."""

    @abstractmethod
    def configure(self, topic: str, config: dict[str, str]) -> None:
        """Change some of a topic's configs, and leave the others as they are."""

    @abstractmethod
    def check_coordinators(self) -> None:
        """Refuse a cluster that has too few brokers ever to run groups and transactions."""

    @abstractmethod
    def settings(self, topic: str) -> dict[str, str]:
        """All of a topic's configs, the broker's defaults included."""

    def setting(self, topic: str, name: str) -> str:
        """One of a topic's configs."""
        return self.settings(topic)[name]

    def max_record_bytes(self, topic: str) -> int:
        """The largest batch of records that a topic takes."""
        return int(self.setting(topic, "max.message.bytes"))


class Consumer(Connection):
    """Reads records: only committed ones. It never resets or commits an offset."""

    @abstractmethod
    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        """Wait for a first record, then take all that are ready, up to `limit`."""

    @abstractmethod
    def position(self, topic: str, partition: int) -> int:
        """The next offset to read, past markers and aborted records. Costs no round trip."""


class AssignedConsumer(Consumer):
    """A consumer without a group."""

    @abstractmethod
    def follow(self, topic: str, partition: int, offset: int) -> None:
        """Read a partition from this offset, whether or not it is being read already."""

    @abstractmethod
    def drop(self, topic: str, partition: int) -> None:
        """Stop reading a partition."""


class GroupConsumer(Consumer):
    """A static member of a group. After every rebalance, each partition waits for `resume`."""

    @abstractmethod
    def generation(self) -> Generation | None:
        """To be read right after `poll`. None while the group is unstable, or after eviction."""

    @abstractmethod
    def resume(self, topic: str, partition: int, offset: int) -> None:
        """Deliver an assigned partition from this offset, dropping anything prefetched."""

    @abstractmethod
    def rebalance(self) -> None:
        """Make a group that this member has joined share its partitions out again.

        Members notice partitions that are added while they run. But a static member that comes
        back gets its old ones, so those added while all were away would have no owner.
        """

    @abstractmethod
    def committed(self, places: Iterable[Place]) -> Offsets | None:
        """Offset and metadata, where there are any. None while a transaction has some pending."""


class Producer(Connection):
    """An idempotent producer, for one thread. After any error, close it."""

    @abstractmethod
    def begin(self) -> None:
        """Open a transaction."""

    @abstractmethod
    def send_many(
        self,
        topic: str,
        partition: int | None,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        headers: Sequence[Headers | None] | None = None,
        timestamps: Sequence[int] | None = None,
    ) -> None:
        """Queue records, waiting for room. Without a partition, keys go where Java puts them.

        A record with no timestamp, or one that is not positive, gets the present time.
        """

    @abstractmethod
    def send(
        self, topic: str, partition: int | None, value: bytes | None, key: bytes | None = None
    ) -> Receipt:
        """Queue one record whose offset is wanted."""

    @abstractmethod
    def flush(self) -> None:
        """Return only if every record so far was delivered."""

    @abstractmethod
    def send_offsets(self, offsets: Offsets, generation: Generation) -> None:
        """Add the group's offsets to the transaction. Fails if the generation is stale."""

    @abstractmethod
    def commit(self) -> None:
        """Flush, and commit the transaction."""


class Client(ABC):
    """One library's way to a cluster."""

    @abstractmethod
    def admin(self) -> Admin:
        """An admin client."""

    @abstractmethod
    def stored_bytes(self, topics: Iterable[str]) -> dict[str, int]:
        """The size on disk of one replica of each topic. Empty if the cluster will not say."""

    @abstractmethod
    def assigned_consumer(self, group: str, *, seeks: bool = False) -> AssignedConsumer:
        """A consumer that joins no group. One that `seeks` often reads little ahead.

        librdkafka looks a group up all the same, so name the app's, or brokers log a denial.
        """

    @abstractmethod
    def group_consumer(self, terms: Membership) -> GroupConsumer:
        """A group's member. It joins at its first poll, and until then disturbs no one."""

    @abstractmethod
    def producer(
        self, transactional_id: str | None, *, timeout: float, batch_bytes: int = MAX_VALUE_BYTES
    ) -> Producer:
        """A producer. With an id it is transactional, and fences the id's earlier holder.

        `timeout` bounds each wait, and a transaction. Brokers apply a topic's size limit to whole
        batches, so `batch_bytes` must not exceed `max_record_bytes` of any topic written.
        """
