"""Which of a batch's labels may become classes."""

from stream_nb.models.classes import ClassAdmission

__all__ = ["ClassAdmission"]
