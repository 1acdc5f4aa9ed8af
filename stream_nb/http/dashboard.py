"""The server's side of the dashboard: its figures, and what a moderator does there."""

import time
from typing import Annotated

import msgspec

from stream_nb.http.commanding import Commander
from stream_nb.http.guard import Refusal
from stream_nb.http.intake import Intake, parse_body
from stream_nb.http.labelling import Labeller
from stream_nb.http.learning import Learner
from stream_nb.http.predicting import Predictor
from stream_nb.http.shown import Shown
from stream_nb.http.stats import StreamStats
from stream_nb.http.typed_fields import as_learned
from stream_nb.labels.retraction import Retraction
from stream_nb.runtime.bursts import Burst
from stream_nb.serde.values import MAX_ID_LENGTH
from stream_nb.settings import Config

_MOST_HELD = 100
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]


class _AboutRow(msgspec.Struct):
    row: str


class _LabelForRow(_AboutRow):
    label: str | None
    page: _Name | None = None


class _LabelForMessage(msgspec.Struct):
    message: str
    label: str | None
    page: _Name | None = None


class _Sought(msgspec.Struct):
    id: _Name
    tenant: _Name | None = None


class _Whose(msgspec.Struct, forbid_unknown_fields=True):
    reporter: _Name | None = None
    tenant: _Name | None = None


class Dashboard:
    """Answers the dashboard's calls. Each may take a while, so none belongs on the event loop."""

    def __init__(
        self,
        config: Config,
        stats: StreamStats,
        intake: Intake,
        predictor: Predictor,
        learner: Learner,
    ) -> None:
        self._keeps_text = config.state.window_days > 0
        self._stats = stats
        self._intake = intake
        self._predictor = predictor
        self._labeller = Labeller(learner, stats.unsure)
        self._commander = Commander(config)

    def status(self, held: list[str], kind: str | None, can_teach: bool) -> bytes:
        """Return all that the page shows, with the unsure messages of one `kind`, or of both.

        `held` names the rows that someone is working on.
        """
        stats = self._stats
        readings = stats.readings()
        names = self._intake.field_names
        model = self._intake.config.model
        held = held[:_MOST_HELD]
        kinds = stats.unsure.counts()
        classes = [of_class.name for of_class in readings.by_class]
        status = readings._asdict() | {
            "time": time.time(),
            "awaits_input": stats.awaits_input,
            "by_class": [of_class._asdict() for of_class in readings.by_class],
            "class_names": classes,
            "fixed_classes": model.classes,
            "history": stats.plotted(classes),
            "alerts": [alert._asdict() for alert in list(stats.drift.alerts)],
            "disputes": stats.disputes(),
            "bursts": list(map(_without_sketch, stats.bursts.leaders())),
            "unsure": stats.unsure.rows(held, kind),
            "unsure_kept": sum(kinds.values()),
            "unsure_kinds": kinds if model.variant == "adaptive" else None,
            "gone": {name: why for name in held if (why := stats.unsure.why_gone(name))},
            "keeps_text": self._keeps_text,
            "no_window": self._commander.obstacle,
            "mail": model.mail,
            "fields": names._asdict() | {"text": names.texts[0]},
            "can_teach": can_teach,
        }
        return msgspec.json.encode(status)

    def explain_row(self, body: bytes) -> bytes:
        """Say why the live model gives a row the verdict that it does."""
        row = self._stats.unsure.listed(parse_body(body, _AboutRow).row)
        return msgspec.json.encode(self._predictor.explanation(row.content))

    def label_row(self, body: bytes) -> bytes:
        """Label the message of a row that is still on the list."""
        request = parse_body(body, _LabelForRow)
        row = self._stats.unsure.listed(request.row)
        return self._labeller.label(row.message, request.label, request.page)

    def label_message(self, body: bytes) -> bytes:
        """Label a message that was shown anywhere on the page, or undo that."""
        request = parse_body(body, _LabelForMessage)
        return self._labeller.label(Shown.decode(request.message), request.label, request.page)

    def show(self, body: bytes) -> bytes:
        """Look a message up by its id."""
        sought = parse_body(body, _Sought)
        return msgspec.json.encode(self._commander.show(sought.id, sought.tenant))

    def count_labels(self, body: bytes) -> bytes:
        """Say how many labels `retract` would take back."""
        return msgspec.json.encode({"labels": self._commander.count(_retraction(body))})

    def retract(self, body: bytes) -> bytes:
        """Have the stream take back the labels of a reporter or a tenant."""
        self._commander.give(_retraction(body))
        return b'{"status":"queued"}'

    def read_fields(self, body: bytes) -> bytes:
        """Give the feature fields that were typed into the form the types that the model knows."""
        typed = parse_body(body, dict[str, str])
        engine = self._intake.engine
        names = [name for name in self._intake.field_names.features if name in typed]
        return msgspec.json.encode({name: as_learned(engine, name, typed[name]) for name in names})


def _without_sketch(burst: Burst) -> dict[str, object]:
    fields = msgspec.structs.asdict(burst)
    del fields["sketch"]
    return fields


def _retraction(body: bytes) -> Retraction:
    whose = parse_body(body, _Whose)
    if not (whose.reporter or whose.tenant):
        raise Refusal(400, "name a reporter or a tenant")
    return Retraction(whose.reporter, whose.tenant)
