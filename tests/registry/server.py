"""A real schema registry on the loopback interface, and Confluent's own serializers for it."""

import json
import shutil
import socket
import tarfile
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.kafka.broker import await_log, cached, free_ports, maven, spawn

VERSION = "2.3.1.Final"
API = "/apis/ccompat/v6"


def record(name, **fields):
    """An Avro record's schema. A field whose type is a list starting with null may be left out."""
    described = [{"name": field, "type": kind} for field, kind in fields.items()]
    for field in described:
        if isinstance(field["type"], list) and field["type"][0] == "null":
            field["default"] = None
    return {"type": "record", "name": name, "fields": described}


MESSAGE = record("Message", id="string", text=["null", "string"], label=["null", "string"])


def runner_jar():
    def build(scratch):
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        folder = maven(scratch, "copy", artifact, "-DoutputDirectory=target/dependency")
        with tarfile.open(next(folder.iterdir())) as archive:
            archive.extractall(scratch / "unpacked", filter="data")
        return scratch / "unpacked"

    return next(cached(f"apicurio-{VERSION}", build).glob("*-runner.jar"))


class Registry:
    """Apicurio, which keeps its schemas in memory and has Confluent's API at `url`.

    Each of `avro`, `protobuf` and `json_schema` returns a function from a message to its bytes.
    """

    def __enter__(self):
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}{API}"
        self.client = SchemaRegistryClient({"url": self.url})
        self._folder = Path(tempfile.mkdtemp(prefix="stream-nb-registry-"))
        options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.port}"]
        options += ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        log = self._folder / "registry.log"
        self._process = spawn(["java", *options, "-jar", runner_jar()], log)
        try:
            await_log(self._process, log, "Listening on")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        with self._process:
            self._process.kill()
        shutil.rmtree(self._folder)

    def avro(self, topic, schema=MESSAGE, references=()):
        described = Schema(json.dumps(schema), "AVRO", list(references))
        return _for_topic(AvroSerializer(self.client, described, conf=_BY_TOPIC), topic)

    def protobuf(self, topic, message_class):
        return _for_topic(ProtobufSerializer(message_class, self.client, _BY_TOPIC), topic)

    def json_schema(self, topic, schema):
        return _for_topic(JSONSerializer(json.dumps(schema), self.client, conf=_BY_TOPIC), topic)


_BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def _for_topic(serializer, topic):
    context = SerializationContext(topic, MessageField.VALUE)
    return lambda message: serializer(message, context)


class Gateway:
    """Another address for a registry, which hangs up on everyone while `is_open` is false."""

    def __init__(self, registry):
        self._target = "127.0.0.1", registry.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}{API}"
        self.is_open = True

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client:
            if self.is_open:
                with socket.create_connection(self._target) as registry:
                    threading.Thread(target=_pass_on, args=(client, registry), daemon=True).start()
                    _pass_on(registry, client)


def _pass_on(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
