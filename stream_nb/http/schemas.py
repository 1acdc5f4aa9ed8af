"""What the OpenAPI document says of bodies. The routes read them raw, so FastAPI cannot tell."""

from typing import Any

from stream_nb.http.batching import MAX_MESSAGES
from stream_nb.serde.decoder import Decoder

Schema = dict[str, Any]


def _field(kind: str | list[str], description: str) -> Schema:
    return {"type": kind, "description": description}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


_ID = _field(["string", "integer"], "Names the message. One without an id gets a unique one.")
_VERDICT = {
    "label": _field(["string", "null"], "The verdict: null until two classes are known."),
    "proba": _field("object", "Each class's probability."),
    "unsure": _field("boolean", "Whether the verdict is less probable than --unsure-below."),
}
_ERROR = _object(error=_field("string", "What is wrong, and the remedy."))
PREDICTION = _object(id=_ID, **_VERDICT)
EXPLAINED = _object(
    id=_ID, **_VERDICT, explanation=_field("object", "The words that weighed most, in log odds.")
)
RECEIPT = _object(
    id=_ID, status=_field("string", "learned, unlearned, unlabelled, waiting or queued.")
)


def message(decoder: Decoder, *, labelled: bool) -> Schema:
    """Under the field names that this server was given."""
    fields = {decoder.id_field: _ID}
    fields |= {name: _field("string", "The text.") for name in decoder.text_fields}
    example = {decoder.id_field: "m1", decoder.text_fields[0]: "claim your prize"}
    if labelled:
        about = "The true class. Without a text it labels an earlier message, and null unlearns."
        fields[decoder.label_field] = _field(["string", "integer", "null"], about)
        example[decoder.label_field] = "spam"
    return _object(**fields) | {"examples": [example]}


def operation(takes: Schema, gives: Schema, *, arrays: bool) -> Schema:
    responses = {
        "200": _body(_one_or_many(gives) if arrays else gives, "Done."),
        "400": _body(_ERROR, "The message cannot be used."),
        "401": _body(_ERROR, "The token is missing or wrong."),
        "403": _body(_ERROR, "The request came from another site, or under another name."),
        "413": _body(_ERROR, "The request is too large."),
        "503": _body(_ERROR, "Not now. Sending the same ids again does no harm."),
    }
    if arrays:
        mixed = {"type": "array", "items": {"anyOf": [gives, _ERROR]}}
        responses["207"] = _body(
            mixed, "Each bad message has an error in its place; the rest are done."
        )
    request = _body(_one_or_many(takes) if arrays else takes, "JSON.") | {"required": True}
    return {"requestBody": request, "responses": responses}


def _one_or_many(schema: Schema) -> Schema:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_MESSAGES}]}


def _body(schema: Schema, description: str) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
