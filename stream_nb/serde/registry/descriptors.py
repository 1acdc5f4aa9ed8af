"""From a registry's Protobuf schemas to descriptors.

A registry holds a schema as `.proto` text, or as a compiled descriptor in base64. Serializers do
not register Google's and Confluent's own files, so protoc finds those among the installed ones.
"""

import base64
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.type import date_pb2

from stream_nb.errors import InputError, Reason, RegistryUnavailable
from stream_nb.serde.registry.schemas import Schema

_OWN_NAME = "stream-nb-schema.proto"
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_INSTALLED = {
    "google/type": Path(date_pb2.__file__).parent,
    "confluent": Path(__file__).with_name("protos") / "confluent",
}
"""The folder of the installed files for each prefix of an import. protoc has google/protobuf."""
_IMPLIED_IMPORTS = {
    "confluent/meta.proto": re.compile(r"\(\s*\.?confluent\.\w+_meta\b"),
    "confluent/type/decimal.proto": re.compile(r"\bconfluent\.type\.Decimal\b"),
}
"""The files that Confluent's registry lets a schema use without an import, and how that looks."""
_MAP_ENTRY_OPTION = re.compile(r"\boption\s+map_entry\s*=\s*(true|false)\s*;")
_MAP_ENTRY_MARK = "StreamNbMapEntry"
"""An empty nested message that stands for `option map_entry = true`, which protoc refuses."""
_COMPILE_SECONDS = 60


def file_descriptor(schema: Schema, referenced: Mapping[str, Schema]) -> Any:
    """Build a schema in a pool of its own, so that two versions of a type never meet."""
    compiled: dict[str, Any] = {}
    pool = DescriptorPool()
    try:
        for name, part in {**referenced, _OWN_NAME: schema}.items():
            *imported, file = _compile(part.text, compiled)
            file.name = name
            for one in (*imported, file):
                compiled.setdefault(one.name, one)
        for file in compiled.values():
            _make_readable(file)
            pool.Add(file)
    except (DecodeError, TypeError, ValueError) as error:
        raise InputError(f"the Protobuf schema is not valid: {error}", Reason.MALFORMED) from None
    except subprocess.TimeoutExpired:
        words = f"the Protobuf schema takes over {_COMPILE_SECONDS} seconds to compile"
        raise InputError(words, Reason.TOO_LARGE) from None
    except OSError as error:  # Such as a full disk, which says nothing against the schema.
        raise RegistryUnavailable(f"the Protobuf compiler cannot run: {error}") from None
    return pool.FindFileByName(_OWN_NAME)


def _as_protoc_takes(text: str) -> str:
    """Rewrite what registries write in a schema's text, and protoc refuses."""
    marks = {"true": f"message {_MAP_ENTRY_MARK} {{}}", "false": ""}
    text = _MAP_ENTRY_OPTION.sub(lambda option: marks[option[1]], text)
    for file, use in _IMPLIED_IMPORTS.items():
        if use.search(text) and not re.search(f"[\"']{file}[\"']", text):
            text += f'\nimport "{file}";'
    return text


def _make_readable(file: Any) -> None:
    """Turn the marks of map entries into their option, and drop all extensions.

    No name leads to an extension, and the parser builds nothing for one that it does not know.
    """
    file.ClearField("extension")
    for message in _messages(file.message_type):
        message.ClearField("extension")
        if [nested.name for nested in message.nested_type] == [_MAP_ENTRY_MARK]:
            message.ClearField("nested_type")
            message.options.map_entry = True


def _messages(outermost: Any) -> Iterator[Any]:
    for message in outermost:
        yield message
        yield from _messages(message.nested_type)


def _compile(text: str, compiled: Mapping[str, Any]) -> list[Any]:
    """Return a schema's descriptor, after those of the files that it imports."""
    if not _BASE64.fullmatch(text):
        return _protoc(_as_protoc_takes(text), compiled)
    file = FileDescriptorProto.FromString(base64.b64decode(text))
    imports = "".join(f'import "{name}";' for name in file.dependency if name not in compiled)
    if not imports:
        return [file]
    *imported, _ = _protoc(f'syntax = "proto3"; {imports}', compiled)
    return [*imported, file]


def _protoc(text: str, compiled: Mapping[str, Any]) -> list[Any]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / _OWN_NAME).write_text(text, encoding="utf-8")
        (folder / "known").write_bytes(
            FileDescriptorSet(file=compiled.values()).SerializeToString()
        )
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", _OWN_NAME]
        command += [f"-I{prefix}={path}" for prefix, path in _INSTALLED.items()]
        command += ["--descriptor_set_in=known", "--descriptor_set_out=out", "--include_imports"]
        done = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMPILE_SECONDS,
        )
        if done.returncode < 0:  # It was killed, which says nothing against the schema.
            raise RegistryUnavailable("the Protobuf compiler was stopped")
        if done.returncode:
            raise ValueError(done.stderr.strip().partition("\n")[0])
        return list(FileDescriptorSet.FromString((folder / "out").read_bytes()).file)
