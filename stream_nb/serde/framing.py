"""Telling the user when a record is unreadable because of a framing that is not supported."""

import re

from stream_nb.errors import Problem, Reason
from stream_nb.messages import Headers, Problems, Records

_BY_HEADER = {
    "__value_schema_id": "a schema's GUID in the header __value_schema_id",
    "apicurio.value.globalId": "Apicurio's header apicurio.value.globalId",
    "apicurio.value.contentId": "Apicurio's header apicurio.value.contentId",
}
_BY_PREFIX = {
    re.compile(rb"\x01.{16}", re.DOTALL): "a schema's GUID before its payload",
    re.compile(rb"\x03[\x00\x05].{16}", re.DOTALL): "the AWS Glue Schema Registry",
}


def name_framings(records: Records, problems: Problems) -> None:
    """Reword the problem of each malformed record that has such a framing."""
    for index, problem in problems.items():
        if problem.reason != Reason.MALFORMED:
            continue
        headers = records.headers[index] if records.headers else None
        if framing := _framing(records.values[index] or b"", headers or []):
            problems[index] = Problem(
                Reason.MALFORMED,
                f"the record is framed by {framing}, which is not supported: have its producer "
                "write plain JSON, or Confluent's prefix with the schema's id",
            )


def _framing(value: bytes, headers: Headers) -> str | None:
    found = [_BY_HEADER[name] for name, _ in headers if name in _BY_HEADER]
    found += [framing for prefix, framing in _BY_PREFIX.items() if prefix.match(value)]
    return found[0] if found else None
