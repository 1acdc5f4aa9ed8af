"""The errors that users are meant to read. Each message names a cause and a remedy."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """Why a record was rejected, as a code for programs: in error records, metrics and `status`."""

    MALFORMED = "malformed"
    """Its bytes are not in the stream's format."""
    NO_TEXT = "no_text"
    BAD_FIELD = "bad_field"
    """A field has the wrong type, or a value that cannot be used."""
    TOO_LARGE = "too_large"
    ANSWER_TOO_LARGE = "answer_too_large"
    """Its answer does not fit the output topic. Any label of it was learned."""
    CLASS_REFUSED = "class_refused"
    """Its label cannot become a class."""
    LABEL_EXPIRED = "label_expired"
    """It is a late label whose message is not kept, or never came."""
    POISON = "poison"
    """Reading it has ended the process twice, and failed again when it was tried alone."""
    OTHER = "other"


class Problem(NamedTuple):
    """Why a record cannot be used: a code, and words for people."""

    reason: Reason
    words: str


class StreamNBError(Exception):
    """A failure that the command line prints in one line, without a traceback."""


class SettingsError(StreamNBError, ValueError):
    """A setting is unknown, out of range, or at odds with a stored model."""


class InputError(StreamNBError, ValueError):
    """A message, label or file cannot be used. On a stream, it becomes one error record."""

    def __init__(self, words: str, reason: Reason = Reason.BAD_FIELD) -> None:
        super().__init__(words)
        self.reason = reason

    @property
    def problem(self) -> Problem:
        """What the error record says."""
        return Problem(self.reason, str(self))


class RegistryUnavailable(StreamNBError):
    """The schema registry does not answer. The records are good, and are to be tried again."""


class DamagedError(StreamNBError):
    """Stored bytes fail their checksum, or do not describe what they should."""


class StateError(StreamNBError):
    """Going on would lose or double messages: an operator has to act first."""
