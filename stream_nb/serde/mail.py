"""Records that are raw mail, whose headers serve as their other fields."""

from stream_nb.messages import Problems
from stream_nb.serde.deserializer import Columns, Values
from stream_nb.serde.paths import ABSENT
from stream_nb.serde.raw import TEXT, RawDeserializer
from stream_nb.text.mail.headers import header_value


class MailDeserializer(RawDeserializer):
    """Gives each record its bytes as `text`, and under any other name its first such header."""

    def columns(self, values: Values, names: tuple[str, ...], problems: Problems) -> Columns:
        headers = {
            name: [(header_value(mail, name) if mail else None) or ABSENT for mail in values]
            for name in names
            if name != TEXT
        }
        return {TEXT: list(values), **headers}
