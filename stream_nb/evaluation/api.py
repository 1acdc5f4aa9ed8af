"""`evaluate`, as Python calls it."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from stream_nb.errors import InputError
from stream_nb.estimators import inputs
from stream_nb.estimators.base import Estimator, as_settings
from stream_nb.estimators.documents import stored_text_fields
from stream_nb.evaluation.experiment import Experiment
from stream_nb.evaluation.results import Evaluation
from stream_nb.models.tabular.rows import is_missing
from stream_nb.replay import read_model
from stream_nb.settings import (
    DecisionSettings,
    ExperimentSettings,
    InputSettings,
    ModelSettings,
    read_config,
    refuse_unknown,
    resolve,
)
from stream_nb.settings.base import declared
from stream_nb.sources import open_rows

_GROUPS = (ModelSettings, DecisionSettings, InputSettings, ExperimentSettings)
_KEYWORDS = ["autolearn", *(s.name for group in _GROUPS for s in declared(group) if not s.hidden)]

AnyPath = str | PathLike[str]


def evaluate(
    *data: AnyPath | inputs.Batch[Any],
    model: AnyPath | Estimator[Any, Any] | None = None,
    config: AnyPath | None = None,
    report: AnyPath | None = None,
    **settings: Any,
) -> Evaluation:
    """Test, then train: score each message by a model that has seen only those before it.

    Parameters
    ----------
    *data
        Paths of files or folders, which are read as `stream-nb evaluate` reads them. Or one data
        frame or iterable of dicts, which is read as a table. Or one iterable of (message, label)
        pairs, where a message is a text, or a dict of fields, counts, numbers or categories.
    model
        A trained classifier, or the path of a saved one, to score instead on held-out messages.
        It is left as it is.
    config
        A TOML file of settings. Keywords beat it.
    report
        An HTML page to write, with curves, confusions and the worst mistakes.
    **settings
        The keywords of `TextClassifier`, and the flags of `stream-nb evaluate`, such as `shuffle`,
        `seeds`, `label_delay`, `complaints` and `autolearn`. `compare` is a list of more models:
        changes to the first, such as "complement,alpha=0.1", or any river classifiers.

    Returns
    -------
    An `Evaluation`. Whatever may make its figures misleading is raised as a warning too.

    Examples
    --------
    >>> pairs = [("win a prize", "spam"), ("lunch at noon?", "ham")] * 50
    >>> evaluate(pairs, variant="multinomial")["error_pct"]
    2.0
    """
    compare = settings.get("compare") or []
    compare = [*compare] if isinstance(compare, list | tuple) else [compare]
    if "compare" in settings:
        settings["compare"] = [item for item in compare if isinstance(item, str)]
    stated = as_settings(settings)
    if "positive" in stated:
        stated["positive"] = str(stated["positive"])
    refuse_unknown(stated, _KEYWORDS, "evaluate")
    in_file = read_config(Path(config)) if config else {}
    stated = {name: in_file[name] for name in _KEYWORDS if name in in_file} | stated

    saved = None
    if model is not None:
        saved = model.state() if isinstance(model, Estimator) else read_model(model)
        stated.setdefault("text_field", stored_text_fields(saved))
    experiment = Experiment(
        resolve(stated, where="evaluate"),
        saved,
        classifiers=[item for item in compare if not isinstance(item, str)],
        report=Path(report) if report else None,
        saved_name=fspath(model) if isinstance(model, str | PathLike) else "the given classifier",
    )
    evaluation = _run(experiment, data)
    for warning in evaluation.warnings:
        warnings.warn(warning, stacklevel=2)
    return evaluation


def _run(experiment: Experiment, data: tuple[Any, ...]) -> Evaluation:
    if data and all(isinstance(item, str | PathLike) for item in data):
        with ExitStack() as resources:
            return experiment.run_on_sources(experiment.open(map(fspath, data), resources))
    collection = data[0] if len(data) == 1 else None
    if inputs.is_frame(collection):
        collection = inputs.as_list(collection)
    if isinstance(collection, Mapping) or not isinstance(collection, Iterable):
        raise InputError("evaluate takes paths, or one frame or iterable of dicts or of pairs")
    items = iter(collection)
    first = list(islice(items, 1))
    if not first or not isinstance(first[0], Mapping):
        return experiment.run_on_pairs(chain(first, items))
    rows = map(_plain_row, chain(first, items))
    config = experiment.config.reading
    source = open_rows("table", rows, config, features=experiment.takes_rows, labelled=True)
    return experiment.run_on_sources([source])


def _plain_row(row: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: None if is_missing(cell) else inputs.plain(cell) for name, cell in row.items()}
