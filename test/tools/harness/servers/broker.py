"""Apache Kafka as KRaft nodes on loopback, and its command-line tools."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness.servers.kafka import Kafka
from harness.servers.relay import Relay
from harness.system import (
    as_server,
    run,
    scratch_folder,
    spawn_server,
    unique_name,
    unused_address,
)
from harness.wait import wait_until

# Small and quick to start, rather than fast in the long run.
_JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_JAVA += ["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
_TOOL_JAVA = [*_JAVA, "-XX:+UseSerialGC"]

_CONFIG = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "num.network.threads": 2,
    "num.io.threads": 2,
    # Starting and stopping each take a few heartbeats.
    "broker.heartbeat.interval.ms": 250,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.segment.delete.delay.ms": 1000,
    # Tests give messages old timestamps.
    "log.retention.ms": -1,
}

_START_TIMEOUT = 120


def write_properties(path: Path, properties: Mapping[str, Any]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path


def kafka_tool(name: str, *arguments: str, stdin: str = "") -> str:
    """Runs a class of org.apache.kafka.tools, such as ConsoleProducer, and returns its output."""
    java = [*_TOOL_JAVA, "-Dfile.encoding=UTF-8", "-cp", _jars() / "*"]
    return run([*java, f"org.apache.kafka.tools.{name}", *arguments], input=stdin)


def set_fetch_quota(kafka: Kafka, client_id: str, bytes_per_second: int) -> None:
    change = ["--alter", "--add-config", f"consumer_byte_rate={bytes_per_second}"]
    command = ["kafka.admin.ConfigCommand", "--bootstrap-server", kafka.address, *change]
    run([*_TOOL_JAVA, "-cp", _jars() / "*", *command, "--client", client_id])


class Broker(Kafka):
    """A Kafka that we started, and so may stop.

    Listeners maps the names of further listeners to their security protocols.
    """

    def __init__(
        self, folder: Path, config: Mapping[str, Any], listeners: Mapping[str, str], collector: str
    ) -> None:
        super().__init__(unused_address())
        self.folder = folder
        self.node_id = 1
        self.cluster_id = unique_name("cluster")
        self._log = folder / "kafka.log"
        self._properties = folder / "server.properties"
        self._java = [*_JAVA, f"-XX:+Use{collector}", "-cp", folder / "jars" / "*"]
        self._process: subprocess.Popen | None = None

        protocols = dict.fromkeys(["PLAINTEXT", "CONTROLLER", "RELAYED"], "PLAINTEXT") | listeners
        self.listeners = {name: unused_address() for name in protocols}
        self.listeners["PLAINTEXT"] = self.address
        self._relay_address = unused_address()
        advertised = self.listeners | {"RELAYED": self._relay_address}
        self._config = {
            **_CONFIG,
            "listeners": _join(self.listeners, "://"),
            "advertised.listeners": _join(advertised, "://"),
            "listener.security.protocol.map": _join(protocols, ":"),
            "controller.quorum.voters": f"1@{self.listeners['CONTROLLER']}",
            "log.dirs": folder / "data",
            **config,
        }

    def join(self, first: "Broker", node_id: int) -> None:
        """Makes this a further node of that broker's cluster. Call it before initialize()."""
        self.cluster_id = first.cluster_id
        self.node_id = node_id
        del self.listeners["CONTROLLER"]
        self._config |= {
            "process.roles": "broker",
            "node.id": node_id,
            "listeners": _join(self.listeners, "://"),
            "advertised.listeners": _join(self.listeners | {"RELAYED": self._relay_address}, "://"),
            "controller.quorum.voters": first._config["controller.quorum.voters"],
        }

    def initialize(self, plugins: Iterable[Path] = ()) -> None:
        # The cache may be in a home folder that the servers' user cannot read.
        shutil.copytree(_jars(), self.folder / "jars")
        for jar in plugins:
            shutil.copy(jar, self.folder / "jars")
        write_properties(self._properties, self._config)
        run(["chmod", "-R", "a+rX", self.folder / "jars", self._properties])

        options = ["--config", self._properties, "--cluster-id", self.cluster_id]
        command = [*self._java, "kafka.tools.StorageTool", "format", *options]
        run(as_server(command), cwd=self.folder)

    def start(self) -> None:
        self._process = spawn_server([*self._java, "kafka.Kafka", self._properties], self._log)
        wait_until(self._is_ready, timeout=_START_TIMEOUT)

    def stop(self, kill: bool = False) -> None:
        self.disconnect()
        if not self.is_running:
            return
        if kill:
            self._process.kill()
        else:
            self._process.terminate()
        self._process.wait(_START_TIMEOUT)

    def restart(self, kill: bool = False) -> None:
        self.stop(kill)
        self.start()

    def restore(self) -> None:
        """Undoes a stop."""
        if not self.is_running:
            self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, but it does nothing."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def relay(self) -> Relay:
        """Another way to this broker, which can be cut. Use it in a with statement."""
        return Relay(self._relay_address, self.listeners["RELAYED"])

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def _is_ready(self) -> bool:
        if not self.is_running:
            raise RuntimeError(f"Kafka has exited:\n{self.log()[-4000:]}")
        return self.is_reachable()


@contextmanager
def running_broker(
    config: Mapping[str, Any] | None = None,
    listeners: Mapping[str, str] | None = None,
    joining: Broker | None = None,
    node_id: int = 2,
    plugins: Iterable[Path] = (),
    collector: str = "SerialGC",
) -> Iterator[Broker]:
    with scratch_folder("kafka") as folder:
        broker = Broker(folder, config or {}, listeners or {}, collector)
        if joining:
            broker.join(joining, node_id)
        broker.initialize(plugins)
        try:
            broker.start()
            yield broker
        finally:
            broker.stop(kill=True)


@contextmanager
def running_cluster(size: int) -> Iterator[list[Broker]]:
    """The first broker is also the controller, which soon gives up on one that is silent."""
    config = {"broker.session.timeout.ms": 3000, "auto.leader.rebalance.enable": "false"}
    with ExitStack() as stack:
        brokers = [stack.enter_context(running_broker(config))]
        for node_id in range(2, size + 1):
            broker = running_broker(config, joining=brokers[0], node_id=node_id)
            brokers.append(stack.enter_context(broker))
        yield brokers


def _join(pairs: Mapping[str, str], separator: str) -> str:
    return ",".join(f"{name}{separator}{value}" for name, value in pairs.items())


def _jars() -> Path:
    return Path(os.environ["TEST_KAFKA_JARS"])
