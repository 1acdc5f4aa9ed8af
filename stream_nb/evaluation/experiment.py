"""Run an experiment: one pass over the messages, with every model side by side."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from stream_nb.errors import InputError
from stream_nb.estimators.classifier import create
from stream_nb.evaluation.baseline import RiverBaseline
from stream_nb.evaluation.contenders import Candidate, line_up
from stream_nb.evaluation.dataset import Dataset, Labelled, OnRejection, from_pairs
from stream_nb.evaluation.results import Evaluation
from stream_nb.evaluation.teaching import LabelSchedule
from stream_nb.settings import (
    DecisionSettings,
    ExperimentSettings,
    Given,
    InputSettings,
    ModelSettings,
    read_config,
    refuse_unknown,
    takes_features,
)
from stream_nb.sources import Source, open_source, with_mail

_GROUPS = (ModelSettings, DecisionSettings, InputSettings, ExperimentSettings)

AnyPath = str | PathLike[str]


def evaluate(
    *data: AnyPath | Iterable[tuple[Any, Any]],
    config: AnyPath | None = None,
    report: AnyPath | None = None,
    **settings: Any,
) -> Evaluation:
    """Test, then train, on files or on one iterable of (message, label) pairs.

    Keywords are the flags' names, and beat those in the TOML file `config`.

    >>> pairs = [("win a prize", "spam"), ("lunch at noon?", "ham")] * 50
    >>> evaluate(pairs, variant="multinomial")["error_pct"]
    2.0
    """
    known = [name for group in _GROUPS for name in group.__struct_fields__]
    refuse_unknown(settings, known, "evaluate")
    table = read_config(Path(config)) if config else {}
    given = {name: table[name] for name in known if name in table} | settings
    paths = [fspath(item) for item in data if isinstance(item, str | PathLike)]
    if len(data) == 1 and not isinstance(data[0], str | PathLike):
        return _run(Dataset(), from_pairs(data[0]), given, report, "messages from Python")
    if not paths or len(paths) < len(data):
        raise InputError("evaluate takes paths, or one iterable of (message, label) pairs")
    with ExitStack() as stack:
        return evaluate_sources(open_sources(paths, given, stack), given, report)


def open_sources(paths: Sequence[str], given: Given, stack: ExitStack) -> list[Source]:
    settings, features = InputSettings.pick(given), takes_features(given)
    return [
        stack.enter_context(open_source(path, settings, features=features, labelled=True))
        for path in paths
    ]


def evaluate_sources(
    sources: Sequence[Source],
    given: Given,
    report: AnyPath | None = None,
    on_rejection: OnRejection | None = None,
) -> Evaluation:
    given = with_mail(given, sources)
    feature_models = [create(entry) for _, entry in line_up(given) if takes_features(entry)]
    dataset, seed = Dataset(), ExperimentSettings.pick(given).seed
    batches = dataset.from_sources(sources, seed, feature_models, on_rejection)
    title = ", ".join(Path(source.name).name for source in sources)
    return _run(dataset, batches, given, report, title)


def _run(
    dataset: Dataset, batches: Iterable[Labelled], given: Given, report: AnyPath | None, title: str
) -> Evaluation:
    settings = ExperimentSettings.pick(given)
    contenders = [Candidate(name, create(entry), entry) for name, entry in line_up(given)]
    if settings.baseline:
        baseline = RiverBaseline(features=takes_features(given))
        contenders.append(Candidate(baseline.name, baseline, given))

    examples = dataset.examples(batches, settings.seed if settings.shuffle else None)
    messages, lessons = 0, []
    for lesson in LabelSchedule(settings).lessons(examples):
        for contender in contenders:
            contender.take(lesson, dataset.names)
        messages += len(lesson.tests)
        if report:
            lessons.append(lesson)

    omissions = dataset.omissions(messages)
    if not messages:
        hint = "--text-field and --label-field name the fields"
        raise InputError("; ".join([f"{title}: found no labelled messages", *omissions, hint]))
    evaluation = Evaluation(contenders, dataset.names, settings, omissions)
    if report:
        from stream_nb.evaluation.report import write_report

        write_report(Path(report), title, evaluation, lessons, given)
    return evaluation
