"""The part of administering topics that is the same with either client."""

from abc import abstractmethod
from collections.abc import Iterable

from stream_nb.kafka.clients.base import Admin, Edge, Topic
from stream_nb.kafka.clients.failures import ANSWER_SECONDS, CHANGE_SECONDS, failure, persist


class PatientAdmin(Admin):
    """Waits out moving leaders and spreading metadata. A subclass makes the single attempts."""

    def describe(self, topics: Iterable[str]) -> dict[str, Topic]:
        names = sorted(set(topics))
        return persist(lambda: self._describe(names), ANSWER_SECONDS) if names else {}

    def create(self, topic: str, partitions: int, config: dict[str, str]) -> None:
        # Looking first spares the permission to create a topic that is already there.
        if not self.describe([topic]):
            persist(lambda: self._create(topic, partitions, config), CHANGE_SECONDS)
        persist(lambda: self._check_usable(topic, 1), CHANGE_SECONDS)

    def grow(self, topic: str, partitions: int) -> None:
        if self._partitions(topic) < partitions:
            persist(lambda: self._grow(topic, partitions), CHANGE_SECONDS)
        persist(lambda: self._check_usable(topic, partitions), CHANGE_SECONDS)

    def trim(self, topic: str, before: dict[int, int]) -> None:
        if before:
            self._trim(topic, before)

    def offsets(self, topic: str, partitions: int, which: Edge) -> list[int]:
        return persist(lambda: self._offsets(topic, partitions, which), ANSWER_SECONDS)

    def setting(self, topic: str, name: str) -> str:
        return persist(lambda: self._setting(topic, name), ANSWER_SECONDS)

    def _partitions(self, topic: str) -> int:
        found = self.describe([topic])
        return found[topic].partitions if found else 0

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
    def _setting(self, topic: str, name: str) -> str: ...
