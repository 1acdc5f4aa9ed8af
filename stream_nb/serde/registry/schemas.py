"""Which requests to a registry give a record's schema, and all that it refers to."""

import re
from contextlib import suppress
from urllib.parse import quote, urlencode

import msgspec

from stream_nb.errors import InputError, Reason, RegistryUnavailable

MAX_REFERENCES = 1000

_CONTEXT = re.compile(r":\.[^:]*:")
"""How a subject starts if it is in a context, which is a registry's name for a namespace."""
_COMPILED = {"format": "serialized"}


class Reference(msgspec.Struct, frozen=True):
    """One schema's use of another, which it knows by `name`."""

    name: str
    subject: str
    version: int


class Schema(msgspec.Struct):
    """A schema as the registry returns it."""

    text: str = msgspec.field(name="schema")
    type: str | None = msgspec.field(name="schemaType", default=None)
    """AVRO, PROTOBUF or JSON. None means AVRO."""
    references: list[Reference] | None = None
    subject: str | None = None


class UnknownSchema(InputError):
    """The registry is up, and says that it has no such schema."""


class RequestFailed(RegistryUnavailable):
    """The registry is up, but has failed at this request."""


class SchemaSource:
    """Finds schemas among the `answers` of the registry at `address`, which are JSON by request.

    By itself it knows no others. A `RegistryClient` asks the registry for those that it lacks.
    """

    def __init__(self, address: str, answers: dict[str, str]) -> None:
        self.address = address
        self.answers = answers

    def schema(self, schema_id: int, topic: str | None, *, compiled: bool = False) -> Schema:
        """Fetch a schema by the id in a record's frame. Only Protobuf can be asked for `compiled`.

        Each context of a registry has its own ids, and the topic's subject tells which is meant.
        """
        if not 0 < schema_id < 2**31:  # A registry would take it for a wrong path.
            raise UnknownSchema(f"{schema_id} is not the id of a schema", Reason.MALFORMED)
        path = f"/schemas/ids/{schema_id}"
        query = _COMPILED if compiled else {}
        what = f"the schema {schema_id}"
        if topic:
            subject = f"{topic}-value"
            with suppress(UnknownSchema):  # A subject may also be named after its record's type.
                return self._get(path, query | {"subject": subject}, f"{what} of {subject}")
        return self._get(path, query, what)

    def referenced(self, schema: Schema, *, compiled: bool = False) -> dict[str, Schema]:
        """Fetch all that a schema refers to, by name, each after those that it needs."""
        query = {"deleted": "true"} | (_COMPILED if compiled else {})
        fetched: dict[str, Schema] = {}
        visited: set[str] = set()

        def visit(referrer: Schema, its_subject: str) -> None:
            for reference in referrer.references or ():
                if reference.name in visited:
                    continue
                visited.add(reference.name)
                if len(visited) > MAX_REFERENCES:
                    words = f"the schema has over {MAX_REFERENCES} references"
                    raise InputError(words, Reason.TOO_LARGE)
                subject = _in_context_of(its_subject, reference.subject)
                path = f"/subjects/{quote(subject, safe='')}/versions/{reference.version}"
                target = self._get(path, query, f"version {reference.version} of {subject}")
                visit(target, subject)
                fetched[reference.name] = target

        visit(schema, schema.subject or "")
        return fetched

    def _get(self, path: str, query: dict[str, str], what: str) -> Schema:
        request = f"{path}?{urlencode(query)}" if query else path
        if request not in self.answers:
            self.answers[request] = msgspec.json.encode(self._fetch(request, what)).decode()
        return msgspec.json.decode(self.answers[request], type=Schema)

    def _fetch(self, request: str, what: str) -> Schema:
        raise UnknownSchema(f"{what} was not saved", Reason.MALFORMED)


def _in_context_of(referrer: str, subject: str) -> str:
    """Spell out a reference's subject. One that names no context is in that of its referrer."""
    context = _CONTEXT.match(referrer)
    return context[0] + subject if context and not _CONTEXT.match(subject) else subject
