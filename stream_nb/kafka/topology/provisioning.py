"""Creating an app's topics, with as much of the wanted configuration as the cluster allows."""

import logging
from contextlib import suppress

from stream_nb.kafka.clients import Admin, Refused, TopicRefused
from stream_nb.kafka.topology.app import App
from stream_nb.labels.log import SEGMENTS
from stream_nb.settings import StateSettings

log = logging.getLogger(__name__)

TopicConfig = dict[str, int]

_DAY_MS = 86_400_000
_UNLIMITED = -1
_RETENTION = ("retention.ms", "retention.bytes")
_COARSE_SEGMENTS = {"segment.bytes": 64 << 20, "segment.ms": 4 * 3_600_000}
"""Segments that are large enough for a managed cluster that sets a minimum."""


def provision(app: App, partitions: int, state: StateSettings) -> None:
    """Create the app's own topics, or grow them to match the input and check their retention."""
    configs = _configs(partitions, state)
    existing = app.admin.describe(map(app.topic, configs))
    for role, config in configs.items():
        topic = app.topic(role)
        count = 1 if role in ("config", "snapshots") else partitions
        if topic not in existing:
            create_topic(app.admin, topic, count, config | {"max.message.bytes": 2 << 20})
            continue
        if existing[topic].partitions < count:
            app.admin.grow(topic, count)
        if role != "errors":  # Whoever reads those may keep them as they like.
            _check_retention(app.admin, topic, config)
    with_text = "recent" if state.window_days else "relay"
    _check_segments(app.admin, app.topic(with_text), configs[with_text], state)


def create_topic(admin: Admin, topic: str, partitions: int, config: TopicConfig) -> None:
    """Create a topic that is not compacted, whatever the broker's default is.

    Small segments only make Kafka delete sooner. So where the cluster refuses them, this asks for
    coarse ones, and then for none in particular.
    """

    def create(numbers: TopicConfig) -> None:
        admin.create(topic, partitions, _as_text(numbers) | {"cleanup.policy": "delete"})

    segments = config.keys() & _COARSE_SEGMENTS
    coarse = config | {name: max(config[name], _COARSE_SEGMENTS[name]) for name in segments}
    for attempt in (config, coarse) if segments else ():
        with suppress(TopicRefused):
            return create(attempt)
    return create({name: value for name, value in config.items() if name not in segments})


def _configs(partitions: int, state: StateSettings) -> dict[str, TopicConfig]:
    """What each role's topic should keep. Workers trim those that Kafka must keep for ever."""
    window_ms = max(int(state.window_days * _DAY_MS), 60_000)
    room = int(state.window_gb * 1e9)
    share = room // partitions
    for_ever = {**dict.fromkeys(_RETENTION, _UNLIMITED), "segment.bytes": 64 << 20}
    windowed = {
        "retention.ms": window_ms,
        "segment.ms": window_ms // SEGMENTS,
        "segment.bytes": min(max(share // SEGMENTS, 4 << 20), 1 << 30),
    }
    return {
        "config": for_ever,
        "snapshots": for_ever,
        "journal": for_ever,
        # One partition may use the room that the others leave.
        "recent": windowed | {"retention.bytes": room},
        # A label that Kafka has acknowledged must wait for a worker, however long that takes.
        "relay": windowed | dict.fromkeys(_RETENTION, _UNLIMITED),
        "errors": windowed | {"retention.bytes": share} if state.window_days else {},
    }


def _check_retention(admin: Admin, topic: str, wanted: TopicConfig) -> None:
    """Mend a retention that is too short, if that is permitted, and warn of any other that differs.

    A shorter one deletes records, so that is never set on the word of one worker.
    """
    actual = admin.settings(topic)
    wrong = {name: wanted[name] for name in _RETENTION if int(actual[name]) != wanted[name]}
    longer = {name: limit for name, limit in wrong.items() if _exceeds(limit, int(actual[name]))}
    if longer:
        with suppress(Refused):
            admin.configure(topic, _as_text(longer))
            log.info("Gave the topic %s %s.", topic, _listed(longer))
            wrong = {name: limit for name, limit in wrong.items() if name not in longer}
    if wrong:
        log.warning(
            "The topic %s keeps more or less than the app needs. Give it %s, with "
            "kafka-configs.sh --alter.",
            topic,
            _listed(wrong),
        )


def _check_segments(admin: Admin, topic: str, wanted: TopicConfig, state: StateSettings) -> None:
    """Say how long text may stay, where the topic's segments are larger than was asked for."""
    settings = admin.settings(topic)
    actual = {name: int(settings.get(name, wanted[name])) for name in _COARSE_SEGMENTS}
    if any(actual[name] > wanted[name] for name in actual):
        log.warning(
            "The topic %s has larger segments than the app asks for, and Kafka deletes only whole "
            "ones. Text may stay on the brokers for up to %.3g days, and each partition may "
            "take %d MB beyond --window-gb.",
            topic,
            state.window_days + actual["segment.ms"] / _DAY_MS,
            actual["segment.bytes"] // 10**6,
        )


def _exceeds(limit: int, other: int) -> bool:
    return other != _UNLIMITED and (limit == _UNLIMITED or limit > other)


def _as_text(config: TopicConfig) -> dict[str, str]:
    return {name: str(value) for name, value in config.items()}


def _listed(config: TopicConfig) -> str:
    return ",".join(f"{name}={value}" for name, value in config.items())
