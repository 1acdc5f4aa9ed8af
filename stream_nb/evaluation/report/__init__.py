"""One self-contained page about an evaluation."""

from importlib.resources import files
from pathlib import Path

import jinja2

from stream_nb.errors import InputError
from stream_nb.evaluation import metrics, sentences, tables
from stream_nb.evaluation.dataset import Dataset
from stream_nb.evaluation.report import charts, direction
from stream_nb.evaluation.report.evidence import find_evidence
from stream_nb.evaluation.results import Evaluation
from stream_nb.evaluation.trial import Trial

_MOST_CLASSES = 24


def write_report(path: Path, evaluation: Evaluation, dataset: Dataset, replay: Trial) -> None:
    """Write the page. `replay` is the first model's first trial once more, not yet run."""
    classes = _classes_to_show(evaluation)
    setup = evaluation.setup
    rises = [] if setup.is_held_out else metrics.drifts(evaluation.runs[0].outcomes)
    drifts = [setup.archive + rise for rise in rises]
    template = jinja2.Template(
        files(__name__).joinpath("page.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=direction.as_html,
    )
    page = template.render(
        evaluation=evaluation,
        as_html=direction.as_html,
        tables=tables,
        sentences=sentences,
        many_classes=len(evaluation.names) > charts.FEW_CLASSES,
        classes_shown=len(classes),
        drifts=[f"{drift:,}" for drift in drifts],
        charts=charts.draw_all(evaluation, drifts, classes),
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
