"""The commands that work on model files: `train`, `predict`, `inspect` and `merge`."""

import json
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_nb.cli.console import progress
from stream_nb.cli.inputs import for_sources, stored_model
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import InputError, SettingsError
from stream_nb.messages import lookalikes
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    DecisionSettings,
    Given,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StreamSettings,
    takes_features,
)

if TYPE_CHECKING:
    from stream_nb.container import Packet

log = logging.getLogger(__name__)


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Decides how several inputs are mixed.",
)
@with_settings(ModelFileSettings, InputSettings, ModelSettings, also={StreamSettings: ("errors",)})
def train(files: Sequence[str], seed: int, given: Given) -> None:
    """Learn from files, and write a model."""
    required(given, "model")
    from stream_nb import snapshot
    from stream_nb.files import training
    from stream_nb.files.reading import interleave, open_source

    target = Path(given["model"])
    check_outputs(given, read=files, written=(target, given.get("errors")))
    features = takes_features(given)
    with ExitStack() as opened:
        reading = InputSettings.pick(given)
        sources = [
            opened.enter_context(open_source(path, reading, features=features, labelled=True))
            for path in files
        ]
        mixes = progress(interleave(sources, seed), "Learning", sources[0].progress)
        given = for_sources(given, sources)
        if features:
            state = training.learn_features(mixes, given)
        else:
            state = training.learn_text(mixes, given, [source.name for source in sources])
    if not state.meta["classes"]:
        raise InputError(
            "found no labelled message that could be learned. Any error records say why; "
            "--text-field and --label-field name the fields"
        )
    snapshot.save(target, state)
    for warning in lookalikes(state.meta["classes"]):
        log.warning("Warning: %s.", warning)
    learned = zip(state.meta["classes"], state.arrays["learned"].tolist(), strict=True)
    log.info("Wrote %s: %s.", target, _counts(dict(learned)))


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@with_settings(
    ModelFileSettings,
    OutputSettings,
    InputSettings,
    DecisionSettings,
    also={ModelSettings: ("alpha", "prior_alpha", "priors"), StreamSettings: ("errors",)},
)
def predict(texts: Sequence[str], given: Given) -> None:
    """Score texts, or standard input. Learns nothing."""
    required(given, "model")
    check_outputs(given, read=[given["model"]], written=[given.get("errors")])
    from stream_nb.files import predicting
    from stream_nb.files.sinks import Sink

    state, given = stored_model(given)
    if given.get("explain") and sys.stdout.isatty():
        from stream_nb.cli import verdicts

        predicting.predict(state, texts, given, verdicts.show)
    else:
        predicting.predict(state, texts, given, Sink(None, sys.stdout.buffer).write)


@click.command()
@click.argument("path", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--model", "target", metavar="PATH", help="Also save it as a model file.")
@with_settings(ClusterSettings, also={AppSettings: ("app",)})
def inspect(path: str | None, as_json: bool, target: str | None, given: Given) -> None:
    """Describe a model file, a state folder's newest snapshot, or an app on Kafka."""
    check_outputs(given, read=(), written=[target])
    from stream_nb import snapshot

    if path:
        state = snapshot.load(path)
    else:
        required(given, "bootstrap", "app")
        from stream_nb.kafka.app import App
        from stream_nb.kafka.clients import connect
        from stream_nb.kafka.replica import read_app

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
    found |= {"class_counts": _counts(found["class_counts"]), **changed}
    for name, value in found.items():
        click.echo(f"{name.replace('_', ' '):14}{value}")


@click.command()
@click.argument("paths", nargs=-1, required=True)
@with_settings(ModelFileSettings)
def merge(paths: Sequence[str], given: Given) -> None:
    """Add models together."""
    required(given, "model")
    check_outputs(given, read=(), written=[given["model"]])
    from stream_nb import classifier

    merged = classifier.load(paths[0])
    for path in paths[1:]:
        try:
            merged.merge(classifier.load(path))
        except SettingsError as error:
            raise SettingsError(f"{path} cannot be added to {paths[0]}: {error}") from None
    classifier.save(merged, given["model"])
    log.info("Wrote %s: %s.", given["model"], _counts(merged.class_counts))


def describe(state: "Packet") -> dict[str, Any]:
    from stream_nb import classifier
    from stream_nb.container import validating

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


def _counts(class_counts: dict[Any, int]) -> str:
    """A label that could pass for a count is quoted."""
    names = [repr(name) if name[:1] in "-0123456789" else name for name in map(str, class_counts)]
    return ", ".join(map("{:,} {}".format, class_counts.values(), names)) or "none"
