"""Test, then train: every message is scored before its label is taught."""

from stream_nb.evaluation.experiment import evaluate
from stream_nb.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate"]
