"""`merge`: add stored models together, and rename or join their classes."""

import logging
from collections.abc import Hashable, Sequence

import click

from stream_nb.cli.console import describe_counts
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import SettingsError
from stream_nb.messages import class_key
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
    from stream_nb.state import snapshot

    states = [snapshot.load(path) for path in paths]
    if renames:
        classes = [loading.restore(state).classes for state in states]
        new_names = _new_names(renames, [label for labels in classes for label in labels])
        states = [
            loading.renamed(state, {c: new_names[c] for c in labels if c in new_names})
            for state, labels in zip(states, classes, strict=True)
        ]
    merged = loading.restore(states[0])
    for path, state in zip(paths[1:], states[1:], strict=True):
        try:
            merged.merge(loading.restore(state))
        except SettingsError as error:
            raise SettingsError(f"{path} cannot be added to {paths[0]}: {error}") from None
    decisions = loading.stored_decisions(states[0])
    snapshot.save(target, loading.with_decisions(merged.state(), decisions))
    log.info("Wrote %s: %s.", target, describe_counts(merged.class_counts))


def _new_names(renames: Sequence[str], classes: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """The new label of each renamed class. Names match as labels do, whatever their case."""
    from stream_nb.serde.values import clean_label

    by_key = {class_key(label): label for label in reversed(classes)}
    wanted: dict[str, str] = {}
    for rename in renames:
        # A class may have = in its name.
        splits = [(rename[:i], rename[i + 1 :]) for i, sign in enumerate(rename) if sign == "="]
        pairs = [(class_key(old), clean_label(new)) for old, new in splits]
        old, new = next((pair for pair in pairs if pair[0] in by_key), ("", None))
        if not new:
            names = ", ".join(repr(str(label)) for label in by_key.values())
            raise SettingsError(f"--rename {rename}: give OLD=NEW, where OLD is one of {names}")
        if wanted.setdefault(old, new) != new:
            raise SettingsError(f"--rename: {by_key[old]!r} cannot have two new names")
    labels = {key: label for key, label in by_key.items() if key not in wanted}
    return {
        label: labels.setdefault(class_key(new), new)
        for label in classes
        if (new := wanted.get(class_key(label)))
    }
