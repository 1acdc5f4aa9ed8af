"""One self-contained page about an evaluation."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from stream_nb.errors import InputError
from stream_nb.evaluation import metrics, tables
from stream_nb.evaluation.dataset import Dataset
from stream_nb.evaluation.report import charts
from stream_nb.evaluation.report.evidence import find_evidence
from stream_nb.evaluation.results import Evaluation
from stream_nb.evaluation.trial import Trial
from stream_nb.settings import Config, resolve

_MOST_CLASSES = 24


def write_report(
    path: Path,
    title: str,
    evaluation: Evaluation,
    dataset: Dataset,
    replay: Trial,
    config: Config,
) -> None:
    """Write the page. `replay` is the first model's first trial once more, not yet run."""
    classes = _classes_to_show(evaluation)
    is_held_out = replay.schedule.is_held_out
    drifts = [] if is_held_out else metrics.drifts(evaluation.runs[0].outcomes)
    weighs_costs = bool(config.decisions.loss or config.decisions.threshold)
    source = files(__name__).joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title,
        evaluation=evaluation,
        tables=tables,
        is_held_out=is_held_out,
        weighs_costs=weighs_costs,
        conditions=_conditions(config),
        classes_shown=len(classes),
        drifts=drifts,
        charts=charts.draw_all(evaluation, drifts, classes, with_verdicts=weighs_costs),
        evidence=find_evidence(evaluation, dataset, replay, classes),
    )
    try:
        path.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report {path}: {error.strerror}") from None


def _classes_to_show(evaluation: Evaluation) -> list[int]:
    """All classes if they are few, and else the worst and those of the largest confusions."""
    names = sorted(evaluation.names)
    if len(names) > _MOST_CLASSES:
        confused = [c[side] for c in evaluation["confusions"] for side in ("true", "said")]
        worst = [row[0] for row in tables.by_class(evaluation)[1:]]
        names = list(dict.fromkeys([*worst[: _MOST_CLASSES // 3], *confused, *worst]))[
            :_MOST_CLASSES
        ]
    return list(map(evaluation.names.index, names))


def _conditions(config: Config) -> dict[str, Any]:
    """The settings that shaped the figures and are not defaults, but for the models' own."""
    names = [*config.experiment.as_dict(), *config.decisions.as_dict(), "autolearn"]
    defaults = resolve()
    return {
        name: config.value_of(name)
        for name in names
        if name != "compare" and config.value_of(name) != defaults.value_of(name)
    }
