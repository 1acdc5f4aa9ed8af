"""Real Apache Kafka on the loopback interface, for tests and benchmarks. Needs Java and Maven."""

import base64
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

VERSION = "4.4.0"
ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    ("org.slf4j", "slf4j-simple", "1.7.36"),
]
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
# The shell kills its own process group when our end of its stdin closes, even if we were killed.
TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@"'


def cache():
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "stream-nb" / f"kafka-{VERSION}"


def missing_tools():
    needed = ["java"] if cache().exists() else ["java", "mvn"]
    return [tool for tool in needed if not shutil.which(tool)]


def jars():
    """The folder of Kafka's jars, which Maven fills on first use."""
    folder = cache()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                pom = Path(scratch, "pom.xml")
                pom.write_text(_pom())
                _run(["mvn", "-B", "-q", "-f", pom, COPY_JARS], timeout=900)
                Path(scratch, "target", "dependency").rename(folder)
    return folder


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


class Cluster:
    """KRaft nodes, numbered from 0, each both broker and controller.

    `advertised` gives each node the port that clients are sent to, such as a proxy's; the nodes
    themselves listen on `ports`. `listeners` maps more listeners' names to their protocols.
    """

    def __init__(self, nodes=1, properties=None, *, advertised=None, listeners=None, heap="384m"):
        self.nodes = range(nodes)
        self._properties = properties or {}
        self._heap = heap
        self._protocols = dict.fromkeys(["CLIENT", "INTERNAL", "CONTROLLER"], "PLAINTEXT")
        self._protocols |= listeners or {}
        free = iter(free_ports(nodes * len(self._protocols)))
        self._ports = {name: [next(free) for _ in self.nodes] for name in self._protocols}
        self.ports = self._ports["CLIENT"]
        self._advertised = self._ports | {"CLIENT": advertised or self.ports}
        self.bootstrap = self.address("CLIENT")
        self._running = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stream-nb-kafka-"))
        cluster_id = base64.b64encode(uuid.uuid4().bytes, b"AB").decode().rstrip("=")
        try:
            for node in self.nodes:
                file = self.folder / f"{node}.properties"
                file.write_text("".join(f"{k}={v}\n" for k, v in self._config(node).items()))
                _run(self._java("kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", file))
            self.start(*self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill(*self._running)
        shutil.rmtree(self.folder)

    def address(self, listener):
        return ",".join(f"127.0.0.1:{port}" for port in self._advertised[listener])

    def start(self, *nodes):
        """Start nodes and wait until they serve, which takes a majority of the cluster."""
        for node in nodes:
            command = self._java("kafka.Kafka", self.folder / f"{node}.properties")
            with (self.folder / f"{node}.log").open("w") as log:
                self._running[node] = subprocess.Popen(
                    ["sh", "-c", TETHER, "sh", *command],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        deadline = time.monotonic() + 180
        for node in nodes:
            while "Kafka Server started" not in self.log(node):
                if self._running[node].poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(
                        f"Kafka node {node} did not start:\n{self.log(node)[-4000:]}"
                    )
                time.sleep(0.1)

    def kill(self, *nodes):
        for node in nodes:
            with self._running.pop(node) as process:
                process.kill()

    def pause(self, node):
        """Freeze a node: its connections stay open, and nothing answers."""
        self._running[node].send_signal(signal.SIGSTOP)

    def resume(self, node):
        self._running[node].send_signal(signal.SIGCONT)

    def log(self, node=0):
        return (self.folder / f"{node}.log").read_text(errors="replace")

    def tool(self, name, *args, stdin=""):
        """Run one of Kafka's tools, such as `consumer.ConsoleConsumer`, and return its output."""
        server = ["--bootstrap-server", self.address("INTERNAL")]
        return _run(self._java(f"org.apache.kafka.tools.{name}", *server, *args), stdin)

    def _java(self, main, *args):
        options = [f"-Xmx{self._heap}", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
        return ["java", *options, "-cp", f"{jars()}/*", main, *args]

    def _config(self, node):
        def urls(ports):
            return ",".join(f"{name}://127.0.0.1:{ports[name][node]}" for name in ports)

        replicas = len(self.nodes)
        majority = replicas // 2 + 1
        voters = (f"{n}@127.0.0.1:{self._ports['CONTROLLER'][n]}" for n in self.nodes)
        protocols = (f"{name}:{protocol}" for name, protocol in self._protocols.items())
        return {
            "node.id": node,
            "process.roles": "broker,controller",
            "log.dirs": self.folder / f"data-{node}",
            "listeners": urls(self._ports),
            "advertised.listeners": urls(self._advertised),
            "listener.security.protocol.map": ",".join(protocols),
            "inter.broker.listener.name": "INTERNAL",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(voters),
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "default.replication.factor": replicas,
            "min.insync.replicas": majority,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": majority,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
        } | self._properties


def _pom():
    def coordinates(group, artifact, version):
        return (
            f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
            f"<version>{version}</version>"
        )

    needs = "".join(f"<dependency>{coordinates(*one)}</dependency>" for one in ARTIFACTS)
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates('stream-nb', 'broker', 1)}"
        f"<dependencies>{needs}</dependencies></project>"
    )


def _run(command, stdin="", timeout=120):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout
