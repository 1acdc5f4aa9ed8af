"""The settings of `evaluate`."""

from typing import Annotated

from msgspec import Meta

from stream_nb.settings.base import Settings, Share, about


class ExperimentSettings(Settings, frozen=True):
    compare: Annotated[
        tuple[str, ...], about("One more model, such as complement,alpha=0.1.", "MODEL")
    ] = ()
    baseline: Annotated[bool, about("Compare with river's own naive Bayes too.")] = False
    shuffle: Annotated[bool, about("Take the messages in a random order.")] = False
    label_delay: Annotated[
        Annotated[int, Meta(ge=0, le=2**40)],
        about("Teach each label this many messages late.", "MESSAGES"),
    ] = 0
    labelled_share: Annotated[Share, about("Teach only this share of labels.", "SHARE")] = 1.0
    label_noise: Annotated[Share, about("Teach this share of labels wrongly.", "SHARE")] = 0.0
    seed: Annotated[Annotated[int, Meta(ge=0)], about("Fixes every random choice.", "N")] = 0
    positive: Annotated[
        str | None, about("The class to be caught: by default, the rarer of two.", "LABEL")
    ] = None
    false_positive_rate: Annotated[
        Share, about("Say how much is caught at this rate of false alarms.", "SHARE")
    ] = 0.01
