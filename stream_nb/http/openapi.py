"""The OpenAPI document, under the field names that this server reads."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from stream_nb.http.intake import MAX_MESSAGES, FieldNames

Schema = dict[str, Any]


def _field(kind: str | list[str], description: str) -> Schema:
    return {"type": kind, "description": description}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


_ID = _field(["string", "integer"], "Names the message. One without an id gets a unique one.")
_TEXT = _field("string", "The text or, for a model of mail, a raw e-mail.")
_FEATURE = _field(["string", "number", "boolean", "array"], "Evidence of its own.")
_TENANT = _field(["string", "integer"], "Whose message it is.")
_LABEL = _field(
    ["string", "integer", "null"],
    "The true class. Without a text it labels an earlier message, and null unlearns.",
)
_ERROR = _object(error=_field("string", "What is wrong, and the remedy."))
_PREDICTION = _object(
    id=_ID,
    label=_field(["string", "null"], "The verdict: null until two classes are known."),
    proba=_field("object", "Each class's probability."),
    unsure=_field("boolean", "Whether the verdict is less probable than --unsure-below."),
    familiarity=_field("number", "With adaptive, how much of the text is known, from 0 to 1."),
)
_EXPLAINED = _object(
    **_PREDICTION["properties"],
    explanation=_field("object", "The words that weighed most, in log odds."),
)
_RECEIPT = _object(
    id=_ID,
    status=_field("string", "learned, unlearned, unlabelled, waiting or queued."),
    autolearned=_field("boolean", "Present if an unlabelled text's verdict was learned on trust."),
)


def document(
    routes: Mapping[tuple[str, str], tuple[str, bool]], names: FieldNames
) -> dict[str, Any]:
    """Describe `routes`, which gives by method and path a description, and if a token is needed."""
    message = _message(names, labelled=False)
    bodies = {
        "/predict": _bodies(message, _PREDICTION, takes_arrays=True),
        "/learn": _bodies(_message(names, labelled=True), _RECEIPT, takes_arrays=True),
        "/explain": _bodies(message, _EXPLAINED, takes_arrays=False),
    }
    paths = {}
    for (method, path), (description, needs_token) in routes.items():
        operation = {
            "operationId": path.strip("/"),
            "description": description,
            "security": [{"token": []}] if needs_token else [],
            "responses": {"200": {"description": "Done."}},
        }
        paths[path] = {method.lower(): operation | bodies.get(path, {})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-nb", "version": version("stream-nb")},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _message(names: FieldNames, *, labelled: bool) -> Schema:
    fields = {names.id: _ID} | dict.fromkeys(names.texts, _TEXT)
    fields |= dict.fromkeys(names.features, _FEATURE)
    example = {names.id: "m1", names.texts[0]: "claim your prize"}
    if names.tenant:
        fields[names.tenant] = _TENANT
        example[names.tenant] = "u7"
    if labelled:
        fields[names.label] = _LABEL
        example[names.label] = "spam"
    return _object(**fields) | {"examples": [example]}


def _bodies(takes: Schema, gives: Schema, *, takes_arrays: bool) -> Schema:
    responses = {
        "200": _body(_one_or_many(gives) if takes_arrays else gives, "Done."),
        "400": _body(_ERROR, "The message cannot be used."),
        "401": _body(_ERROR, "The token is missing or wrong."),
        "403": _body(_ERROR, "The token can only read, or the request came from another site."),
        "413": _body(_ERROR, "The request is too large."),
        "503": _body(_ERROR, "Not now. Sending the same ids again does no harm."),
    }
    if takes_arrays:
        mixed = {"type": "array", "items": {"anyOf": [gives, _ERROR]}}
        about = "Each bad message has an error in its place; the rest are done."
        responses["207"] = _body(mixed, about)
    request = _body(_one_or_many(takes) if takes_arrays else takes, "JSON.") | {"required": True}
    return {"requestBody": request, "responses": responses}


def _one_or_many(schema: Schema) -> Schema:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_MESSAGES}]}


def _body(schema: Schema, description: str) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
