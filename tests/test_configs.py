"""The example configs load, and do what their comments say. Kafka's tests run two of them."""

import subprocess
import sys
from pathlib import Path

import orjson
import pytest

from stream_nb.kafka.clients.access import Access
from stream_nb.messages import Records
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import ClusterSettings, InputSettings, Settings, read_config

CONFIGS = Path(__file__).parents[1] / "configs"


@pytest.mark.parametrize("name", ["spam", "tickets", "secured"])
def test_a_config_is_valid_and_has_all_that_run_needs(name):
    given = read_config(CONFIGS / f"{name}.toml")
    for group in Settings.__subclasses__():
        group.pick(given)
    assert given.keys() >= {"bootstrap", "app", "input", "output", "state"}


def test_the_sample_ticket_decodes():
    path = CONFIGS / "tickets.toml"
    [sample] = [line[2:] for line in path.read_bytes().splitlines() if line.startswith(b"# {")]
    messages = Decoder(InputSettings.pick(read_config(path))).decode(Records([sample], [0]))
    assert (messages.ids, messages.texts, messages.labels) == ([17], ["...\n..."], ["billing"])


def test_the_secured_config_logs_in_over_tls():
    given = read_config(CONFIGS / "secured.toml") | {"sasl_password": "generated"}
    access = Access.of(ClusterSettings.pick(given))
    assert (access.protocol, access.mechanism, access.user) == ("SASL_SSL", "SCRAM-SHA-512", "spam")


def test_the_secured_config_asks_for_its_password(tmp_path, monkeypatch):
    monkeypatch.delenv("STREAM_NB_SASL_PASSWORD", raising=False)
    command = [sys.executable, "-m", "stream_nb", "run", "--config", CONFIGS / "secured.toml"]
    command += ["--bootstrap", "127.0.0.1:1", "--state", tmp_path]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert done.returncode == 1
    assert "STREAM_NB_SASL_PASSWORD" in orjson.loads(done.stderr)["message"]
