"""The part of administering a cluster that is the same with either client."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from uuid import UUID

from stream_nb.kafka.clients.base import Admin, Edge, Member, Refused, Topic, Unavailable
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, CHANGE_SECONDS, failure, persist

NO_TOPIC_ID = str(UUID(int=0))
COORDINATORS = {
    "groups": ("__consumer_offsets", "offsets.topic.replication.factor"),
    "transactions": ("__transaction_state", "transaction.state.log.replication.factor"),
}
"""The internal topic behind each of Kafka's coordinators, and the setting for its replicas."""
DEFAULT_REPLICAS = 3


class PatientAdmin(Admin):
    """An admin that retries while leaders move and metadata spreads.

    A subclass makes the single attempts, in the methods whose names start with an underscore.
    """

    def describe(self, topics: Iterable[str]) -> dict[str, Topic]:
        names = sorted(set(topics))
        described = persist(lambda: self._describe(names), ANSWER_SECONDS) if names else {}
        if any(topic.id == NO_TOPIC_ID for topic in described.values()):
            raise Refused(
                "the broker is too old, since it gives topics no ids: use Kafka 2.8 or newer, "
                "with an inter.broker.protocol.version of 2.8 or more"
            )
        return described

    def create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        # Both steps are retried, since ZooKeeper says that a topic exists while it is deleting it.
        def attempt() -> None:
            # Looking first spares the permission to create a topic that is already there.
            if not self.describe([topic]):
                self._create(topic, partitions, config)
            self._check_usable(topic, 1)

        persist(attempt, 2 * CHANGE_SECONDS)

    def grow(self, topic: str, partitions: int) -> None:
        if self._partitions(topic) < partitions:
            persist(lambda: self._grow(topic, partitions), CHANGE_SECONDS)
        persist(lambda: self._check_usable(topic, partitions), CHANGE_SECONDS)

    def trim(self, topic: str, before: dict[int, int]) -> None:
        if before:
            self._trim(topic, before)

    def offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        return persist(lambda: self._offsets(topic, partitions, which), ANSWER_SECONDS)

    def settings(self, topic: str) -> dict[str, str]:
        return persist(lambda: self._settings(topic), ANSWER_SECONDS)

    def configure(self, topic: str, config: dict[str, str]) -> None:
        persist(lambda: self._configure(topic, config), CHANGE_SECONDS)

    def delete(self, topics: Iterable[str]) -> None:
        existing = self.describe(topics)
        for topic in existing:
            persist(partial(self._delete, topic), CHANGE_SECONDS)
        persist(lambda: self._check_gone(existing), CHANGE_SECONDS)

    def members(self, group: str) -> list[Member]:
        members = persist(lambda: self._members(group), CHANGE_SECONDS)
        return sorted(members, key=lambda member: member.name)

    def delete_group(self, group: str) -> None:
        persist(lambda: self._delete_group(group), CHANGE_SECONDS)

    def check_coordinators(self) -> None:
        brokers = persist(self._brokers, ANSWER_SECONDS)
        if len(brokers) >= DEFAULT_REPLICAS:
            return
        try:
            existing = self._describe([topic for topic, _ in COORDINATORS.values()])
            settings = self._broker_settings(brokers[0])
        except (Refused, Unavailable):
            return  # Looking takes permissions that an app need not have.
        excessive = {
            purpose: setting
            for purpose, (topic, setting) in COORDINATORS.items()
            if topic not in existing and int(settings.get(setting, 1)) > len(brokers)
        }
        if excessive:
            stated = " and ".join(f"{name}={settings[name]}" for name in excessive.values())
            raise Refused(
                f"the cluster cannot run {' or '.join(excessive)}: it has {stated}, but only "
                f"{len(brokers)} broker{'s' * (len(brokers) != 1)}. Lower that, or add brokers"
            )

    def _check_gone(self, topics: Iterable[str]) -> None:
        if remaining := self.describe(topics):
            raise failure(None, f"topic {', '.join(remaining)} is still being deleted")

    def _partitions(self, topic: str) -> int:
        described = self.describe([topic])
        return described[topic].partitions if described else 0

    def _check_usable(self, topic: str, at_least: int) -> None:
        partitions = self._partitions(topic)
        if partitions < at_least:
            raise failure(None, f"topic {topic} has {partitions} of {at_least} partitions")
        self._offsets(topic, partitions, "end")

    @abstractmethod
    def _describe(self, topics: list[str]) -> dict[str, Topic]: ...

    @abstractmethod
    def _create(self, topic: str, partitions: int, config: dict[str, str]) -> None: ...

    @abstractmethod
    def _grow(self, topic: str, partitions: int) -> None: ...

    @abstractmethod
    def _trim(self, topic: str, before: dict[int, int]) -> None: ...

    @abstractmethod
    def _offsets(self, topic: str, partitions: int, which: Edge) -> list[int]: ...

    @abstractmethod
    def _settings(self, topic: str) -> dict[str, str]: ...

    @abstractmethod
    def _configure(self, topic: str, config: dict[str, str]) -> None: ...

    @abstractmethod
    def _delete(self, topic: str) -> None: ...

    @abstractmethod
    def _members(self, group: str) -> list[Member]: ...

    @abstractmethod
    def _delete_group(self, group: str) -> None: ...

    @abstractmethod
    def _brokers(self) -> list[int]: ...

    @abstractmethod
    def _broker_settings(self, broker: int) -> dict[str, str]: ...
