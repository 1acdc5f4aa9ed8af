"""What every model offers, whether it takes texts or rows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar

from stream_nb.jit.types import Floats
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import Packet

Row = Mapping[Any, Any]
"""Named values: numbers, categories or counts, as the variant needs."""

Input_contra = TypeVar("Input_contra", contravariant=True)


class Model(Protocol[Input_contra]):
    """A classifier that learns one input at a time. Use it from one thread at a time.

    An input or a label that cannot be used raises `InputError`, and leaves the model as it was.
    """

    @property
    def settings(self) -> ModelSettings: ...

    @property
    def takes_rows(self) -> bool:
        """Whether an input is a `Row`, rather than a text."""

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The labels, in the order in which they were first learned."""

    @property
    def class_counts(self) -> dict[Hashable, int]:
        """How many inputs have been learned, by class."""

    @property
    def tokens(self) -> int:
        """The size of the vocabulary."""

    @property
    def nbytes(self) -> int:
        """The memory that this model holds, without what all models share."""

    def class_priors(self) -> list[float]:
        """P(class), for each of `classes`."""

    def knows(self, name: Hashable) -> bool:
        """False if a row's value of this name can be no evidence, since none was ever learned."""

    def check(self, x: Input_contra) -> None:
        """Raise if this input would have a batch refused."""

    def predict_one(self, x: Input_contra) -> list[float]:
        """The probability of each of `classes`."""

    def learn_one(self, x: Input_contra, label: Hashable, w: float = 1.0) -> float:
        """Learn an input `w` times over, and return what unlearning it would need."""

    def run_batch(
        self, xs: Sequence[Input_contra], labels: Sequence[Hashable], action: int
    ) -> Floats:
        """PREDICT, LEARN or both, for each input in turn. One labelled None is not learned.

        The columns of the probabilities follow `classes` as it stands after the call.
        """

    def merge(self, other: Self) -> None:
        """Add what another model of the same kind and features has learned."""

    def rename(self, new_names: Mapping[Hashable, Hashable]) -> None:
        """Give some classes other labels. Classes that end with one label are joined."""

    def digest(self) -> str:
        """A hash that is equal for equal counters, whatever order they were learned in."""

    def state(self) -> Packet:
        """A copy of all that `loading.restore` needs."""
