"""Running an experiment: read the messages once, and take every model and seed through them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from stream_nb.errors import InputError, SettingsError
from stream_nb.estimators.base import named_classes
from stream_nb.evaluation.candidates import Candidate, baseline, line_up
from stream_nb.evaluation.dataset import Dataset
from stream_nb.evaluation.positive import usual_positive
from stream_nb.evaluation.reading import OnRejection, Part, SourceReader, parts_of_pairs
from stream_nb.evaluation.results import Evaluation, Run, Setup
from stream_nb.evaluation.teaching import LabelSchedule
from stream_nb.evaluation.trial import Trial
from stream_nb.messages import class_key, lookalikes
from stream_nb.models import loading
from stream_nb.runtime.wiring import with_saved_settings
from stream_nb.settings import Config
from stream_nb.sources import Source, open_source, with_mail
from stream_nb.sources.columns import listed
from stream_nb.state.files import portable
from stream_nb.state.packet import Packet

_INPUTS_NAMED = 3


class Experiment:
    """What to compare, and how to teach it.

    With `saved`, the models start from that state, which the user knows as `saved_name`. They are
    then taught no label but complaints, and those of any archive.
    `classifiers` are more models, from Python. `report` is a page to write.
    """

    def __init__(
        self,
        config: Config,
        saved: Packet | None = None,
        classifiers: Sequence[Any] = (),
        report: Path | None = None,
        saved_name: str = "",
    ) -> None:
        settings = config.experiment
        if saved:
            config = with_saved_settings(config, saved)
            if settings.corrupts_labels or (settings.label_delay and settings.complaints is None):
                raise SettingsError(
                    "--model is taught no labels, so none can be late, rare or wrong"
                )
        self.config = config
        self.takes_rows = line_up(config, saved, classifiers)[0].takes_rows
        self._saved = saved
        self._saved_name = portable(saved_name) if saved else None
        self._classifiers = classifiers
        self._report = report

    def open(self, paths: Iterable[str], resources: ExitStack) -> list[Source]:
        """Open files as this experiment's models need them."""
        return [
            resources.enter_context(
                open_source(path, self.config.reading, features=self.takes_rows, labelled=True)
            )
            for path in paths
        ]

    def run_on_sources(
        self, sources: Sequence[Source], on_rejection: OnRejection | None = None
    ) -> Evaluation:
        """Run on opened files or tables. `on_rejection` is given the unusable records."""
        self.config = with_mail(self.config, sources)
        candidates = line_up(self.config, self._saved, self._classifiers)
        for candidate in candidates:
            candidate.check_fields(self.config.model)
        row_models = [c.make_model() for c in candidates if c.takes_rows and c.classifier is None]
        reader = SourceReader(
            self.config.reading, row_models if self.takes_rows else [], on_rejection
        )
        title = ", ".join(portable(Path(source.name).name) for source in sources[:_INPUTS_NAMED])
        if more := len(sources[_INPUTS_NAMED:]):
            title += f" and {more} more"
        with closing(self._read(reader.parts(sources, self.config.experiment.seed))) as dataset:
            return self._run(dataset, title, reader.rejected, reader.first_rejection)

    def run_on_pairs(self, pairs: Iterable[Any]) -> Evaluation:
        """Run on (message, label) pairs."""
        with closing(self._read(parts_of_pairs(pairs))) as dataset:
            return self._run(dataset, "messages from Python")

    def _read(self, parts: Iterable[Part]) -> Dataset:
        classes = loading.restore(self._saved).classes if self._saved else ()
        if len({*map(class_key, classes)}) < len(classes):
            raise SettingsError(
                f"some of these classes differ only in spelling: {classes}. "
                "Join or rename them with merge --rename"
            )
        return Dataset(parts, classes)

    def _run(
        self, dataset: Dataset, title: str, rejected: int = 0, first_rejection: str = ""
    ) -> Evaluation:
        settings = self.config.experiment
        omissions = []
        if rejected:
            omissions.append(f"unusable records: {rejected:,}; the first is {first_rejection}")
        if unused := dataset.unused - rejected:
            omissions.append(f"records passed over for lack of a label or a text: {unused:,}")
        if not len(dataset.labelled):
            hint = "--text-field and --label-field name the fields"
            raise InputError("; ".join([f"{title}: found no labelled messages", *omissions, hint]))
        if (settings.archive or 0) >= len(dataset.labelled):
            raise SettingsError(
                f"--archive leaves none of {len(dataset.labelled):,} messages to score"
            )

        seeds = range(settings.seed, settings.seed + settings.seeds)
        is_trained = self._saved is not None
        schedules = [
            LabelSchedule(dataset, settings, seed, is_trained=is_trained) for seed in seeds
        ]
        positive = self._positive(dataset)
        candidates = self._candidates(dataset)
        runs = [Run(candidate.name, candidate.config) for candidate in candidates]
        for candidate, run in zip(candidates, runs, strict=True):
            for schedule in schedules:
                trial = Trial(candidate, dataset, schedule, positive)
                run.by_seed.append(trial.run())
                run.complaints.append(trial.complaints)
                if trial.refusals and schedule is schedules[0]:
                    refused = f"labels that {run.name} refused: {len(trial.refusals):,}"
                    omissions.append(f"{refused}; the first because {trial.refusals[0]}")
        setup = Setup(
            title,
            self.config,
            self._saved_name,
            schedules[0].archive,
            schedules[0].is_held_out,
            schedules[0].is_as_recorded,
            is_sorted=not (is_trained or settings.shuffle) and dataset.is_sorted(),
        )
        warnings = [*omissions, *_doubts(setup, dataset, runs), *lookalikes(dataset.names)]
        evaluation = Evaluation(runs, dataset.names, positive, setup, warnings)
        if self._report:
            from stream_nb.evaluation.report import write_report

            replay = Trial(candidates[0], dataset, schedules[0], positive)
            write_report(self._report, evaluation, dataset, replay)
        return evaluation

    def _candidates(self, dataset: Dataset) -> list[Candidate]:
        candidates = line_up(self.config, self._saved, self._classifiers)
        if self.config.experiment.baseline:
            takes_rows = candidates[0].make_model(dataset.first_x).takes_rows
            candidates.append(baseline(self.config, dataset.first_x, takes_rows=takes_rows))
        return candidates

    def _positive(self, dataset: Dataset) -> int | None:
        """The class to be caught: the stated one, or else the usual one."""
        names = dataset.names
        stated = self.config.experiment.positive
        if stated is None:
            counts = np.bincount(dataset.truth[dataset.labelled]).tolist()
            usual = usual_positive({names[i]: count for i, count in enumerate(counts) if count})
            return None if usual is None else dataset.number_of(usual)
        if (number := dataset.number_of(stated)) is None:
            raise SettingsError(f"--positive {stated} is none of {', '.join(names[:20])}")
        return number if len(names) > 1 else None


