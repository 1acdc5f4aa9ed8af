"""What each key of each reply means, as JSON Schema."""

from typing import Any

from stream_nb.http.metrics import CLASS_METRICS, COUNTERS, GAUGES

Schema = dict[str, Any]


def field(kind: str | list[str], description: str) -> Schema:
    """The schema of one value."""
    return {"type": kind, "description": description}


def record(**properties: Schema) -> Schema:
    """The schema of an object with these keys."""
    return {"type": "object", "properties": properties}


def _part(description: str, **properties: Schema) -> Schema:
    return record(**properties) | {"description": description}


def _parts(description: str, **properties: Schema) -> Schema:
    return field("array", description) | {"items": record(**properties)}


_NAME = ["string", "null"]
_FIGURE = ["number", "null"]
_TIME = field("number", "In seconds since 1970.")

ID = field(["string", "integer"], "Names the message. One without an id gets a unique one.")
ERROR = record(error=field("string", "What is wrong, and the remedy."))

_EXPLANATION = _part(
    "Why the verdict is what it is. /explain always gives it, and the others with --explain.",
    label=field(_NAME, "The verdict that is explained."),
    runner_up=field(_NAME, "The class that it is set against: null until two are known."),
    log_odds=field("number", "The log odds of the two: the sum of base, words and rest."),
    base=field("number", "The part that comes from no word."),
    words=field("object", "The part of each of the weightiest words. Above 0 is for the verdict."),
    rest=field("number", "The part of all the other words."),
    tenant=field("number", "How much of log_odds comes from the tenant's own labels, if any."),
)
_ANSWER = {
    "label": field(_NAME, "The verdict: null until two classes are known."),
    "proba": field("object", "Each class's probability."),
    "unsure": field("boolean", "There is no verdict, or its probability is under --unsure-below."),
    "familiarity": field("number", "With adaptive, how much of the text is known, from 0 to 1."),
    "input": field("object", "The fields that --copy-field names, if any."),
    "explanation": _EXPLANATION,
}
PREDICTION = record(
    id=ID,
    **_ANSWER,
    partition=field("integer", "Always 0 here. A stream's answers have it too."),
    offset=field("integer", "The message's place in its request, from 0."),
)

_STATUSES = {
    "learned": "The model has the label, and it is on disk.",
    "unlearned": "The message's label has been taken back.",
    "unlabelled": "The text had no label, and can be labelled by its id.",
    "waiting": "No message has this id yet. The label is kept for one.",
    "queued": "Kafka has it. One worker will learn it, or write an error record.",
}
RECEIPT = record(
    id=ID,
    status=field("string", "What became of it. Under serve, a text also gets the keys that follow.")
    | {"oneOf": [{"const": name, "description": about} for name, about in _STATUSES.items()]},
    autolearned=field("boolean", "Present if an unlabelled text's verdict was learned on trust."),
    **_ANSWER,
)

HEALTH = record(
    alive=field("boolean", "Whether the process makes progress."),
    reason=field("string", "If it does not, the work that has stalled."),
)
READINESS = record(ready=field("boolean", "Whether the status is 200."))

_UNSURE_ROW = {
    "row": field("string", "Its name on this list."),
    "message": field("string", "What the dashboard sends back to take a label back."),
    "time": _TIME,
    "id": field("string", "The message's id."),
    "tenant": field(_NAME, "Whose message it is."),
    "fields": field("array", "Its first feature fields, as pairs of a name and a value."),
    "text": field("string", "The start of its text."),
    "kind": field("string", "close, for a close call, or unfamiliar."),
    "copies": field("integer", "The unsure near-copies that have come since."),
    "sampled": field("boolean", "Whether a flood was only sampled, so that there may be more."),
    "verdict": field(_NAME, "What the model said."),
    "likely": field("array", "The likeliest classes, as pairs of a name and a probability."),
}
STATUS = record(
    **{name: field("integer", about) for name, about in COUNTERS.items() if name != "unsure"},
    **{name: field(_FIGURE, about) for name, about in GAUGES.items() if name != "ready"},
    ready=field("boolean", "Whether /readyz says 200."),
    awaits_input=field("boolean", "Whether the stream waits for the first line of a pipe."),
    time=_TIME,
    errors=field("object", "The number of unusable records, by their reason."),
    by_class=_parts(
        "The figures of each class.",
        name=field("string", "The class."),
        **{name: field(_FIGURE, about) for name, (*_, about) in CLASS_METRICS.items()},
    ),
    class_names=field("array", "The classes that the model has."),
    fixed_classes=field("array", "Those that --classes allows, or none if any is allowed."),
    history=_parts(
        "The plots' points, one a second.",
        time=_TIME,
        rate=field("number", "Verdicts a second."),
        lag=field("integer", "As lag above."),
        error=field(_FIGURE, "As rolling_error."),
        unsure=field(_FIGURE, "As unsure_share."),
        complaints=field(_FIGURE, "Recent complaints, over recent verdicts."),
        mix=field("array", "The classes now said most, each with its share of the answers then."),
    ),
    alerts=_parts(
        "The latest drift alerts.",
        time=_TIME,
        label=field(_NAME, "The class whose share rose, or null if it was the error."),
        before=field("number", "The share before."),
        after=field("number", "The share after."),
    ),
    disputes=_part(
        "Who disputes the model the most.",
        reporters=field("object", "The number of such labels, by reporter."),
        tenants=field("object", "The same, by tenant."),
    ),
    bursts=_parts(
        "The largest bursts of complaints that give one label to near-copies of one text.",
        id=field("string", "The id of the latest such message."),
        tenant=field(_NAME, "Whose that message is."),
        label=field("string", "What the complaints say that it is."),
        complaints=field("integer", "At least so many have come."),
        since=field("string", "When the first came, in ISO 8601."),
        latest=field("string", "When the latest came."),
    ),
    unsure=_parts("The newest unsure messages that have no label.", **_UNSURE_ROW),
    unsure_kept=field("integer", "How many such rows there are."),
    unsure_kinds=field(["object", "null"], "With adaptive, that number for each kind."),
    gone=field("object", "Why each row that the page holds has left the list."),
    keeps_text=field("boolean", "Whether --window-days is above 0."),
    no_window=field(_NAME, "Why no message can be looked up, if none can."),
    mail=field("boolean", "Whether texts are raw e-mails."),
    fields=_part(
        "The names under which a message is read.",
        id=field("string", "That of its id."),
        texts=field("array", "Those of its text."),
        text=field("string", "The first of those."),
        label=field("string", "That of its label."),
        features=field("array", "Those of its feature fields."),
        tenant=field(_NAME, "That of its tenant."),
        reporter=field(_NAME, "That of its label's reporter."),
        trusted=field(_NAME, "That which marks its label as trusted."),
        embedding=field(_NAME, "That of its vector."),
    ),
    can_teach=field("boolean", "Whether this client may teach."),
)
