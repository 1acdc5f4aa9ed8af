"""Deleting an app: its own topics and its group, and nothing of the user's."""

import logging

from stream_nb.errors import StateError
from stream_nb.kafka.clients import Topic
from stream_nb.kafka.topology.app import ROLES, App
from stream_nb.kafka.topology.manifest import Manifest
from stream_nb.kafka.topology.ownership import existing_topics, has_foreign_records

log = logging.getLogger(__name__)


def own_topics(app: App) -> list[str]:
    """List the topics that are the app's to delete, and warn of any other with such a name.

    Without a manifest, topics are taken for an app's remains only if hardly any is missing, and
    none has a foreign record.
    """
    manifest = app.manifest()
    existing = existing_topics(app)
    own = {role for role, topic in existing.items() if _is_own(app, manifest, role, topic)}
    others = existing.keys() - own
    if not manifest and (others or len(own) < len(ROLES) - 1):
        raise StateError(f"the cluster has no app called {app.name}")
    for name in sorted(map(app.topic, others)):
        log.warning(
            "Keeping the topic %s, which may be another program's. If it is not, delete it with "
            "kafka-topics.sh, since it may hold text.",
            name,
        )
    return sorted(map(app.topic, own))


def delete(app: App, topics: list[str]) -> None:
    """Delete the group and these topics. If that is cut short, it can be done again."""
    app.admin.delete_group(app.name)  # The broker refuses this if a worker has just joined.
    app.admin.delete(topic for topic in topics if topic != app.topic("config"))
    app.admin.delete(topics)


def _is_own(app: App, manifest: Manifest | None, role: str, topic: Topic) -> bool:
    """A topic that the app is not known to have created is judged by its records."""
    if manifest and (role == "config" or topic.id in manifest.created):
        return True
    if manifest and manifest.topic_ids.get(app.topic(role), topic.id) != topic.id:
        return False
    return not has_foreign_records(app, role, topic)
