"""The errors that users are meant to read. Each message names a cause and a remedy."""


class StreamNBError(Exception):
    """A failure that the command line prints in one line, without a traceback."""


class SettingsError(StreamNBError, ValueError):
    """A setting is unknown, out of range, or at odds with a stored model."""


class InputError(StreamNBError, ValueError):
    """A message, label or file cannot be used."""


class DamagedError(StreamNBError):
    """Stored bytes fail their checksum, or do not describe what they should."""


class StateError(StreamNBError):
    """Going on would lose or double messages: an operator has to act first."""
