"""One self-contained page about an evaluation."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from stream_nb.errors import InputError
from stream_nb.evaluation import metrics
from stream_nb.evaluation.report import charts
from stream_nb.evaluation.report.evidence import find_evidence
from stream_nb.evaluation.results import Evaluation
from stream_nb.evaluation.teaching import Lesson
from stream_nb.settings import ExperimentSettings, Given

_MOST_CLASSES = 24


def write_report(
    path: Path, title: str, evaluation: Evaluation, lessons: Sequence[Lesson], given: Given
) -> None:
    commonest = (-evaluation.counts).argsort(kind="stable")[:_MOST_CLASSES].tolist()
    commonest.sort(key=evaluation.names.__getitem__)
    drifts = metrics.drifts(evaluation.runs[0].outcomes)
    defaults = ExperimentSettings(compare=evaluation.settings.compare).as_given()
    stated = evaluation.settings.as_given().items()
    source = files(__name__).joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title,
        evaluation=evaluation,
        conditions={name: value for name, value in stated if value != defaults[name]},
        classes_shown=len(commonest),
        drifts=drifts,
        charts=charts.draw_all(evaluation, drifts, commonest),
        evidence=find_evidence(evaluation, lessons, given, commonest),
    )
    try:
        path.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report {path}: {error.strerror}") from None
