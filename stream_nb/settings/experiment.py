"""The settings of `evaluate`."""

from typing import Annotated

from msgspec import Meta

from stream_nb.errors import SettingsError
from stream_nb.settings.base import Settings, Share, about

MessageCount = Annotated[int, Meta(ge=0, le=2**40)]


class ExperimentSettings(Settings, frozen=True):
    """Which models an experiment compares, how it teaches them, and where its figures are read."""

    compare: Annotated[
        tuple[str, ...], about("One more model, such as complement,alpha=0.1.", "MODEL")
    ] = ()
    baseline: Annotated[bool, about("Compare with river's own naive Bayes too.")] = False
    shuffle: Annotated[bool, about("Take the messages in a random order.")] = False
    label_delay: Annotated[
        MessageCount, about("Teach each label this many messages late.", "MESSAGES")
    ] = 0
    labelled_share: Annotated[Share, about("Teach only this share of labels.", "SHARE")] = 1.0
    label_noise: Annotated[Share, about("Teach this share of labels wrongly.", "SHARE")] = 0.0
    complaints: Annotated[
        Share | None,
        about("Teach only by complaints, which this share of wrong verdicts draws.", "SHARE"),
    ] = None
    false_complaints: Annotated[
        Share, about("This share of right verdicts draws a complaint too.", "SHARE")
    ] = 0.0
    archive: Annotated[
        MessageCount | None,
        about("Learn this many messages first, with their labels and unscored.", "MESSAGES"),
    ] = None
    seed: Annotated[Annotated[int, Meta(ge=0)], about("Fixes every random choice.", "N")] = 0
    seeds: Annotated[
        Annotated[int, Meta(ge=1, le=1000)],
        about("Run with this many seeds, and give means and deviations.", "N"),
    ] = 1
    positive: Annotated[
        str | None,
        about("The class to be caught: by default spam, or one of two by name or rarity.", "LABEL"),
    ] = None
    false_positive_rate: Annotated[
        Share, about("Say how much is caught at this rate of false alarms.", "SHARE")
    ] = 0.01
    precision: Annotated[
        Share, about("Find the --unsure-below that makes sure verdicts this precise.", "SHARE")
    ] = 0.95

    def __post_init__(self) -> None:
        if self.complaints is None and self.false_complaints:
            raise SettingsError("--false-complaints needs --complaints")
        if self.complaints is not None and self.corrupts_labels:
            raise SettingsError(
                "--complaints takes the place of --labelled-share and --label-noise: "
                "use --false-complaints for wrong labels"
            )

    @property
    def corrupts_labels(self) -> bool:
        """Whether some labels are withheld or changed by chance."""
        return self.labelled_share < 1 or self.label_noise > 0

    @property
    def is_random(self) -> bool:
        """Whether the seed plays a part in what a model is taught."""
        return (
            self.shuffle or self.corrupts_labels or bool(self.complaints or self.false_complaints)
        )
