"""The models that an experiment compares: their names, their settings, and how each is made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from stream_nb.errors import InputError, SettingsError
from stream_nb.estimators.classifier import TextClassifier
from stream_nb.estimators.documents import MessageReader, stored_text_fields
from stream_nb.models import loading
from stream_nb.models.protocol import Model
from stream_nb.models.tabular import rows
from stream_nb.settings import Config, DecisionSettings, ModelSettings, refuse_unknown
from stream_nb.settings.base import declared
from stream_nb.state.packet import Packet

_SHARED = ("classes", "feature_field", "tenant_field")
"""The settings that all models share, since they decide how the records are read."""
_NO_EMBEDDING = {"embedding": None, "embedding_digest": None, "embedding_field": None}


@dataclass(frozen=True)
class Candidate:
    """One model of an experiment: ours, new or from `state`, or else a river `classifier`."""

    name: str
    config: Config
    state: Packet | None = None
    classifier: Any = None

    @property
    def takes_rows(self) -> bool:
        if self.state:
            return loading.takes_rows(self.state)
        return self.config.model.variant in loading.TABULAR

    def check_fields(self, read: ModelSettings) -> None:
        """Refuse a model that takes fields which are not among those that are `read`."""
        unread = _fields(self.config.model) - _fields(read)
        if unread:
            raise SettingsError(
                f"{self.name} takes the field {min(unread)!r}, but files and tables are read "
                "as the first model needs them: name the field for that one too"
            )

    def make_model(self, sample: Any = None) -> Model[Any]:
        """The model as it stands before the experiment. `sample` is one of its inputs.

        The textbook variants take either texts or dicts of counts, so the sample decides.
        """
        settings = self.config.model
        if self.state:
            return loading.restore(self.state, settings)
        if self.takes_rows or _text_fields(self.config) or not _is_numbers(sample):
            return loading.create(settings)
        if settings.variant == "adaptive":
            raise InputError(
                "adaptive takes texts, and these messages are dicts of numbers: "
                "say variant='multinomial' for counts, or variant='gaussian' for measurements"
            )
        return loading.create_for_counts(settings)


def line_up(config: Config, state: Packet | None, classifiers: Sequence[Any]) -> list[Candidate]:
    """The stated model, each change that `compare` makes to it, and then other `classifiers`.

    >>> from stream_nb.settings import resolve
    >>> line_up(resolve({"alpha": 2, "compare": ["complement,ngrams=2"]}), None, [])[1].name
    'complement, alpha=2, ngrams=2'
    """
    candidates = [Candidate(_name(config, {}), config, state)]
    for changes in map(_changes, config.experiment.compare):
        changed = _changed(config, changes)
        candidates.append(Candidate(_name(changed, changes), changed, state))
    if len({candidate.takes_rows for candidate in candidates}) > 1:
        raise SettingsError("--compare: models of text and of features cannot read one file alike")
    if state and (classifiers or config.experiment.baseline):
        raise SettingsError("--model is compared only with changes of itself, such as alpha=0.5")
    candidates += [_from_python(classifier, config) for classifier in classifiers]
    return _named_apart(candidates)


def baseline(config: Config, sample: Any, *, takes_rows: bool) -> Candidate:
    """river's own naive Bayes: `GaussianNB` on a row's numbers, and else `MultinomialNB`."""
    from river import compose, feature_extraction, naive_bayes

    if config.model.variant in loading.TABULAR:
        classifier: Any = compose.SelectType(int, float) | naive_bayes.GaussianNB()
        return Candidate("river GaussianNB", config, classifier=classifier)
    classifier = naive_bayes.MultinomialNB()
    if isinstance(sample, Mapping) and not takes_rows:
        join: Any = MessageReader(ModelSettings(), _text_fields(config)).read
        classifier = compose.FuncTransformer(join) | feature_extraction.BagOfWords() | classifier
    return Candidate("river MultinomialNB", config, classifier=classifier)


def _fields(settings: ModelSettings) -> set[str]:
    """The fields that a model takes beside the text."""
    named = (*settings.feature_field, settings.tenant_field, settings.embedding_field)
    return set(filter(None, named))


def _text_fields(config: Config) -> tuple[str, ...]:
    """The fields that hold a dict's text, or none if all of them do."""
    return MessageReader(config.model, config.input.text_field).text_fields


def _is_numbers(x: Any) -> bool:
    return (
        isinstance(x, Mapping)
        and bool(values := rows.present(x).values())
        and rows.all_numbers(values)
    )


def _from_python(classifier: Any, config: Config) -> Candidate:
    """A classifier that was passed in Python. It starts empty, whatever it has learned."""
    if not hasattr(classifier, "learn_one") or isinstance(classifier, type):
        raise SettingsError(f"compare takes strings and river classifiers, not {classifier!r}")
    if not isinstance(classifier, TextClassifier):
        return Candidate(str(classifier), config, classifier=classifier)
    state = classifier.clone().state()
    config = replace(config, model=classifier.settings, decisions=loading.stored_decisions(state))
    config = config.stating(text_field=stored_text_fields(state) or config.input.text_field)
    return Candidate(_name(config, {}), config, state)


def _changes(model: str) -> dict[str, Any]:
    """Read a value of `compare`. A part without a name is the variant."""
    stated: dict[str, list[str]] = {}
    for part in model.split(","):
        name, equals, value = part.partition("=")
        name = name.strip().replace("-", "_") if equals else "variant"
        stated.setdefault(name, []).append(value.strip() if equals else part.strip())
    settings = (*declared(ModelSettings), *declared(DecisionSettings))
    known = {setting.name: setting for setting in settings if not setting.hidden}
    refuse_unknown(stated, [*known, "autolearn"], f"--compare {model}")
    if shared := [name for name in _SHARED if name in stated]:
        raise SettingsError(f"--compare cannot change {shared[0]}: evaluate once for each value")
    changes = {
        name: known[name].from_items(items) if name in known and known[name].repeats else items[-1]
        for name, items in stated.items()
    }
    return changes | {name: None for name in _NO_EMBEDDING if changes.get(name) == ""}


def _changed(config: Config, changes: Mapping[str, Any]) -> Config:
    """Make some changes. Another variant or embedding goes without the first model's embedding."""
    if changes.get("embedding_field") and not config.model.embedding_field:
        raise SettingsError(
            "--compare cannot add an embedding_field: name it with --embedding-field, "
            "and leave it out of a second model with --compare embedding_field="
        )
    if changes.get("variant", "adaptive") != "adaptive" or changes.keys() & _NO_EMBEDDING:
        if config.model.embedding_field:  # Or else a dict's vector would be read as text.
            config = config.stating(text_field=_text_fields(config))
        config = replace(config, model=structs.replace(config.model, **_NO_EMBEDDING))
    return config.stating(**changes)


def _name(config: Config, changes: Mapping[str, Any]) -> str:
    """The variant, the model's single-valued settings that are not defaults, and all `changes`."""
    values = {
        setting.name: config.value_of(setting.name)
        for setting in declared(ModelSettings)
        if not (setting.hidden or setting.repeats)
        and config.value_of(setting.name) != setting.default
    }
    values |= {name: config.value_of(name) for name in changes if changes[name] is not None}
    values.pop("variant", None)
    parts = (f"{name}={' '.join(as_typed(value))}" for name, value in values.items())
    return ", ".join([config.model.variant, *parts])


def as_typed(value: Any) -> Iterator[str]:
    """A setting's value, as an item for each time that its flag is given.

    >>> list(as_typed({"ham": {"spam": 9.0}}))
    ['ham:spam=9']
    """
    if isinstance(value, dict):
        for key, inner in value.items():
            separator = ":" if isinstance(inner, dict) else "="
            yield from (f"{key}{separator}{item}" for item in as_typed(inner))
    elif isinstance(value, tuple):
        yield from value
    elif isinstance(value, bool):
        yield str(value).lower()
    else:
        yield f"{value:.15g}" if isinstance(value, float) else str(value)


def _named_apart(candidates: list[Candidate]) -> list[Candidate]:
    """Number the second and later candidates of one name."""
    names = [candidate.name for candidate in candidates]
    return [
        replace(candidate, name=f"{candidate.name} ({earlier + 1})")
        if (earlier := names[:i].count(candidate.name))
        else candidate
        for i, candidate in enumerate(candidates)
    ]
