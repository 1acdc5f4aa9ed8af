"""`merge`: add stored models together, and rename or join their classes."""

import logging
from collections.abc import Hashable, Sequence
from itertools import chain

import click

from stream_nb.cli.console import describe_counts
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import SettingsError
from stream_nb.messages import ClassNames
from stream_nb.settings import Config, ModelFileSettings

log = logging.getLogger(__name__)


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "--rename",
    "renames",
    multiple=True,
    metavar="OLD=NEW",
    help="Rename a class. If the new name is taken, the two are joined. Repeatable.",
)
@with_settings(ModelFileSettings)
def merge(paths: Sequence[str], renames: Sequence[str], config: Config) -> None:
    """Add models together, or rename and join classes."""
    required(config, "model")
    target = str(config.model_file.model)
    check_outputs(config, read=(), written=[target])
    from stream_nb.models import loading
    from stream_nb.replay import read_model
    from stream_nb.state import snapshot

    states = [read_model(path) for path in paths]
    first = states[0]
    if renames:
        classes = [loading.restore(state).classes for state in states]
        spelled = _spelled_alike(classes)
        new_names = _new_names(renames, list(dict.fromkeys(chain.from_iterable(spelled))))
        for i, labels in enumerate(classes):
            pairs = zip(labels, spelled[i], strict=True)
            own = {label: new_names[name] for label, name in pairs if name in new_names}
            states[i] = loading.renamed(states[i], own)
    merged = loading.restore(states[0])
    for path, state in zip(paths[1:], states[1:], strict=True):
        try:
            merged.merge(loading.restore(state))
        except SettingsError as error:
            raise SettingsError(f"{path} cannot be added to {paths[0]}: {error}") from None
    decisions = loading.stored_decisions(states[0])
    state = merged.state()
    state.meta["keywords"] = first.meta.get("keywords", {})  # Such as the fields that it reads.
    snapshot.save(target, loading.with_decisions(state, decisions))
    log.info("Wrote %s: %s.", target, describe_counts(merged.class_counts))


def _spelled_alike(models: Sequence[Sequence[Hashable]]) -> list[list[Hashable]]:
    """Each model's classes, as the first model that has them spells them."""
    spelled: list[list[Hashable]] = []
    for classes in models:
        spelled.append(ClassNames([*chain.from_iterable(spelled)]).match(classes))
    return spelled


def _new_names(renames: Sequence[str], classes: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """The new label of each renamed class. Names match as labels do, whatever their case."""
    from stream_nb.serde.values import clean_label

    names = ClassNames(classes)
    # Where a model of an earlier release has two spellings of a class, each names only itself.
    spelled = {str(label): label for label in classes}
    wanted: dict[Hashable, str] = {}
    for rename in renames:
        # A class may have = in its name.
        splits = [(rename[:i], rename[i + 1 :]) for i, sign in enumerate(rename) if sign == "="]
        pairs = [(spelled.get(old, names.find(old)), clean_label(new)) for old, new in splits]
        old, new = next((pair for pair in pairs if pair[0] in classes), ("", None))
        if not new:
            listed = ", ".join(map(repr, spelled))
            raise SettingsError(f"--rename {rename}: give OLD=NEW, where OLD is one of {listed}")
        if wanted.setdefault(old, new) != new:
            raise SettingsError(f"--rename: {old!r} cannot have two new names")
    kept = ClassNames([label for label in classes if label not in wanted])
    return {old: kept.add(new) for old, new in wanted.items()}
