"""The example configs load, and do what their comments say. Kafka's tests run two of them."""

import subprocess
import sys
from pathlib import Path

import orjson
import pytest

from stream_nb.kafka.clients.access import Access
from stream_nb.messages import Document, Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import read_config, resolve

CONFIGS = Path(__file__).parents[1] / "configs"


@pytest.mark.parametrize("name", ["spam", "tickets", "secured", "debezium", "cloudevents"])
def test_a_config_is_valid_and_has_all_that_run_needs(name):
    config = resolve(read_config(CONFIGS / f"{name}.toml"))
    assert config.stated >= {"bootstrap", "app", "input", "output", "state"}


@pytest.mark.parametrize(
    ("name", "id", "content", "label"),
    [
        ("tickets", 17, "...\n...", "billing"),
        (
            "debezium",
            17,
            Document("I was billed twice", (("payload.after.channel", "chat"),)),
            "billing",
        ),
        (
            "cloudevents",
            "/rooms/4 e1",
            Document("Win\na prize", (("source", "/rooms/4"),), "acme"),
            None,
        ),
    ],
)
def test_the_sample_record_decodes(name, id, content, label):
    path = CONFIGS / f"{name}.toml"
    [sample] = [line[2:] for line in path.read_bytes().splitlines() if line.startswith(b"# {")]
    messages = Decoder(resolve(read_config(path)).reading).decode(Records([sample], [0]))
    assert (messages.ids, messages.texts, messages.labels) == ([id], [content], [label])


def test_the_secured_config_logs_in_over_tls():
    stated = read_config(CONFIGS / "secured.toml") | {"sasl_password": "generated"}
    access = Access.of(resolve(stated).cluster)
    assert (access.protocol, access.login.mechanism, access.login.user) == (
        "SASL_SSL",
        "SCRAM-SHA-512",
        "spam",
    )


def test_the_secured_config_asks_for_its_password(tmp_path, monkeypatch):
    monkeypatch.delenv("STREAM_NB_SASL_PASSWORD", raising=False)
    command = [sys.executable, "-m", "stream_nb", "run", "--config", CONFIGS / "secured.toml"]
    command += ["--bootstrap", "127.0.0.1:1", "--state", tmp_path]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert done.returncode == 1
    assert "STREAM_NB_SASL_PASSWORD" in orjson.loads(done.stderr)["message"]
