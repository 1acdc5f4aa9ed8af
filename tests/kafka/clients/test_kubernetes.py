"""The Kubernetes manifest fits its schema, and its worker runs as the manifest has it."""

import tomllib
from contextlib import suppress

import httpx
import kubernetes_validate
import pytest
import yaml

from tests.kafka.broker import free_ports
from tests.kafka.harness import ROOT, App

OBJECTS = {
    one["kind"]: one for one in yaml.safe_load_all((ROOT / "docker/kubernetes.yaml").read_text())
}
VERSION = "1.33"


@pytest.mark.parametrize("kind", ["ConfigMap", "StatefulSet", "Service", "PodDisruptionBudget"])
def test_an_object_fits_its_schema(kind):
    kubernetes_validate.validate(OBJECTS[kind], VERSION, strict=True)
    misspelt = OBJECTS[kind] | {"metadata": {"nmae": "stream-nb"}}
    with pytest.raises(kubernetes_validate.ValidationError, match="nmae"):
        kubernetes_validate.validate(misspelt, VERSION, strict=True)


def test_its_worker_answers_its_probes_and_stops_within_the_grace_period(broker, name, tmp_path):
    pod = OBJECTS["StatefulSet"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    folders = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    [(file, config)] = OBJECTS["ConfigMap"]["data"].items()
    stated = tomllib.loads(config)
    assert container["args"][-1] == f"{folders['config']}/{file}"
    assert stated["state"].startswith(folders["state"])
    assert stated["http_token_file"].startswith(folders["secrets"])
    assert stated["http"].endswith(f":{container['ports'][0]['containerPort']}")

    (tmp_path / file).write_text(config)
    (tmp_path / "token").write_text("generated-" * 4)
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def passes(probe):
        path = container[probe]["httpGet"]["path"]
        with suppress(httpx.TransportError):
            # The kubelet sends no token, and calls the pod by its own address.
            return httpx.get(
                f"http://{address}{path}", headers={"Host": "10.0.0.7:8000"}
            ).is_success
        return False

    with App(broker, "librdkafka", name, tmp_path) as app:
        local = ["--http", address, "--http-token-file", tmp_path / "token"]
        worker = app.start("state", "--config", tmp_path / file, *local)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            app.wait(lambda probe=probe: passes(probe), probe, [worker])
        worker.process.terminate()
        assert worker.process.wait(pod["terminationGracePeriodSeconds"]) == 0
