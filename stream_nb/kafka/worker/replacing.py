"""One app taking over from another, so that each message is answered by just one of them.

A worker of either app may be frozen rather than stopped. So the order matters:

1. Each app's manifest is given the other's name. A worker reads that whenever it is assigned
   partitions, and stops if it is news.
2. Both groups are seen to be empty. The broker now refuses the offsets of any earlier member.
3. The transactions whose offsets the broker had already taken are waited for.
4. The old app's journal then says how far it has answered, and that is final.
"""

import logging
import time
from collections.abc import Mapping

from stream_nb.errors import SettingsError, StateError
from stream_nb.kafka.clients import Membership, Unavailable
from stream_nb.kafka.recovery.model_store import read_app
from stream_nb.kafka.topology.app import App, Topology
from stream_nb.kafka.topology.manifest import Manifest

log = logging.getLogger(__name__)


def replace(app: App, manifest: Manifest, other: App, session_timeout: float) -> Manifest:
    """Retire `other` and note how far it has answered, unless that has been done."""
    if other.name == app.name:
        raise SettingsError("--replace names the app that this one takes over from, not itself")
    if (manifest.replaces is not None or other.name == manifest.follows) and not other.manifest():
        return manifest  # It has been deleted since.
    other_id = other.existing_manifest().id

    def is_done(own: Manifest) -> bool:
        return own.replaces == other_id and own.replaced_by != other.name

    if is_done(manifest):
        return manifest
    input_ids = {name: manifest.topic_ids[name] for name in manifest.inputs}
    check_shares_input(other, input_ids, "--replace")
    try:
        check_replaceable(app, other, session_timeout)
        _handover_offsets(app, other, session_timeout)  # A refusal leaves the other free to run.
        manifest = app.amend(manifest, follows=other.name)
        other.amend(other.existing_manifest(), replaced_by=app.name)
        other.check_stopped(session_timeout)
        answered = _handover_offsets(app, other, session_timeout)
    except StateError:
        manifest = app.existing_manifest()
        if is_done(manifest):  # A worker that started with this one was quicker.
            return manifest
        raise
    log.info("Replacing %s, which has answered up to the offsets %s.", other.name, answered)
    return app.amend(manifest, replaces=other_id, answered_before=answered, replaced_by=None)


def check_replaceable(app: App, other: App, session_timeout: float) -> None:
    """Refuse to take over from an app that runs, or whose work a third app has taken over."""
    successor = other.existing_manifest().replaced_by
    if successor and successor != app.name and app.named(successor).manifest():
        raise StateError(f"the app {other.name} was replaced by {successor}: name that one instead")
    other.check_stopped(session_timeout)


def check_shares_input(other: App, inputs: Mapping[str, str], option: str) -> None:
    """Refuse to go by the offsets of an app that read other topics. `option` has named it.

    `inputs` has the id of each of this app's. Either app may read some that the other does not.
    """
    manifest = other.existing_manifest()
    shared = inputs.keys() & manifest.inputs
    for name in shared or inputs:
        if not shared or manifest.topic_ids[name] != inputs[name]:
            raise SettingsError(f"{option} {other.name}: that app did not read this topic {name}")
    for name in sorted(set(manifest.inputs) - shared):
        log.warning("The app %s reads %s too, which this app leaves unanswered.", other.name, name)


def _handover_offsets(app: App, other: App, session_timeout: float) -> list[int]:
    """Where `other` stopped. `app` cannot answer again what it has read, so it must be behind."""
    app.check_stopped(session_timeout)
    for stopped in (other, app):
        _await_transactions(stopped, session_timeout)
    answered = read_app(other).answered_before()
    shared = {topic for topic, _ in answered}
    read = read_app(app).read_before()
    for (topic, partition), offset in read.items():
        if topic in shared and offset > answered.get((topic, partition), 0):
            raise StateError(
                f"{app.name} has read further than {other.name} in partition {partition} of "
                f"{topic}, so some messages would get no answer. Run {other.name} with "
                "--until-end first"
            )
    return [answered.get(place, 0) for place in read]


def _await_transactions(app: App, session_timeout: float) -> None:
    """Wait until no open transaction holds offsets of an app's group.

    The journal cannot tell, since a frozen worker may have sent its offsets and not yet its entry.
    """
    topology = Topology.seen_from_outside(app)
    deadline = time.monotonic() + 4 * session_timeout
    terms = Membership(
        app.name, app.topic("onlooker"), topology.inputs, session_timeout, 4 * session_timeout
    )
    with app.client.group_consumer(terms) as onlooker:  # It never polls, and so never joins.
        while onlooker.committed(topology.places) is None:
            if time.monotonic() > deadline:
                raise Unavailable(f"a worker of {app.name} has left a transaction open")
