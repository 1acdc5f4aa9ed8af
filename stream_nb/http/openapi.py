"""The OpenAPI document, under the field names that this server reads."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from stream_nb.http import replies
from stream_nb.http.intake import MAX_MESSAGES, FieldNames
from stream_nb.http.replies import ERROR, Schema, field

_TEXT = field("string", "The text or, for a model of mail, a raw e-mail.")
_FEATURE = field(["string", "number", "boolean", "array"], "Evidence of its own.")
_VECTOR = field("array", "The numbers of the text's embedding. It may be left out.")
_TENANT = field(["string", "integer"], "Whose message it is.")
_LABEL = field(
    ["string", "integer", "null"],
    "The true class. A new name makes a new class, unless --classes forbids it. Without a text it "
    "labels an earlier message, and null unlearns.",
)
_REPORTER = field(["string", "integer"], "Who gave the label.")
_TRUSTED = field("boolean", "Whether the label is believed in full.")


def document(
    routes: Mapping[tuple[str, str], tuple[str, bool]], names: FieldNames, label: str | None
) -> dict[str, Any]:
    """Describe `routes`, which gives by method and path a description, and if a token is needed.

    The example of /learn teaches `label`, or with None, nothing.
    """
    message = _message(names)
    details = {
        "/predict": _posting(message, replies.PREDICTION, takes_arrays=True),
        "/learn": _posting(_labelled(message, names, label), replies.RECEIPT, takes_arrays=True),
        "/explain": _posting(message, replies.PREDICTION, takes_arrays=False),
        "/healthz": _probe(replies.HEALTH, "It makes progress.", "It has stalled."),
        "/readyz": _probe(replies.READINESS, "It is ready.", "It is not answering its input."),
        "/metrics": {"responses": {"200": {"description": "Text, with a HELP line a metric."}}},
        "/status": {"responses": {"200": _body(replies.STATUS, "Done.")}},
    }
    paths = {}
    for (method, path), (description, needs_token) in routes.items():
        responses = details[path]["responses"] | _refusals(method, needs_token)
        operation = details[path] | {
            "operationId": path.strip("/"),
            "description": description,
            "security": [{"token": []}] if needs_token else [],
            "responses": responses,
        }
        paths[path] = {method.lower(): operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-nb", "version": version("stream-nb")},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _message(names: FieldNames) -> Schema:
    fields = {names.id: replies.ID} | dict.fromkeys(names.texts, _TEXT)
    fields |= dict.fromkeys(names.features, _FEATURE)
    if names.embedding:
        fields[names.embedding] = _VECTOR
    example = {names.id: "example", names.texts[0]: "an example"}
    if names.tenant:
        fields[names.tenant] = _TENANT
        example[names.tenant] = "example"
    return replies.record(**fields) | {"examples": [example]}


def _labelled(message: Schema, names: FieldNames, label: str | None) -> Schema:
    more = {names.label: _LABEL, names.reporter: _REPORTER, names.trusted: _TRUSTED}
    (example,) = message["examples"]
    return message | {
        "properties": message["properties"] | {name: more[name] for name in more if name},
        "examples": [example if label is None else example | {names.label: label}],
    }


def _posting(takes: Schema, gives: Schema, *, takes_arrays: bool) -> Schema:
    responses = {
        "200": _body(_one_or_many(gives) if takes_arrays else gives, "Done."),
        "400": _body(ERROR, "The message cannot be used, or the body is not JSON."),
        "413": _body(ERROR, "The body or the array is too large. Nothing was taken."),
        "503": _body(ERROR, "Not now. Sending the same ids again does no harm."),
    }
    if takes_arrays:
        mixed = {"type": "array", "items": {"anyOf": [gives, ERROR]}}
        about = "Each bad message has an error in its place; the rest are done."
        responses["207"] = _body(mixed, about)
    request = _body(_one_or_many(takes) if takes_arrays else takes, "JSON.") | {"required": True}
    return {"requestBody": request, "responses": responses}


def _probe(gives: Schema, if_well: str, if_not: str) -> Schema:
    return {"responses": {"200": _body(gives, if_well), "503": _body(gives, if_not)}}


def _refusals(method: str, needs_token: bool) -> Schema:
    refusals = {
        "403": _body(ERROR, "The request came from another site, or its token may not do this."),
        "405": _body(ERROR, f"The method was not {method}."),
    }
    if needs_token:
        refusals["401"] = _body(ERROR, "The token is missing or wrong.")
    return refusals


def _one_or_many(schema: Schema) -> Schema:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_MESSAGES}]}


def _body(schema: Schema, description: str) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
