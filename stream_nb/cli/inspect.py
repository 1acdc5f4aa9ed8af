"""`inspect`: describe a stored model."""

import json
from typing import TYPE_CHECKING, Any

import click

from stream_nb.cli.console import describe_counts
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    Given,
)

if TYPE_CHECKING:
    from stream_nb.state.packet import Packet


@click.command()
@click.argument("path", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--model", "target", metavar="PATH", help="Also save it as a model file.")
@with_settings(ClusterSettings, also={AppSettings: ("app",)})
def inspect(path: str | None, as_json: bool, target: str | None, given: Given) -> None:
    """Describe a model file, a state folder's newest snapshot, or an app on Kafka."""
    check_outputs(given, read=(), written=[target])
    from stream_nb.state import snapshot

    if path:
        state = snapshot.load(path)
    else:
        required(given, "bootstrap", "app")
        from stream_nb.kafka.clients import connect
        from stream_nb.kafka.recovery.model_store import read_app
        from stream_nb.kafka.topology.app import App

        client = connect(ClusterSettings.pick(given))
        with client.admin() as admin:
            state = read_app(App(given["app"], client, admin)).state()
    found = describe(state)
    if target:
        snapshot.save(target, state)
    if as_json:
        click.echo(json.dumps(found, ensure_ascii=False))
        return
    changed = {
        name: value for name, value in found.pop("settings").items() if value and name != "variant"
    }
    found |= {"class_counts": describe_counts(found["class_counts"]), **changed}
    for name, value in found.items():
        click.echo(f"{name.replace('_', ' '):14}{value}")


def describe(state: "Packet") -> dict[str, Any]:
    from stream_nb.estimators import classifier
    from stream_nb.state.packet import validating

    model = classifier.restore(state)
    found: dict[str, Any] = {
        "variant": model.settings.variant,
        "class_counts": {str(label): count for label, count in model.class_counts.items()},
        "tokens": model.tokens,
        "digest": model.digest(),
        "settings": model.settings.as_given(),
    }
    if "bookmarks" in state.meta:
        with validating():
            found["offsets"] = [bookmark["input"] for bookmark in state.meta["bookmarks"]]
    return found
