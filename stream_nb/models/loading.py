"""Making the right model for some settings, and restoring the one that a packet holds."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

from msgspec.structs import replace

from stream_nb.errors import SettingsError
from stream_nb.messages import class_key
from stream_nb.models.adapters import CountsModel, TextModel
from stream_nb.models.counting import stored
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.protocol import Model
from stream_nb.models.tabular.base import TabularModel
from stream_nb.models.tabular.categorical import Categorical, OneDependence
from stream_nb.models.tabular.gaussian import Correlated, Independent
from stream_nb.settings import DecisionSettings, InputSettings, ModelSettings
from stream_nb.settings.base import declared
from stream_nb.state.packet import Packet, validating

TABULAR: dict[str, type[TabularModel[Any]]] = {
    "gaussian": Independent,
    "multivariate-gaussian": Correlated,
    "categorical": Categorical,
    "aode": OneDependence,
}


def create(settings: ModelSettings) -> Model[Any]:
    """An empty model. The variants that can take either texts or rows of counts take texts."""
    if kind := TABULAR.get(settings.variant):
        _refuse_ignored(settings, kind.SETTINGS)
        return kind(settings)
    return TextModel(CountingModel(settings))


def create_for_counts(settings: ModelSettings, true_threshold: float = 0.0) -> CountsModel:
    """An empty model that takes rows of counts."""
    _refuse_ignored(settings, CountsModel.SETTINGS)
    return CountsModel(CountingModel(settings), true_threshold)


def restore(state: Packet, settings: ModelSettings | None = None) -> Model[Any]:
    """The model that a packet holds.

    `settings` replace the stored ones. They may change how it scores, but not what it counts.
    """
    settings = stored.settings_of(state, settings or stored_settings(state))
    if kind := TABULAR.get(settings.variant):
        _refuse_ignored(settings, kind.SETTINGS)
        return kind.from_state(state, settings)
    counters = CountingModel.from_state(state, settings)
    return CountsModel.restored(counters, state) if takes_rows(state) else TextModel(counters)


def takes_rows(state: Packet) -> bool:
    """Whether a packet's model takes rows, rather than texts."""
    return bool(state.meta.get("takes_dicts"))


def stored_settings(state: Packet) -> ModelSettings:
    """The settings that a packet's model was saved with."""
    settings = stored.settings_of(state)
    with validating():  # A classifier from Python has its `text_fields` among its keywords.
        text = InputSettings.pick(dict(state.meta.get("keywords", {}))).text_field
    return replace(settings, columns=settings.columns | {"text": text}) if text else settings


def stored_decisions(state: Packet) -> DecisionSettings:
    """The decisions that were saved with a packet's model, or the defaults."""
    with validating():
        return DecisionSettings.pick(dict(state.meta.get("keywords", {})))


def with_decisions(state: Packet, decisions: DecisionSettings) -> Packet:
    """A model's state, with the decisions that are to be saved with it."""
    keywords = {**state.meta.get("keywords", {}), **decisions.as_dict()}
    return Packet({**state.meta, "keywords": keywords}, state.arrays)


def renamed(state: Packet, new_names: Mapping[Hashable, Hashable]) -> Packet:
    """A model's state with some classes renamed, all at once, in its settings and decisions too.

    Classes that end with one name are joined. Their priors add up, and where both have a threshold
    or a loss, that of the class which already had the name stays.
    """
    spelled = {class_key(old): str(new) for old, new in new_names.items()}

    def new_name(name: str) -> str:
        return spelled.get(class_key(name), name)

    def rekeyed(by_class: Mapping[str, Any]) -> dict[str, Any]:
        renamed_first = sorted(by_class, key=lambda name: class_key(name) not in spelled)
        return {new_name(name): by_class[name] for name in renamed_first}

    settings = stored_settings(state)
    model = restore(state, replace(settings, priors={}, classes=()))
    model.rename(new_names)
    priors = defaultdict[str, float](float)
    for name, prior in settings.priors.items():
        priors[new_name(name)] += prior
    classes = tuple(dict.fromkeys(map(new_name, settings.classes)))
    model = restore(model.state(), replace(settings, priors=dict(priors), classes=classes))

    decisions = stored_decisions(state)
    loss = {true: rekeyed(by_said) for true, by_said in rekeyed(decisions.loss).items()}
    decisions = replace(decisions, threshold=rekeyed(decisions.threshold), loss=loss)
    return with_decisions(model.state(), decisions)


def _refuse_ignored(settings: ModelSettings, used: frozenset[str]) -> None:
    for setting in declared(ModelSettings):
        is_changed = getattr(settings, setting.name) != setting.default
        if is_changed and setting.name not in used and not setting.hidden:
            raise SettingsError(f"{settings.variant} has no setting {setting.name}: leave it out")
