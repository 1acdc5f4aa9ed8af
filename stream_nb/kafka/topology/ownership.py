"""Whose a topic is. Its name does not say, since another program may have a `shop-errors` too."""

from collections.abc import Iterator

from stream_nb.errors import StateError
from stream_nb.kafka.clients import Fetched, Topic
from stream_nb.kafka.topology.app import ROLES, App


def existing_topics(app: App) -> dict[str, Topic]:
    """By role, the topics that have the names of an app's own."""
    topics = app.admin.describe(map(app.topic, ROLES))
    return {role: topics[app.topic(role)] for role in ROLES if app.topic(role) in topics}


def check_unused(app: App, topics: dict[str, Topic]) -> None:
    """Refuse to give a new app a topic that has ever been written to, even if it is empty now.

    So it takes those that an administrator has created for it, unless they are compacted. It also
    takes the model that a worker has published on its way to creating the app.
    """
    for name in map(app.topic, topics):
        if "compact" in app.admin.setting(name, "cleanup.policy"):
            raise StateError(
                f"the topic {name} is compacted, which an app's own must not be. If it was made "
                "for this app, give it cleanup.policy=delete, or else use another --app"
            )
    used = [role for role, topic in topics.items() if _is_used(app, role, topic)]
    if not used or app.manifest():  # Another worker may have created the app meanwhile.
        return
    if "journal" in used and next(own_records(app, "journal", topics["journal"]), None):
        raise app.broken(f"{app.topic('config')} was deleted")
    names = ", ".join(map(app.topic, used))
    raise StateError(
        f"the app {app.name} would take over {names}, which something else has written to: "
        "use another --app"
    )


def has_foreign_records(app: App, role: str, topic: Topic) -> bool:
    """Whether a topic holds a record that stream-nb did not write. This may read all of it."""
    counts = app.foreign.counts
    name = app.topic(role)
    return any(counts[name] for _ in own_records(app, role, topic)) or counts[name] > 0


def _is_used(app: App, role: str, topic: Topic) -> bool:
    if not any(app.admin.offsets(app.topic(role), topic.partitions, "end")):
        return False
    if role != "snapshots":
        return True
    is_trimmed = any(app.admin.offsets(app.topic(role), topic.partitions, "start"))
    return is_trimmed or has_foreign_records(app, role, topic)


def own_records(app: App, role: str, topic: Topic) -> Iterator[Fetched]:
    """Yield all that stream-nb has written to a topic, and count the rest as foreign."""
    starts = app.admin.offsets(app.topic(role), topic.partitions, "start")
    ends = app.admin.offsets(app.topic(role), topic.partitions, "stable")
    for partition, (start, end) in enumerate(zip(starts, ends, strict=True)):
        yield from app.read_through(role, partition, start, end)