def _doubts(setup: Setup, dataset: Dataset, runs: Sequence[Run]) -> Iterator[str]:
    """What makes the figures misleading."""
    for name in dict.fromkeys(name for run in runs for name in named_classes(run.config.decisions)):
        if dataset.number_of(name) is None:
            yield f"there is no class {name!r}, so its threshold or loss does nothing"
    settings = setup.config.experiment
    if settings.seeds > 1 and not settings.is_random:
        yield (
            "every seed takes the messages in their own order, so the deviations say nothing: "
            "add --shuffle if the order does not matter"
        )
    outcomes = runs[0].outcomes
    unforeseen = outcomes["truth"][~outcomes["foreseeable"]]
    if setup.saved and len(unforeseen):
        lacking = listed(map(dataset.names.__getitem__, np.unique(unforeseen).tolist()), 5)
        own = listed(dataset.names[: dataset.saved_classes], 5)
        yield (
            f"the model has no class {lacking}, which makes {len(unforeseen):,} of the errors. "
            f"Its classes are {own}"
        )
    if setup.is_sorted:
        yield "the messages are sorted by class, so the scores mean nothing: add --shuffle"
    elif len(dataset.names) == 1:
        yield f"every message is labelled {dataset.names[0]!r}, so the scores mean nothing"
    elif setup.saved and len(present := np.unique(outcomes["truth"])) == 1:
        name = dataset.names[present[0]]
        yield f"every message is labelled {name!r}, so the scores say nothing of other classes"
