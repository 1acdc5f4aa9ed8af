"""`inspect`: describe a stored model."""

import json
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from stream_nb.cli.console import describe_counts, progress
from stream_nb.cli.options import check_outputs, json_option, required, with_settings
from stream_nb.cli.verdicts import printable
from stream_nb.errors import InputError, SettingsError
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    Config,
    InputSettings,
    ModelSettings,
    ReadingConfig,
)

if TYPE_CHECKING:
    from stream_nb.models.protocol import Model
    from stream_nb.state.packet import Packet


@click.command()
@click.argument("path", required=False)
@json_option
@click.option("--model", "target", metavar="PATH", help="Also save it as a model file.")
@click.option(
    "--top-words",
    "texts",
    metavar="FILE",
    help="List each class's most telling words, as this file's texts spell them.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="How many words --top-words lists for a class.",
)
@with_settings(
    ClusterSettings,
    also={AppSettings: ("app",), InputSettings: ("format", "text_field", "encoding")},
)
def inspect(
    path: str | None, as_json: bool, target: str | None, texts: str | None, top: int, config: Config
) -> None:
    """Describe a model file, a state folder, or an app on Kafka."""
    check_outputs(config, read=[texts], written=[target])
    from stream_nb.models import loading
    from stream_nb.replay import read_model
    from stream_nb.state import snapshot

    state = read_model(path) if path else _app_state(config)
    model = loading.restore(state)
    facts = _facts(model, state)
    if texts:
        facts["top_words"] = _top_words(model, texts, top, config)
    if target:
        snapshot.save(target, state)
    if as_json:
        click.echo(json.dumps(facts, ensure_ascii=False))
    else:
        _show(facts)


def _app_state(config: Config) -> "Packet":
    required(config, "bootstrap", "app")
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.recovery.model_store import read_app
    from stream_nb.kafka.topology.app import App

    with App.open(connect(config.cluster), str(config.app.app)) as app:
        return read_app(app).state()


def _facts(model: "Model[Any]", state: "Packet") -> dict[str, Any]:
    from stream_nb.kafka.topology.checkpoint import SnapshotHeader
    from stream_nb.models import loading
    from stream_nb.models.adapters import TextModel

    autolearned = model.counters.autolearned if isinstance(model, TextModel) else {}
    facts: dict[str, Any] = {
        "variant": model.settings.variant,
        "class_counts": {str(label): count for label, count in model.class_counts.items()},
        "autolearned": {str(label): autolearned.get(label, 0) for label in model.classes},
        "tokens": model.tokens,
        "digest": model.digest(),
        "settings": model.settings.as_dict(),
        "decisions": loading.stored_decisions(state).as_dict(),
    }
    if (checkpoints := state.header(SnapshotHeader).checkpoints) is not None:
        facts["offsets"] = [checkpoint.input for checkpoint in checkpoints]
    return facts


def _top_words(
    model: "Model[Any]", path: str, count: int, config: Config
) -> dict[str, dict[str, float]]:
    from stream_nb.models.adapters import TextModel
    from stream_nb.models.top_words import top_words
    from stream_nb.sources import open_source

    if not isinstance(model, TextModel):
        raise SettingsError("--top-words is for the models that take text")
    reading = ReadingConfig(config.input, ModelSettings(mail=model.settings.mail))
    with open_source(path, reading) as source:
        if source.settings.holds_mail and not model.settings.mail:
            raise SettingsError(f"{path} holds mail, but this model takes plain text")
        decoder = source.decoder(reading)
        batches = progress(source.batches, source.name, source.progress)
        texts = (text for records in batches for text in decoder.decode(records).texts if text)
        if (first := next(texts, None)) is None:
            raise InputError(f"{path} has no text; --text-field names it")
        words = top_words(model, chain([first], texts), count)
    return {str(label): of_class for label, of_class in words.items()}


def _show(facts: dict[str, Any]) -> None:
    """A fact on each line, without the settings that are empty. Then any top words."""
    top_words = facts.pop("top_words", {})
    settings = facts.pop("settings") | facts.pop("decisions")
    facts["class_counts"] = describe_counts(facts["class_counts"])
    if any(facts["autolearned"].values()):
        facts["autolearned"] = describe_counts(facts["autolearned"])
    else:
        del facts["autolearned"]
    for name, value in (facts | {name: value for name, value in settings.items() if value}).items():
        click.echo(f"{name.replace('_', ' '):13} {value}")
    if top_words:
        click.echo("\ntop words")
    width = max(map(len, top_words), default=0)
    for label, words in sorted(top_words.items()):
        click.echo(f"  {label:{width}}  {printable(', '.join(words))}")
