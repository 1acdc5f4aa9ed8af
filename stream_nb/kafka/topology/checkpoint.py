"""Where an input partition stands, as the journal and the snapshots record it."""

import msgspec

from stream_nb.kafka.clients import Topic
from stream_nb.runtime.bursts import Burst
from stream_nb.runtime.commands import Command
from stream_nb.runtime.disputers import Disputers
from stream_nb.settings import Format


class Decoding(msgspec.Struct, frozen=True, omit_defaults=True):
    """The settings that turn a record's value into a message, beyond those of the model."""

    format: Format | None = None
    text_field: tuple[str, ...] = ()
    registry: str | None = None
    """The address of the schema registry, if there is one."""


class PartitionCheckpoint(msgspec.Struct):
    """All that the next owner of a partition needs. Each transaction writes one to the journal."""

    entry: int = 0
    """How many journal entries the partition has written."""
    input: int = 0
    """The next offset to read in the input."""
    relay: int = 0
    """The next offset to read in the relay."""
    feedback: dict[str, int] = {}
    """The next offset to read in each of its feedback partitions, by `feedback_key`."""
    messages: int = 0
    """How many texts it has read."""
    owner: str = ""
    """The name of the worker that wrote this checkpoint."""
    recipe: int = 1
    """The version of the feature recipe by which that worker hashed them."""

    label_store: int = msgspec.field(default=0, name="ledger")
    """The position at which its label store ends."""
    kept_bytes: int = 0
    """The size of its label store, by which the partitions share the window's room."""
    decodings: list[tuple[int, Decoding]] = []
    """How the messages in its label store were decoded, from each of some positions on."""
    waiting: int = 0
    """How many labels wait there for their messages."""
    commands: list[Command] = []
    """The commands that it has read from the relay, and has yet to finish."""
    disputers: Disputers = msgspec.field(default_factory=Disputers)
    """Those who lead, of all who have disputed the model in this partition."""
    bursts: list[Burst] = []
    """Its largest bursts of complaints."""
    swaps: int = 0
    """How often the model had been swapped when it learned this entry. Partition 0 makes swaps."""
    has_erased: bool = False
    """Whether it has ever erased messages. A copy of its store then has texts to blank."""
    announced: int = 0
    """The other partitions remember the ids of the labels that wait before this position."""
    announced_to: int = 0
    """How many other partitions there were then. One that is added must be told too."""

    journal: int = 0
    """The offset after this entry. It is filled in once the entry has been written or read."""
    journal_bytes: int = 0
    """The size of all its entries up to there."""

    @property
    def has_schemas(self) -> bool:
        """Whether some of its kept messages may have been read by a registry's schemas."""
        return any(decoding.registry for _, decoding in self.decodings)

    def has_announced_all(self, others: int) -> bool:
        """Whether all the other partitions have been told of every label that waits here."""
        is_current = self.announced >= self.label_store and self.announced_to == others
        return is_current or not self.waiting


class JournalHeader(msgspec.Struct):
    """What a worker adds to the model's changes, to make a journal entry of them."""

    checkpoint: PartitionCheckpoint = msgspec.field(name="bookmark")


class SnapshotHeader(msgspec.Struct):
    """What a worker adds to the model's state, to make a snapshot of the app."""

    app: int | None = None
    """The id in the app's manifest."""
    checkpoints: list[PartitionCheckpoint] | None = msgspec.field(default=None, name="bookmarks")
    """None in the model that an app begins with."""
    published_bytes: int = 0
    """How large the journal had grown when a snapshot was last published."""


def feedback_key(topic: Topic, partition: int) -> str:
    """Name a feedback partition, so that its offset is never applied to another topic."""
    return f"{topic.id}:{partition}"
