"""The server's side of the dashboard: its figures, and labels for its unsure messages."""

import time
from typing import TypeVar

import msgspec
import orjson

from stream_nb.http.guard import Refusal
from stream_nb.http.intake import Failure, Intake
from stream_nb.http.learning import Learner
from stream_nb.http.predicting import Predictor
from stream_nb.http.stats import StreamStats


class _AboutRow(msgspec.Struct):
    row: str


class _LabelForRow(_AboutRow):
    label: str | None


_Body = TypeVar("_Body", bound=_AboutRow)


class Dashboard:
    """Answers the dashboard's calls. Each may take a while, so none belongs on the event loop."""

    def __init__(
        self,
        stats: StreamStats,
        intake: Intake,
        predictor: Predictor,
        learner: Learner,
        *,
        keeps_text: bool,
    ) -> None:
        self._keeps_text = keeps_text
        self._stats = stats
        self._intake = intake
        self._predictor = predictor
        self._learner = learner

    def status(self, held: list[str], can_teach: bool) -> bytes:
        """Return all that the page shows. `held` names the rows that someone is working on."""
        stats = self._stats
        readings = stats.readings()
        names = self._intake.field_names
        model = self._intake.config.model
        status = readings._asdict() | {
            "time": time.time(),
            "by_class": [of_class._asdict() for of_class in readings.by_class],
            "class_names": [of_class.name for of_class in readings.by_class],
            "fixed_classes": model.classes,
            "history": list(stats.history),
            "alerts": [alert._asdict() for alert in list(stats.drift.alerts)],
            "disputes": stats.disputes(),
            "unsure": [row.as_json() for row in stats.unsure.rows(held)],
            "unsure_kept": len(stats.unsure),
            "keeps_text": self._keeps_text,
            "mail": model.mail,
            "fields": names._asdict() | {"text": names.texts[0]},
            "can_teach": can_teach,
        }
        return msgspec.json.encode(status)

    def explain(self, body: bytes) -> bytes:
        """Say why the live model gives a row the verdict that it does."""
        row = self._stats.unsure.listed(_parse(body, _AboutRow).row)
        return msgspec.json.encode(self._predictor.explanation(row.content))

    def label(self, body: bytes) -> bytes | Failure:
        """Send a late label for a row, provided that its id still names the message shown."""
        request = _parse(body, _LabelForRow)
        row = self._stats.unsure.listed(request.row)
        names = self._intake.field_names
        late_label = {names.id: row.id, names.label: request.label}
        if names.tenant and row.tenant is not None:
            late_label[names.tenant] = row.tenant
        (reply,) = self._learner.learn([[orjson.dumps(late_label)]], row)
        if not isinstance(reply, Failure):
            row.is_labelled = request.label is not None
        return reply


def _parse(body: bytes, kind: type[_Body]) -> _Body:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body cannot be read: {error}") from None
