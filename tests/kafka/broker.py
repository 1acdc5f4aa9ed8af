"""Real Apache Kafka on the loopback interface, for tests and benchmarks. Needs Java and Maven.

The variable STREAM_NB_TEST_KAFKA chooses another version of the broker, such as 2.8.2.
"""

import base64
import fcntl
import hashlib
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

NEWEST = "4.4.0"
VERSION = os.environ.get("STREAM_NB_TEST_KAFKA", NEWEST)
FIRST_WITHOUT_ZOOKEEPER = (3, 3)
SLF4J = "1.7.36"
MAVEN_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0"
PLUGINS = sorted(Path(__file__).parent.glob("clients/*.java"))
# A test's broker has too little work to repay the optimising compiler.
LIGHT_JVM = ("-Xmx384m", "-XX:TieredStopAtLevel=1")
# The shell kills its own process group when our end of its stdin closes, even if we were killed.
TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@"'


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def cached(name, build):
    """A folder in the user's cache. On first use, `build` makes it inside a scratch folder."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-nb"
    root.mkdir(parents=True, exist_ok=True)
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / name).exists():
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                build(Path(scratch)).rename(root / name)
    return root / name


def maven(folder, goal, *options):
    """Run a goal of Maven's dependency plugin, and return the folder that it fills."""
    command = ["mvn", "-B", "-q", f"{MAVEN_PLUGIN}:{goal}", *options]
    _run(command, timeout=900, folder=folder)
    return folder / "target" / "dependency"


def jars(name, *artifacts):
    """A class path with these Maven artifacts and all that they need."""

    def build(scratch):
        (scratch / "pom.xml").write_text(_pom(artifacts))
        return maven(scratch, "copy-dependencies")

    return f"{cached(name, build)}/*"


def kafka_jars(version):
    return jars(
        f"kafka-{version}",
        ("org.apache.kafka", "kafka_2.13", version),
        ("org.apache.kafka", "kafka-tools", version),
        ("org.slf4j", "slf4j-simple", SLF4J),
    )


def plugin_classes():
    """Our plugins for the broker, compiled. Eclipse's compiler spares the need for a whole JDK."""

    def build(scratch):
        compiler = jars("ecj-3.33.0", ("org.eclipse.jdt", "ecj", "3.33.0"))
        [api] = Path(kafka_jars(NEWEST)).parent.glob("kafka-clients-*.jar")
        main = "org.eclipse.jdt.internal.compiler.batch.Main"
        _run(java_command(compiler, main, "-17", "-cp", api, "-d", scratch / "classes", *PLUGINS))
        return scratch / "classes"

    digest = hashlib.sha256(b"".join(map(Path.read_bytes, PLUGINS))).hexdigest()
    return cached(f"plugins-{digest[:8]}", build)


def java_command(class_path, main, *args, jvm=LIGHT_JVM):
    options = [*jvm, "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    return ["java", *options, "-cp", class_path, main, *args]


def spawn(command, log):
    """Start a server that cannot outlive the tests."""
    with log.open("w") as file:
        return subprocess.Popen(
            ["sh", "-c", TETHER, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )


def await_log(process, log, words):
    """Wait until a server has logged that it is ready."""
    deadline = time.monotonic() + 180
    while words not in (text := log.read_text(errors="replace")):
        if process.poll() is not None or time.monotonic() > deadline:
            cause = max(text.find(" ERROR "), 0) or max(len(text) - 4000, 0)
            raise RuntimeError(f"the server of {log.name} did not start:\n{text[cause:][:4000]}")
        time.sleep(0.1)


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
    An old `version` runs with ZooKeeper. Every cluster has the topic policy in ManagedPolicy.java.
    """

    def __init__(
        self,
        nodes=1,
        properties=None,
        *,
        advertised=None,
        listeners=None,
        jvm=LIGHT_JVM,
        version=VERSION,
    ):
        self.nodes = range(nodes)
        self._version = version
        self._zookeeper = tuple(map(int, version.split("."))) < FIRST_WITHOUT_ZOOKEEPER
        self._properties = properties or {}
        self._jvm = jvm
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
                if not self._zookeeper:
                    storage = self._java("kafka.tools.StorageTool")
                    _run([*storage, "format", "-t", cluster_id, "-c", file])
            if self._zookeeper:
                self._start_zookeeper()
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
            self._running[node] = spawn(command, self.folder / f"{node}.log")
        for node in nodes:
            ready = (
                f"[KafkaServer id={node}] started" if self._zookeeper else "Kafka Server started"
            )
            await_log(self._running[node], self.folder / f"{node}.log", ready)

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
        main = f"org.apache.kafka.tools.{name}"
        return _run(java_command(kafka_jars(NEWEST), main, *server, *args), stdin)

    def limit(self, client_id, **quotas):
        """Give the clients with this `client.id` quotas, such as `producer_byte_rate`."""
        config = ",".join(f"{name}={value}" for name, value in quotas.items())
        entity = ["--entity-type", "clients", "--entity-name", client_id]
        self.tool("ConfigCommand", "--alter", "--add-config", config, *entity)

    def _java(self, main, *args):
        # Old versions bring a logger that is silent until it is set up, so ours comes first.
        kafka = kafka_jars(self._version)
        class_path = f"{Path(kafka).parent}/slf4j-simple-{SLF4J}.jar:{kafka}:{plugin_classes()}"
        return java_command(class_path, main, *args, jvm=self._jvm)

    def _start_zookeeper(self):
        """It takes the port that a controller would have had."""
        file = self.folder / "zookeeper.properties"
        file.write_text(
            f"dataDir={self.folder / 'zookeeper'}\nclientPortAddress=127.0.0.1\n"
            f"clientPort={self._ports['CONTROLLER'][0]}\nadmin.enableServer=false\n"
        )
        command = self._java("org.apache.zookeeper.server.ZooKeeperServerMain", file)
        log = self.folder / "zookeeper.log"
        self._running["zookeeper"] = spawn(command, log)
        await_log(self._running["zookeeper"], log, "binding to port")

    def _config(self, node):
        def urls(ports):
            names = [name for name in ports if not (self._zookeeper and name == "CONTROLLER")]
            return ",".join(f"{name}://127.0.0.1:{ports[name][node]}" for name in names)

        replicas = len(self.nodes)
        majority = replicas // 2 + 1
        voters = (f"{n}@127.0.0.1:{self._ports['CONTROLLER'][n]}" for n in self.nodes)
        protocols = (f"{name}:{protocol}" for name, protocol in self._protocols.items())
        kraft = {
            "node.id": node,
            "process.roles": "broker,controller",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(voters),
        }
        zookeeper = {
            "broker.id": node,
            "zookeeper.connect": f"127.0.0.1:{self._ports['CONTROLLER'][0]}",
        }
        return {
            **(zookeeper if self._zookeeper else kraft),
            "log.dirs": self.folder / f"data-{node}",
            "listeners": urls(self._ports),
            "advertised.listeners": urls(self._advertised),
            "listener.security.protocol.map": ",".join(protocols),
            "inter.broker.listener.name": "INTERNAL",
            "create.topic.policy.class.name": "ManagedPolicy",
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


def _pom(artifacts):
    def coordinates(group, artifact, version):
        return (
            f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
            f"<version>{version}</version>"
        )

    needs = "".join(f"<dependency>{coordinates(*one)}</dependency>" for one in artifacts)
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates('stream-nb', 'broker', 1)}"
        f"<dependencies>{needs}</dependencies></project>"
    )


def _run(command, stdin="", timeout=120, folder=None):
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=timeout, cwd=folder
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout
