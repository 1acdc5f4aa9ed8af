"""The settings of a model, and of the decisions that are made from its probabilities."""

import math
from typing import Annotated, Any, Literal

from msgspec import Meta

from stream_nb.errors import SettingsError
from stream_nb.settings.base import Amount, Count, Positive, Settings, Share, about

TextVariant = Literal["adaptive", "multinomial", "bernoulli", "complement"]
TabularVariant = Literal["gaussian", "categorical", "aode", "multivariate-gaussian"]

RECIPE = 3
"""The version of today's features. It goes up whenever some message's hashes change."""
_ONLY_OF_ADAPTIVE = ("tenant_field", "embedding", "embedding_field")


class ModelSettings(Settings, frozen=True):
    """What a model counts, and how it scores. They are stored with it."""

    variant: Annotated[
        Literal[TextVariant, TabularVariant], about("The model. The last four take a table's rows.")
    ] = "adaptive"
    alpha: Annotated[
        Amount, about("Smooths the likelihoods. 0 is maximum likelihood.", "NUMBER")
    ] = 1.0
    prior_alpha: Annotated[Amount, about("Smooths the class prior.", "NUMBER")] = 0.0
    priors: Annotated[
        dict[str, Share], about("A class's fixed prior, in place of its share.", "LABEL=P")
    ] = {}
    ngrams: Annotated[
        Annotated[int, Meta(ge=1, le=4)] | None,
        about("The longest run of words that is a feature: 2 for adaptive, else 1.", "N"),
    ] = None
    stop_words: Annotated[tuple[str, ...], about("A word to pass over.", "WORD")] = ()
    mail: Annotated[bool, about("Each text is a raw e-mail. --format email implies it.")] = False
    max_tokens: Annotated[
        Count | None, about("The cap on the vocabulary: by default, what fits in 1 GB.", "N")
    ] = None
    half_life: Annotated[
        Count | None, about("Forget: halve the counts every so many labels.", "MESSAGES")
    ] = None
    classes: Annotated[
        tuple[str, ...], about("A label that is taken. Any other is refused.", "LABEL")
    ] = ()
    feature_field: Annotated[
        tuple[str, ...],
        about("A field that is evidence of its own: a string, number, boolean or list.", "NAME"),
    ] = ()
    tenant_field: Annotated[
        str | None, about("The field that says whose message it is.", "NAME")
    ] = None
    embedding: Annotated[
        str | None,
        about("A sentence-embedding model in ONNX: its Hugging Face name, or a folder.", "MODEL"),
    ] = None
    embedding_digest: Annotated[
        str | None, about("A hash of the embedding model's files.", hidden=True)
    ] = None
    embedding_field: Annotated[
        str | None, about("A field that already holds the text's vector.", "NAME")
    ] = None
    recipe: Annotated[
        Count, about("The oldest version of the features that the counts may hold.", hidden=True)
    ] = RECIPE
    columns: Annotated[
        dict[str, tuple[str, ...]],
        about("Its first input's columns, under text, label, id and unused.", hidden=True),
    ] = {}

    def __post_init__(self) -> None:
        if math.fsum(self.priors.values()) > 1 + 1e-9:
            raise SettingsError("priors add up to more than 1")
        names = [*self.stop_words, *self.priors, *self.classes, *self.feature_field]
        of_adaptive = {name: getattr(self, name) or "" for name in _ONLY_OF_ADAPTIVE}
        "".join([*names, *of_adaptive.values()]).encode()  # They have to be stored.
        for name, value in of_adaptive.items():
            if value and self.variant != "adaptive":
                raise SettingsError(f"{name} needs the adaptive variant, not {self.variant}")
        if self.embedding and self.embedding_field:
            raise SettingsError("give either embedding or embedding_field, not both")
        if self.variant == "adaptive" and not 1e-9 <= self.alpha <= 1e6:
            raise SettingsError("adaptive needs alpha from 1e-9 to 1e6; multinomial takes alpha=0")

    def as_dict(self) -> dict[str, Any]:
        """The values by name, as they are stored. A model without an embedding names none."""
        values = super().as_dict().items()
        return {name: value for name, value in values if value or not name.startswith("embedding")}

    @property
    def longest_ngram(self) -> int:
        """`ngrams`, or the variant's default."""
        return self.ngrams or (2 if self.variant == "adaptive" else 1)


class DecisionSettings(Settings, frozen=True):
    """How probabilities become a verdict. They are stored with a model too."""

    loss: Annotated[
        dict[str, dict[str, Amount]],
        about("The cost of a mistake, in place of 1. The least costly label wins.", "TRUE:SAID=N"),
    ] = {}
    threshold: Annotated[
        dict[str, Positive],
        about("Say a label only if it is this many times likelier than the rest.", "LABEL=RATIO"),
    ] = {}
    unsure_below: Annotated[Share, about("A verdict less probable than this is unsure.", "P")] = 0.9
