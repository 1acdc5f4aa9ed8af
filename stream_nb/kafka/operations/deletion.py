"""Deleting an app: its own topics and its group, and nothing of the user's."""

from stream_nb.errors import StateError
from stream_nb.kafka.topology.app import ROLES, App


def own_topics(app: App) -> list[str]:
    """List the topics that `delete` would remove.

    Topics are taken for an app's only beside a manifest, or if hardly any is missing, since
    another program may have an `orders-errors` too.
    """
    existing = app.admin.describe(map(app.topic, ROLES))
    if not app.manifest() and len(existing) < len(ROLES) - 1:
        raise StateError(f"the cluster has no app called {app.name}")
    return sorted(existing)


def delete(app: App) -> None:
    """Delete the group and the topics. If that is cut short, it can be done again."""
    app.admin.delete_group(app.name)  # The broker refuses this if a worker has just joined.
    app.admin.delete(app.topic(role) for role in ROLES if role != "config")
    app.admin.delete([app.topic("config")])
