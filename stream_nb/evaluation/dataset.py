"""The labelled messages of an experiment, from files or from Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from stream_nb.errors import InputError
from stream_nb.estimators.base import Estimator
from stream_nb.evaluation.teaching import Examples
from stream_nb.messages import MAX_CLASSES, ClassNames, Records, Rejection
from stream_nb.serde.decoder import Decoder, clean_label
from stream_nb.sources import Source, interleave

_PAIRS_AT_ONCE = 10_000

Labelled = tuple[list[Any], list[str | None]]
"""Messages and their labels."""
OnRejection = Callable[[list[Rejection]], None]


class Dataset:
    """Numbers the classes, and keeps count of all that does not take part."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.records = 0
        self.rejected = 0
        self.first_rejection = ""

    def from_sources(
        self,
        sources: Sequence[Source],
        seed: int,
        feature_models: Sequence[Estimator],
        on_rejection: OnRejection | None,
    ) -> Iterator[Labelled]:
        for mix in interleave(sources, seed):
            parts = [self._decode(*part, feature_models, on_rejection) for part in mix.parts]
            yield mix.arrange([xs for xs, _ in parts]), mix.arrange([ys for _, ys in parts])

    def examples(self, batches: Iterable[Labelled], shuffle_seed: int | None) -> Iterator[Examples]:
        labelled = map(self._labelled, batches)
        classes, numbers = ClassNames(), dict[str, int]()
        for xs, labels in labelled if shuffle_seed is None else [_shuffled(labelled, shuffle_seed)]:
            truth = [numbers.setdefault(name, len(numbers)) for name in classes.resolve(labels)]
            if len(numbers) > MAX_CLASSES:
                raise InputError(f"there are over {MAX_CLASSES} classes; is --label-field right?")
            self.names[:] = numbers
            yield Examples(xs, np.array(truth, np.int64))

    def omissions(self, used: int) -> list[str]:
        found = []
        if self.rejected:
            found.append(
                f"unusable records: {self.rejected:,}; the first is {self.first_rejection}"
            )
        if unlabelled := self.records - self.rejected - used:
            found.append(f"records passed over for lack of a label or a text: {unlabelled:,}")
        return found

    def _labelled(self, batch: Labelled) -> Labelled:
        xs, labels = batch
        self.records += len(xs)
        kept = [i for i, x in enumerate(xs) if x is not None and labels[i] is not None]
        return [xs[i] for i in kept], [labels[i] for i in kept]

    def _decode(
        self,
        source: Source,
        records: Records,
        feature_models: Sequence[Estimator],
        on_rejection: OnRejection | None,
    ) -> Labelled:
        messages = Decoder(source.settings, features=bool(feature_models)).decode(records)
        for model in feature_models:  # One bad row would have a whole batch refused.
            for i, x in enumerate(messages.texts):
                try:
                    model.check_one(x or {})
                except InputError as error:
                    messages.reject(i, str(error))
        if rejections := records.rejections(messages.errors):
            first = f"{source.name}:{rejections[0].offset}: {rejections[0].error}"
            self.first_rejection = self.first_rejection or first
            self.rejected += len(rejections)
            if on_rejection:
                on_rejection([r._replace(error=f"{source.name}: {r.error}") for r in rejections])
        return messages.texts, messages.labels


def from_pairs(pairs: Iterable[tuple[Any, Any]]) -> Iterator[Labelled]:
    pairs = iter(pairs)
    while part := list(islice(pairs, _PAIRS_AT_ONCE)):
        # A data frame marks an empty label with NaN, which differs from itself.
        labels = [None if y is None or y != y else clean_label(y) for _, y in part]
        yield [x for x, _ in part], labels


def _shuffled(batches: Iterable[Labelled], seed: int) -> Labelled:
    pairs = list(chain.from_iterable(zip(*batch, strict=True) for batch in batches))
    order = np.random.default_rng(seed).permutation(len(pairs)).tolist()
    return [pairs[i][0] for i in order], [pairs[i][1] for i in order]
