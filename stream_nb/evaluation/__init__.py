"""Experiments: every message is scored before its label is taught."""

from stream_nb.evaluation.api import evaluate
from stream_nb.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate"]
